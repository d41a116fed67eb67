"""shrink_series, on made systems whose signals and lags are known."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import netsieve as ns
from netsieve._data.timeline import row_name
from netsieve._series.rows import Given, Rows
from netsieve._series.screening import _lagged
from netsieve._shrinking.options import Options
from series_support import plant

X, Y = plant()
X_NEW, Y_NEW = plant(seed=1, noise=0.0)
TIMES = pd.date_range("2024-03-30", periods=len(X), freq="10min", tz="Europe/Berlin")
# These take a fraction of a second.
QUICK = {"lags": {"u": [2, 3]}, "target_lags": 1, "random_state": 0}


def error(network, X=X_NEW, y=Y_NEW):
    return np.sqrt(np.mean((network.simulate(X, y[:5]) - y) ** 2)) / np.std(y)


@pytest.fixture(scope="module")
def free():
    return ns.shrink_series(X, Y, lags=4, target_lags=2, horizon="free", random_state=0)


@pytest.fixture(scope="module")
def quick():
    return ns.shrink_series(X, Y, **QUICK)


def test_it_keeps_the_true_signal_and_runs_free_on_a_new_recording(free):
    assert free.names == ["u"]
    assert free.inputs.tolist() == [0]
    assert 3 in free.lags["u"]
    assert set(free.lags) == {"u", "y"}
    assert free.learned
    assert error(free) < 0.03
    assert free.network.n_parameters < free.full_network.n_parameters / 3
    assert free.to_frame().kept.tolist() == [True, False, False, True]


def test_the_figure_is_that_of_a_free_run_along_the_last_fifth(free):
    first = len(X) - (len(X) - 4) // 5
    run, wanted = free.simulate(X[first - 4 :], Y[first - 4 : first])[4:], Y[first:]
    assert free.performance == pytest.approx(1 - np.mean((run - wanted) ** 2) / np.var(wanted))
    assert free.performance_interval[0] < free.performance < free.performance_interval[1]
    assert free.holds_for == "later rows"


@pytest.mark.filterwarnings("ignore:in int")
@pytest.mark.parametrize("dtype", ["int16", "int8"])
def test_the_judge_scores_the_integers(dtype):
    held = X_NEW, Y_NEW
    result = ns.shrink_series(X, Y, horizon="free", dtype=dtype, validation_data=held, **QUICK)
    runs = [own.simulate(X_NEW, Y_NEW[:3])[3:] for own in (result.quantized, result.network)]
    rounded, exact = (1 - np.mean((run - Y_NEW[3:]) ** 2) / np.var(Y_NEW[3:]) for run in runs)
    assert result.performance == pytest.approx(rounded, abs=1e-9)
    assert rounded != exact
    assert rounded > 0.99


def test_the_judged_rows_move_no_weight_of_the_full_network(quick):
    other = ns.shrink_series(X, Y + 0.05 * np.sin(Y.index) * (Y.index > 600), **QUICK)
    np.testing.assert_allclose(
        other.full_network.predict(X, Y), quick.full_network.predict(X, Y), atol=0.01
    )
    assert other.full_performance < quick.full_performance


@pytest.mark.filterwarnings("ignore:the time has", "ignore:.*are left out")
@pytest.mark.parametrize("seed", range(8))
def test_no_lag_or_stretch_crosses_a_run_or_a_gap(seed):
    """Each signal is the time itself, so a lagged value tells which row it came from."""
    rng, count = np.random.default_rng(seed), int(np.random.default_rng(seed).integers(400, 9000))
    runs = np.sort(rng.integers(rng.integers(1, 9), size=count))
    clock = (1 + 50 * (rng.random(count) < 0.004)).cumsum() + 1e5 * runs + 0.5
    order = rng.permutation(count)
    frame = pd.DataFrame({"a": clock, "time": clock, "run": runs}).iloc[order]
    given = Given(frame, clock[order] + 0.25, 3, 2, "run", None, None, None, row_name)
    rows = Rows.of(given, Options(), rng)
    column, target = rows.blank.encoding.columns[0], rows.blank.target
    data, lags = _lagged(rows.terms, rows.fitted, rng), np.array([lag for _, lag in rows.terms])
    now = target.decode(data.targets)
    past = np.c_[
        data.features[:, :4] * column.scale + column.offset + 0.25,
        data.features[:, 4:] * target.scale + target.offset,
    ]
    np.testing.assert_allclose(now[:, None] - past, np.tile(lags, (len(now), 1)), atol=1e-6)
    fitted, judged = (
        target.decode(own.measured[own.weights > 0]) for own in (rows.fitted, rows.judged)
    )
    for own in (rows.fitted, rows.judged):
        np.testing.assert_allclose(
            np.diff(target.decode(own.measured))[own.ages[1:] > 0], 1, atol=1e-6
        )
    for run in np.unique(judged // 1e5):
        assert fitted[fitted // 1e5 == run].max(initial=0) < judged[judged // 1e5 == run].min()


@pytest.mark.parametrize("form", ["index", "column", "text", "polars", "number"])
def test_every_form_of_time_gives_the_plain_result(quick, form):
    order = np.random.default_rng(0).permutation(len(X))
    frame = {
        "index": lambda: X.set_index(TIMES),
        "column": lambda: X.assign(at=TIMES),
        "text": lambda: X.assign(at=TIMES.astype(str)),
        "polars": lambda: X.assign(at=TIMES),
        "number": lambda: X.assign(Time=0.1 * np.arange(len(X))),
    }[form]().iloc[order]
    frame = pl.from_pandas(frame) if form == "polars" else frame
    result = ns.shrink_series(frame, Y.iloc[order], **QUICK)
    assert result.lags == quick.lags
    np.testing.assert_allclose(
        result.predict(frame, Y.iloc[order]), quick.predict(X, Y)[order], atol=1e-4
    )
    if form == "index":
        with pytest.raises(ValueError, match=r"1200 apart in time.*fitted on rows 600 apart"):
            result.predict(X.set_index(TIMES)[::2], Y[::2])


def test_a_target_with_its_own_order_or_times_is_not_paired_by_position(quick):
    timed, y = X.set_index(TIMES), Y.set_axis(TIMES)
    swapped = y.iloc[np.r_[:5, 6, 5, 7 : len(y)]]
    for call in (
        lambda y: ns.shrink_series(timed, y, **QUICK),
        lambda y: ns.shrink_series(X, Y, validation_data=(timed, y), **QUICK),
        lambda y: quick.predict(timed, y),
    ):
        with pytest.raises(ValueError, match="index in another order, from row 5"):
            call(swapped)
        with pytest.raises(ValueError, match=r"but y has \d+; y.reindex\(X.index\)"):
            call(y[::8])
    assert np.array_equal(quick.predict(timed, swapped.reindex(TIMES)), quick.predict(X, Y))


def test_gaps_and_the_rows_that_they_strand_are_named():
    kept = np.r_[:200, 230:232, 260 : len(X)]
    with pytest.warns(ns.NetsieveWarning) as caught:
        result = ns.shrink_series(X.set_index(TIMES).iloc[kept], Y.iloc[kept], **QUICK)
    assert "2 gap(s), the first before row 200" in str(caught[0].message)
    assert "2 row(s) are left out, the first of them row 200" in str(caught[1].message)
    assert error(result) < 0.1


def test_rows_that_were_dropped_from_a_frame_leave_a_gap():
    kept = np.r_[:200, 230 : len(X)]
    with pytest.warns(ns.NetsieveWarning, match="1 gap"):
        ns.shrink_series(X.iloc[kept], Y.iloc[kept], **QUICK)


def test_dates_in_another_spelling_are_refused_and_a_capital_t_is_no_time():
    with pytest.raises(ValueError, match=r"time of row 0 is '30/03/2024 00:00'.*time=False"):
        ns.shrink_series(X.assign(at=TIMES.strftime("%d/%m/%Y %H:%M")), Y, **QUICK)
    assert ns.shrink_series(X.u.rename("T"), Y, **QUICK | {"lags": [3]}).names == ["T"]


def test_the_target_among_the_signals_is_left_out(quick):
    with pytest.warns(ns.NetsieveWarning, match="left out 'level': a copy of y"):
        assert ns.shrink_series(X.assign(level=Y), Y, **QUICK).lags == quick.lags


def test_a_class_that_comes_late_is_fitted_and_judged():
    late = X.assign(u=X.u + 9 * (X.index >= 580))
    state = np.select([late.u.shift(2) > 4, late.u.shift(2) > 0], ["fault", "high"], "low")
    result = ns.shrink_series(late, state, **QUICK | {"target_lags": 0})
    assert result.holds_for == "the later rows of each class"
    assert (result.predict(late)[-20:] == "fault").all()


def test_a_laboratory_value_and_missing_readings_are_enough():
    X, y = plant(2000)
    X.loc[np.random.default_rng(0).random(len(X)) < 0.01, "u"] = np.nan
    result = ns.shrink_series(X, y.where(y.index % 8 == 0), horizon="free", **QUICK)
    assert error(result) < 0.1


def test_several_outputs_may_be_measured_at_different_times():
    def both(X, y):
        return pd.DataFrame({"y": y, "z": 100 * X.v.shift(1).fillna(0) + 7})

    y = both(X, Y)
    y.loc[::2, "z"], y.loc[1::4, "y"] = np.nan, np.nan
    result = ns.shrink_series(
        X, y, lags={"u": [3], "v": 1}, target_lags=1, horizon="free", random_state=0
    )
    wanted = both(X_NEW, Y_NEW)
    assert result.names == ["u", "v"]
    assert ((result.simulate(X_NEW, wanted[:3]) - wanted).std() < 0.1 * wanted.std()).all()
    assert result.performance > 0.98


@pytest.mark.parametrize(
    ("count", "target_lags", "horizon"), [(2, 0, 1), (3, 1, "free"), (3, 1, 1)]
)
def test_a_class_for_each_row(count, target_lags, horizon):
    def states(X):
        level = X.u.shift(2).fillna(0) + X.u.shift(3).fillna(0)
        return pd.cut(level, np.linspace(-4, 4, count + 1), labels=list("abc"[:count])).astype(str)

    options = QUICK | {"target_lags": target_lags, "horizon": horizon, "max_drop": 0.05}
    result, wanted = ns.shrink_series(X, states(X), **options), states(X_NEW)
    assert result.names == ["u"]
    assert np.mean(result.predict(X_NEW, wanted, horizon=horizon) == wanted) > 0.93
    assert result.predict_proba(X_NEW, wanted).shape == (len(X_NEW), count)


def test_a_cost_is_paid_once_and_the_limits_hold():
    twin = X.assign(v=X.u + 0.001 * X.v)
    options = {"lags": [2, 3], "target_lags": 1, "random_state": 0}
    assert ns.shrink_series(twin, Y, costs={"u": 9}, **options).names == ["v"]
    result = ns.shrink_series(X, Y, keep=["w"], budget=2, max_parameters=5, **options)
    assert result.names == ["u", "w"]
    assert result.network.n_parameters <= 5


def test_other_losses_and_scorers():
    y = Y.copy()
    y[100:500:40] += 20
    robust = ns.shrink_series(X, y, loss="absolute_error", horizon="free", **QUICK)
    assert error(robust) < 0.1
    result = ns.shrink_series(
        X, np.exp(Y), target_transform="log", scoring="neg_mean_absolute_error", **QUICK
    )
    misses = np.abs(result.predict(X, np.exp(Y)) - np.exp(Y))[-((len(X) - 3) // 5) :]
    assert result.performance == pytest.approx(-misses.mean())


def test_a_random_walk_is_not_learned():
    walk = np.random.default_rng(3).normal(size=len(X)).cumsum()
    with pytest.warns(ns.NetsieveWarning, match="nothing was learned"):
        assert not ns.shrink_series(X, walk, horizon="free", **QUICK).learned


def test_many_lags_of_many_signals_are_screened_without_the_whole_matrix():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 20))
    y = np.roll(X[:, 4], 37) + np.roll(X[:, 9], 2) ** 2 + 0.1 * rng.normal(size=len(X))
    tracemalloc.start()
    result = ns.shrink_series(X, y, lags=40, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.lags == {"x4": [37], "x9": [2]}
    assert peak < 8 * 60_000 * 820


def test_the_result_does_not_depend_on_the_threads(quick):
    assert np.array_equal(
        ns.shrink_series(X, Y, n_jobs=1, **QUICK).predict(X, Y), quick.predict(X, Y)
    )


def test_the_report_shows_the_run_but_a_pickle_holds_no_row(free, tmp_path):
    free.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    for title in ("The run against the", "Signals by lags", "The error by horizon", "correlations"):
        assert title in page
    pickle.loads(content := pickle.dumps(free)).report(tmp_path / "b.html")
    assert "The run against" not in (tmp_path / "b.html").read_text()
    assert len(content) < 3 * 8 * len(X)
    assert "Keep these signals and lags: u at" in repr(free)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lags": -1}, "lags"),
        ({"lags": 2.5}, "whole number"),
        ({"lags": {"q": 1}}, "no column"),
        ({"lags": 5000}, "15,00.*lagged signals"),
        ({"lags": [690]}, "only 10 row"),
        ({"target_lags": [0]}, "target_lags"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": "long"}, "horizon"),
        ({"runs": [1, 2]}, "one label for each"),
        ({"runs": [1] * 699 + [None]}, "no label for row 699"),
        ({"time": [0.0] * 700}, "row 0 and row 1 have the same time"),
        ({"max_parameters": 1}, "no network fits"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ns.shrink_series(X, Y, **QUICK | options)
