"""Frames and targets as users hold them: a column is never taken for another."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import netsieve as ns

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5))
Y = 2 * X[:, 1] + np.sin(2 * X[:, 3]) + 0.1 * RNG.normal(size=400)


def test_numbers_as_labels_are_names():
    frame = pd.DataFrame(X, columns=[10, 20, 30, 40, 50])
    result = ns.shrink(frame, Y, keep=[10], random_state=0)
    assert result.names == ["10", "20", "40"]
    np.testing.assert_array_equal(result.predict(frame.iloc[:, ::-1]), result.predict(frame))
    np.testing.assert_array_equal(result.network.predict(frame), result.predict(X))
    selector = ns.InputSelector(random_state=0).fit(frame, Y)
    np.testing.assert_array_equal(selector.transform(frame), X[:, [1, 3]])


def test_a_number_that_is_one_columns_label_and_anothers_index_is_refused():
    frame = pd.DataFrame(X, columns=[1, 2, 3, 4, 5])
    with pytest.raises(ValueError, match="write '1' or '2'"):
        ns.shrink(frame, Y, keep=[1])
    path = ns.backward_elimination(ns.MLPRegressor(4).fit(frame, Y), frame, Y, costs=range(1, 6))
    assert path.cost(5) == 15


def test_our_names_for_an_arrays_columns_are_not_looked_up_among_the_users():
    result = ns.shrink(X, Y, random_state=0)
    from_one = pd.DataFrame(X, columns=["x1", "x2", "x3", "x4", "x5"])
    from_zero = pd.DataFrame(X, columns=["x0", "x1", "x2", "x3", "x4"])
    assert result.network.input_names == ("x1", "x3")
    with pytest.raises(ValueError, match=r"X\[:, result.inputs\]"):
        result.network.predict(from_one)
    for found in (
        result.predict(from_one),
        result.network.predict(from_zero.iloc[:, ::-1]),
        ns.as_network(result).predict(from_one),
        ns.as_network(result).predict(X),
    ):
        np.testing.assert_allclose(found, result.predict(X))


def test_intervals_are_categories_in_X_and_in_y():
    frame = pd.DataFrame({"noise": X[:, 0], "band": pd.qcut(X[:, 1], 3)})
    result = ns.shrink(frame, frame["band"], random_state=0)
    assert result.names == ["band"]
    assert result.predict(frame).tolist() == frame["band"].astype(str).tolist()


def test_a_quantity_is_not_classified_by_mistake():
    with pytest.raises(ValueError, match=r"y holds numbers as text, and '\?'"):
        ns.shrink(X, ["?", *map(str, Y[1:].round(1))])
    with pytest.raises(ValueError, match="if y is a quantity"):
        ns.shrink(X, Y, task="classification")


def test_the_selector_keeps_a_polars_frames_types():
    frame = pl.DataFrame({"noise": X[:, 0], "b": X[:, 1], "t": np.where(X[:, 3] > 0, "up", "down")})
    selector = ns.InputSelector(n_features_to_select=2, random_state=0)
    assert selector.set_output(transform="polars").fit_transform(frame, Y).equals(frame["b", "t"])
