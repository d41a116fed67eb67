"""Inputs' curves: how they are learned, and that every format and export holds them."""

import json
import math
import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import netsieve as ns
from netsieve._model.model import model_of
from netsieve._network import network_of
from netsieve._teachers.curves import _corners_kept


def table(rows, seed):
    """A long tail, a step, a straight line and an idle input."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["tail", "step", "line", "idle"])
    y = X["tail"] + 2 * (X.step > 0.4) + 0.5 * X.line + 0.1 * rng.normal(size=rows)
    return X.assign(tail=np.exp(2 * X["tail"])), y


X, Y = table(1500, 0)
X_NEW, Y_NEW = table(3000, 1)


@pytest.fixture(scope="module")
def result():
    return ns.shrink(X, Y, random_state=0)


def test_curves_are_kept_where_they_earn_their_parameters(result):
    network, curves = result.network, result.network.input_curves
    assert result.names == ["tail", "step", "line"]
    assert {name for name, own in curves.items() if len(own) > 3} == {"tail", "step"}
    weights = sum(own.size for own in (*network.weights, *network.biases))
    assert (
        network.n_parameters == weights + sum(2 * (len(own) - 2) for own in curves.values()) < 100
    )
    assert network.performance(X_NEW, Y_NEW) > 0.96


def test_the_stack_has_its_own_row_and_a_smooth_table_needs_none(result, tmp_path):
    assert [line.split()[0] for line in repr(result).splitlines()[2:5]] == [
        "stack",
        "full",
        "small",
    ]
    assert 0.95 < result.stack_performance < 1
    result.report(tmp_path / "report.html")
    assert "<th>stack</th>" in (tmp_path / "report.html").read_text()
    smooth = ns.shrink(X[["step", "line"]], np.sin(X.step) * X.line, random_state=0)
    assert smooth.stack_performance is None
    assert not smooth.full_network.input_curves


def test_the_stack_does_not_depend_on_the_threads(result):
    alone = ns.shrink(X, Y, random_state=0, n_jobs=1)
    assert np.array_equal(alone.predict(X_NEW), result.predict(X_NEW))


CELLS = np.floor(3 * X.step) + 2 * (X["tail"] > 1)


@pytest.mark.parametrize("labels", [CELLS > 0, CELLS.clip(0, 2), CELLS % 14], ids=["2", "3", "14"])
def test_classes_with_weights_are_stacked(labels):
    weights = np.random.default_rng(0).integers(0, 3, len(X))
    result = ns.shrink(X, labels, task="classification", sample_weight=weights, random_state=0)
    assert result.stack_performance > 0.7
    assert result.names == ["tail", "step"]


def test_a_users_trees_teach_curves_too():
    result = ns.shrink(X, Y, model=HistGradientBoostingRegressor(max_iter=40), random_state=0)
    assert {"tail", "step"} <= set(result.network.input_curves)


def test_a_curve_is_a_plain_interpolation_before_the_network(result):
    model = model_of(result.network)
    columns = tuple(replace(column, curve=()) for column in model.encoding.columns)
    straight = network_of(replace(model, encoding=replace(model.encoding, columns=columns)))
    bent = X_NEW.assign(
        **{
            name: np.interp(X_NEW[name], *own.T)
            for name, own in result.network.input_curves.items()
        }
    )
    np.testing.assert_allclose(result.predict(X_NEW), straight.predict(bent), atol=1e-10)
    assert result.network.predict(X_NEW.iloc[0].to_dict()) == pytest.approx(
        result.predict(X_NEW)[0]
    )


def test_slopes_and_the_formula_go_through_the_curves(result):
    network, rows = result.network, X_NEW[result.names][:50]
    steps = [
        (network.predict(rows + e) - network.predict(rows - e)) / 2e-8 for e in 1e-8 * np.eye(3)
    ]
    np.testing.assert_allclose(
        network.input_gradients(rows), np.transpose(steps), rtol=1e-3, atol=1e-5
    )
    for row, expected in zip(rows.to_dict("records"), network.predict(rows), strict=True):
        exec(network.formula(), names := vars(math) | row)
        assert names["y"] == pytest.approx(expected)


def test_curves_are_saved_and_come_back_from_every_export(result, tmp_path):
    network, rows = result.network, X_NEW[result.names]
    network.save(tmp_path / "net.json")
    copies = [ns.load(tmp_path / "net.json"), pickle.loads(pickle.dumps(network))]
    copies += map(ns.as_network, (network.to_sklearn(), network.to_torch(), network.to_onnx()))
    for copy in copies:
        np.testing.assert_allclose(copy.predict(rows.to_numpy()), network.predict(rows), atol=1e-6)
        assert copy.n_parameters == network.n_parameters


def test_a_curve_that_falls_is_refused(result, tmp_path):
    result.network.save(path := tmp_path / "net.json")
    document = json.loads(path.read_text())
    document["inputs"][0]["curve"].reverse()
    path.write_text(json.dumps(document | {"checksum": "none"}))
    with pytest.raises(ValueError, match="must rise"):
        ns.load(path)


def test_integers_keep_a_long_tail_and_are_what_was_judged():
    held = X_NEW, Y_NEW
    result = ns.shrink(X, Y, dtype="int8", validation_data=held, random_state=0)
    assert result.quantized.input_curves
    assert result.performance == pytest.approx(result.quantized.performance(*held), abs=1e-6)
    assert result.performance > 0.96


@pytest.mark.parametrize("most", [8, 30])
def test_curves_count_towards_a_limit(most):
    assert ns.shrink(X, Y, max_parameters=most, random_state=0).network.n_parameters <= most


def test_a_curved_network_imports_from_behind_a_scaler_and_shrinks_again(result):
    pipeline = make_pipeline(StandardScaler(), ns.ShrinkRegressor(random_state=0)).fit(X, Y)
    network = ns.as_network(pipeline)
    assert network.input_curves
    np.testing.assert_allclose(network.predict(X_NEW), pipeline.predict(X_NEW), atol=1e-6)
    again = ns.shrink(
        X, Y, model=result.full_network, validation_data=(X_NEW, Y_NEW), random_state=0
    )
    assert again.performance > 0.96
    assert again.network.n_parameters < 150


@pytest.mark.parametrize("seed", range(5))
def test_the_corners_kept_are_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    knots, values = rng.random((2, 8)).cumsum(axis=1)
    weights, price = rng.random(8), 0.03

    def total(kept):
        return weights @ (np.interp(knots, knots[kept], values[kept]) - values) ** 2 + price * len(
            kept
        )

    subsets = ([0, *inner, 7] for size in range(7) for inner in combinations(range(1, 7), size))
    assert _corners_kept(knots, values, knots, weights, price) == min(subsets, key=total)


@pytest.mark.parametrize("seed", range(4))
def test_of_interchangeable_inputs_every_seed_keeps_the_earlier_or_the_cheaper(seed):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 800))
    twins = a[:, None] + 0.01 * rng.normal(size=(800, 3))
    frame = pd.DataFrame(twins, columns=["a1", "a2", "a3"]).assign(b=b)
    y = np.sin(a) + 0.5 * b + 0.1 * rng.normal(size=800)
    result = ns.shrink(frame, y, random_state=seed)
    assert result.names == ["a1", "b"]
    assert result.interchangeable == {"a1": ("a2", "a3")}
    assert "can stand in for each other ('a1' and 'a2'" in repr(result)
    assert ns.shrink(frame, y, costs={"a3": 0.9}, random_state=seed).names == ["a3", "b"]


@pytest.mark.parametrize("seed", range(3))
def test_of_exact_duplicates_the_earlier_is_kept(seed):
    X, y = ns.datasets.friedman(600, random_state=seed)
    result = ns.shrink(X, y, random_state=seed)
    assert result.interchangeable["x3"] == ("x4",)
