"""Inputs are clipped to their training range, which a few wild cells do not stretch."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import netsieve as ns
from netsieve._data.encoding import Encoding
from netsieve._data.table import Table
from netsieve._estimators.base import prepare

ESTIMATORS = {
    "mlp": lambda **options: ns.MLPRegressor(8, max_iter=20, **options),
    "mlp classes": lambda **options: ns.MLPClassifier(8, max_iter=20, **options),
    "rbf": lambda **options: ns.RBFRegressor(5, gamma=0.05, **options),
    "rbf classes": lambda **options: ns.RBFClassifier(5, gamma=0.05, **options),
    "saocif": lambda **options: ns.SAOCIFRegressor(5, n_candidates=20, **options),
}


def plane(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(5, 25, (rows, 3))
    return X, X[:, 0] - 2 * X[:, 1] + 0.1 * rng.normal(size=rows)


def ranges_of(X, y, weights=None, classify=False):
    encoding = prepare(X, y, weights, classify=classify, follows_trends=False).encoding
    return np.array(list(encoding.ranges.values()))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_clips_unless_it_may_extrapolate(kind, tmp_path):
    X, y = plane(100)
    y = y > -15 if "classes" in kind else y
    network = ESTIMATORS[kind](random_state=0).fit(X, y).network_
    low, high = np.array(list(network.input_ranges.values())).T
    far = np.array([[400.0, 10, 10], [10, -5, 10], [10, 10, 10]])
    assert not network.out_of_range(X).any()
    assert np.argwhere(network.out_of_range(far)).tolist() == [[0, 0], [1, 1]]
    network.save(tmp_path / "model.json")
    numbers = "predict_proba" if "classes" in kind else "predict"
    expected = getattr(network, numbers)(far.clip(low, high))
    for twin in (network, ns.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(network))):
        np.testing.assert_array_equal(getattr(twin, numbers)(far), expected)
    free = ESTIMATORS[kind](random_state=0, extrapolate=True).fit(X, y).network_
    assert free.input_ranges is None
    assert not free.out_of_range(far).any()
    assert (getattr(free, numbers)(far) != getattr(free, numbers)(far.clip(low, high))).any()


@pytest.mark.parametrize("rows", [1, 7, 30_001])
def test_arrays_frames_and_dicts_are_clipped_by_the_same_formula(rows):
    encoding = Encoding.fit(Table.of(pd.DataFrame(plane(50)[0], columns=list("abc"))))
    X = np.random.default_rng(1).normal(15, 20, (rows, 3))
    expected = [
        (np.clip(values, *column.bounds) - column.offset) / column.scale
        for values, column in zip(X.T, encoding.columns, strict=True)
    ]
    frame = pd.DataFrame(X, columns=list("abc"))
    for table in (X, frame, frame.to_dict("list")):
        np.testing.assert_array_equal(encoding.transform(table).T, expected)
        np.testing.assert_array_equal(
            encoding.out_of_range(table).T,
            [
                (v < c.bounds[0]) | (v > c.bounds[1])
                for v, c in zip(X.T, encoding.columns, strict=True)
            ],
        )
    X[-1, 1] = np.inf
    with pytest.raises(ValueError, match="'b' of X contains infinite"):
        encoding.transform(X)


@pytest.mark.parametrize("bad", [[9999], [-1e30, 1e6, 700], [-777] * 50])
def test_wild_cells_do_not_spoil_the_fit(bad):
    X, y = plane(600)
    X[: len(bad), 1] = bad
    with pytest.warns(UserWarning, match=f"{len(bad)} cell.s. of 'x1' lie far"):
        model = ns.MLPRegressor(16, random_state=0).fit(X, y)
    assert 0 <= model.network_.input_ranges["x1"][0] < model.network_.input_ranges["x1"][1] < 75
    assert model.score(*plane(300, 1)) > (0.995 if len(bad) < 10 else 0.95)


def test_honest_columns_keep_their_whole_range():
    rng, rows = np.random.default_rng(0), 2000
    columns = [
        rng.lognormal(0, 2, rows),
        rng.standard_t(3, rows),
        rng.exponential(size=rows) * (rng.random(rows) < 0.03),
        np.arange(rows) == 7,
        rng.poisson(0.05, rows),
        np.full(rows, 3.0),
        rng.normal(size=rows) + 1000 * (rng.random(rows) < 0.1),
    ]
    X = np.column_stack(columns)
    with warnings.catch_warnings(action="error"):
        low, high = ranges_of(X, rng.normal(size=rows)).T
    assert (low <= X.min(axis=0)).all()
    assert (high >= X.max(axis=0)).all()
    assert (high - low <= 4 * np.ptp(X, axis=0)).all()
    assert low[2:6].tolist() == [0, 0, 0, 3]


def test_far_values_that_the_target_follows_are_not_wild():
    X, _ = plane(500)
    X[:4, 0] = [900, 1000, 1100, 1200]
    assert ranges_of(X, X[:, 0] > 100, classify=True)[0, 1] >= 1200
    with pytest.warns(UserWarning, match="the target 'y' is far from its other values in 4 row"):
        assert ranges_of(X, X[:, 0])[0, 1] >= 1200


def test_rows_without_weight_and_gaps_play_no_part_in_a_range():
    X, y = plane(200)
    expected = ranges_of(X[50:], y[50:])
    X[:50] = 1e9
    np.testing.assert_array_equal(ranges_of(X, y, np.arange(200) >= 50), expected)
    X[:50] = np.nan
    np.testing.assert_array_equal(ranges_of(X, y), expected)


def test_an_imported_encoding_gains_ranges_and_keeps_its_scaling():
    X, y = plane(200)
    free = Encoding.fit(Table.of(X[:20]), extrapolate=True)
    clipped = free.clipped(Table.of(X))
    np.testing.assert_array_equal(list(clipped.ranges.values()), ranges_of(X, y))
    np.testing.assert_array_equal(clipped.transform(X), free.transform(X))


@pytest.mark.parametrize(("transform", "inverse"), [("log", np.exp), ("log1p", np.expm1)])
def test_a_transformed_target_is_predicted_and_scored_in_its_own_units(transform, inverse):
    X, y = plane(300)
    y, weights = inverse(y / 10 + 5), np.arange(300) % 3
    model = ns.MLPRegressor((), solver="lbfgs", target_transform=transform, extrapolate=True)
    predicted = model.set_params(random_state=0).fit(X, y).predict(X)
    np.testing.assert_allclose(predicted, y, rtol=0.1)
    found = model.network_.performance(X, y, sample_weight=weights)
    assert found == pytest.approx(r2_score(y, predicted, sample_weight=weights), abs=1e-12)
    with pytest.raises(ValueError, match="overflows"):
        model.predict(np.array([[1e5, 0, 0]]))
    with pytest.raises(ValueError, match=f"{transform} needs values above"):
        model.fit(X, -1 - y)


def test_the_absolute_error_is_not_moved_by_wild_targets():
    X, y = plane(600)
    y[:5], y[5:25] = 1e6, y[5:25] + 200
    with pytest.warns(UserWarning, match="absolute_error"):
        assert ns.MLPRegressor(16, random_state=0).fit(X, y).score(*plane(300, 1)) < 0
    robust = ns.MLPRegressor(16, loss="absolute_error", random_state=0).fit(X, y)
    assert robust.score(*plane(300, 1)) > 0.995


def test_only_an_extreme_that_many_rows_share_has_no_margin():
    X, y = plane(500)
    X[:2, 0], X[:50, 1] = 25, 25
    assert ranges_of(X, y)[:2, 1].tolist() == [pytest.approx(26, abs=0.2), 25]


def test_a_validation_row_without_weight_is_ignored():
    (X, y), (held, held_y) = plane(100), plane(30, 1)
    model = ns.MLPRegressor(4, max_iter=5, extrapolate=True, random_state=0)
    expected = model.fit(X, y, validation_data=(held[1:], held_y[1:], np.ones(29))).loss_curve_
    held[0], held_y[0] = 1e40, 1e40
    model.fit(X, y, validation_data=(held, held_y, np.arange(30) > 0))
    assert model.loss_curve_ == expected


def test_a_heavy_tail_leaves_room_for_new_records_and_a_light_one_does_not():
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(2, 1000, 200))
    light, heavy = (ranges_of(X, known[:, 0])[:, 1] for X in (known, np.exp(1.5 * known)))
    assert np.median(light / known.max(axis=0)) == pytest.approx(1.1, abs=0.01)
    records = (new > known.max(axis=0)).sum()
    assert (np.exp(1.5 * new) > heavy).sum() < records / 3


@pytest.mark.parametrize("rows", [1, 3])
def test_a_prediction_that_overflows_is_refused(rows):
    X, y = plane(50)
    model = ns.MLPRegressor((), max_iter=2, extrapolate=True).fit(1e-100 * X, 1e130 * y)
    with pytest.raises(ValueError, match="overflows"):
        model.predict(np.full((rows, 3), 1e139))
