"""A SeriesNetwork's predictions, and how it reads time."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import netsieve as ns
from netsieve import _core
from netsieve._base.types import Runtime
from netsieve._model.series.recording import Recording
from netsieve._network.series import series_network_of
from series_support import TARGETS, answers, measured_for, plainly_simulated, random_series, signals

X = signals()
NETWORK = random_series("one")
Y = measured_for(NETWORK)[0][:, 0]
TIMES = pd.date_range("2024-10-26 20:00", periods=60, freq="15min", tz="Europe/Berlin")


@pytest.mark.parametrize("horizon", [1, 4, "free"])
@pytest.mark.parametrize("target", TARGETS)
def test_it_predicts_what_a_plain_loop_does(target, horizon):
    network = random_series(target)
    y, numbers = measured_for(network)
    expected = plainly_simulated(
        network, X, numbers, lambda t: t <= 5 or (horizon != "free" and (t - 5) % horizon == 0)
    )
    np.testing.assert_allclose(answers(network, X, y, horizon=horizon), expected, atol=1e-10)


@pytest.mark.parametrize("count", [0, 2, 8])
def test_a_simulation_begins_with_its_start_and_then_runs_free(count):
    numbers = np.full((60, 1), np.nan)
    numbers[:count] = 5 + np.sin(np.arange(count))[:, None]
    expected = plainly_simulated(NETWORK, X, numbers, lambda t: True)[:, 0]
    expected[:count] = numbers[:count, 0]
    np.testing.assert_allclose(NETWORK.simulate(X, numbers[:count, 0]), expected, atol=1e-10)


@pytest.mark.parametrize("row", [0, 1, 9, 31])
def test_no_future_value_reaches_a_prediction(row):
    later, y = X.copy(), Y.copy()
    later.loc[row + 1 :, ["u", "v"]], y[row:] = 3.0, 9.0
    assert np.array_equal(NETWORK.predict(later, y)[: row + 1], NETWORK.predict(X, Y)[: row + 1])


def test_a_free_run_stays_bounded_even_if_its_weights_are_unstable():
    model = NETWORK._model
    wild = series_network_of(
        replace(model, network=model.network.with_parameters(50 * model.network.parameters))
    )
    run = wild.simulate(pd.concat([X.assign(u=1e9, v=-1e9), X] * 50), [5.0])
    assert 5 - 2 * 2 <= run.min() < run.max() <= 5 + 2.5 * 2


def test_the_matrix_is_that_of_the_simulations_finite_differences():
    network, rng, runtime = NETWORK._model.network, np.random.default_rng(0), Runtime(1)
    rows = Recording(
        rng.normal(size=(80, 4)), rng.uniform(-1, 1, (80, 1)), np.ones(80), np.array([0, 50, 80])
    )
    schedule = rows.schedule(7)

    def run(shift):
        moved = network.with_parameters(network.parameters + shift)
        return _core.simulate(moved, schedule, False, None, runtime)[:, 0]

    slopes = np.array([(run(e) - run(-e)) / 2e-6 for e in 1e-6 * np.eye(network.n_parameters)])
    np.testing.assert_allclose(
        _core.series_matrix(network, schedule, runtime), slopes @ slopes.T, atol=1e-4
    )


def test_runs_and_gaps_each_start_anew():
    parts = np.r_[NETWORK.predict(X[:25], Y[:25]), NETWORK.predict(X[25:], Y[25:])]
    assert np.array_equal(NETWORK.predict(X, Y, runs=np.arange(60) < 25), parts)
    gapped = X.set_index(TIMES + pd.to_timedelta((np.arange(60) >= 25) * 1, "h"))
    with pytest.warns(ns.NetsieveWarning, match="1 gap.*before row 25"):
        assert np.array_equal(NETWORK.predict(gapped, Y), parts)
    with pytest.raises(ValueError, match="gap in time, which begins at row 25"):
        NETWORK.simulate(gapped, Y[:2])


def test_unsorted_rows_and_a_change_of_clock_give_the_sorted_answer():
    order = np.random.default_rng(0).permutation(60)
    assert TIMES.tz_localize(None).has_duplicates
    found = NETWORK.predict(X.set_index(TIMES).iloc[order], Y[order])
    assert np.array_equal(found, NETWORK.predict(X, Y)[order])


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (TIMES.tz_localize(None), "row 24 and row 28 have the same time.*clock was put back"),
        (TIMES.insert(3, pd.NaT)[:60], "the time of row 3"),
        (TIMES.insert(3, TIMES[3] - pd.Timedelta("1min"))[:60], "row 3 and row 4 are 60 apart"),
    ],
)
def test_odd_times_are_refused_with_their_rows(times, words):
    with pytest.raises(ValueError, match=words):
        NETWORK.predict(X.set_index(times), Y)


def test_frames_and_arrays_of_either_width_agree():
    expected, full = NETWORK.predict(X, Y), X.assign(idle=1.0)[["u", "idle", "mode", "v"]]
    polars = pl.DataFrame(X.astype(object).where(X.notna(), None).to_dict("list"))
    for table in (X[["v", "u", "mode"]], X.to_numpy(), full.to_numpy(), polars):
        assert np.array_equal(NETWORK.predict(table, Y), expected)
    assert NETWORK.input_names == ("u", "mode", "v")
    assert NETWORK.lags == {"u": [0, 3], "mode": [1], "v": [2], "level": [1, 5]}
    assert np.argwhere(NETWORK.out_of_range(X.assign(u=10.0))).tolist() == [[30, 2]]
    with pytest.raises(ValueError, match="needs y"):
        NETWORK.predict(X)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("is_fixed", [False, True])
def test_it_saves_and_pickles_whole(target, is_fixed, tmp_path):
    network = random_series(target).quantize() if is_fixed else random_series(target)
    y = measured_for(network)[0]
    network.save(tmp_path / "net.json")
    for copy in (ns.load(tmp_path / "net.json"), pickle.loads(pickle.dumps(network))):
        assert repr(copy) == repr(network)
        assert np.array_equal(answers(copy, X, y), answers(network, X, y))


@pytest.mark.parametrize(
    "change",
    [
        {"terms": [[4, 0]] * 6},
        {"terms": [[9, 1]] * 6},
        {"terms": [[0, 10**9]] * 6},
        {"terms": [[0.5, 1]] * 6},
        {"hidden": [[0.0] * 7]},
        {"limits": [[1, -1]]},
        {"limits": []},
        {"step": -1},
    ],
    ids=str,
)
def test_a_damaged_file_is_refused(change, tmp_path):
    NETWORK.save(path := tmp_path / "net.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change | {"checksum": "none"}))
    with pytest.raises(ValueError, match="damaged"):
        ns.load(path)
