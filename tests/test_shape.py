"""Gradients, formulas and effects, each against the network's own predictions."""

import ast
import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import netsieve as ns
from netsieve._base.types import Layer
from netsieve._data.columns import CategoricalColumn, NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Values
from netsieve._model.activations import PLAIN
from netsieve._model.model import Model, model_of
from netsieve._network import network_of
from sample_networks import (
    AWKWARD,
    BINARY,
    EVERY,
    FILLED,
    NUMBERS,
    ONE_VALUE,
    TWO_VALUES,
    dense,
    numbers_of,
    radial,
    rows_for,
)

CLIPPED = Encoding(
    (NumericColumn("a", 5.0, 2.0, 4.5, True, (4.0, 6.5)), NumericColumn("b", bounds=(-1.0, 0.5))),
    True,
)
SMALL = Values(np.array([1.0]), np.array([0.3]))
NETWORKS = (
    EVERY
    | {
        name: dense(NUMBERS, TWO_VALUES, activation=name)
        for name in (*PLAIN, "leaky_relu(0.2)", "elu(0.7)")
    }
    | {
        "clipped": dense(CLIPPED, BINARY),
        "log": dense(CLIPPED, replace(SMALL, transform="log")),
        "rbf log1p": radial(CLIPPED, replace(SMALL, transform="log1p")),
    }
)
each_network = pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)


def as_frame(network, X):
    return X if hasattr(X, "columns") else pd.DataFrame(X, columns=network.input_names)


@each_network
def test_gradients_match_finite_differences(network):
    X = as_frame(network, rows_for(network))
    slopes = network.input_gradients(X)
    outputs = numbers_of(network, X).shape[1]
    assert slopes.shape == (len(X), *[outputs] * (outputs > 1), len(network.input_names))
    slopes = slopes.reshape(len(X), outputs, len(network.input_names))
    for index, column in enumerate(model_of(network).encoding.columns):
        if not isinstance(column, NumericColumn):
            assert not slopes[:, :, index].any()
            continue
        step, values = 1e-6 * column.scale, X[column.name]
        above, below = (
            numbers_of(network, X.assign(**{column.name: values + move})) for move in (step, -step)
        )
        present = values.notna().to_numpy()
        np.testing.assert_allclose(
            slopes[present, :, index] * column.scale,
            (above - below)[present] / 2e-6,
            rtol=1e-5,
            atol=1e-6,
        )


def evaluated(text, row):
    names = vars(math) | row | {"row": row}
    exec(text, names)
    return names


def results_of(text, row, count):
    """The values of the last equations."""
    names = evaluated(text, row)
    return [names[line.partition(" = ")[0]] for line in text.splitlines()[-count:]]


@each_network
def test_a_formula_evaluates_to_the_predictions(network):
    X, text = as_frame(network, rows_for(network)), network.formula()
    for row, numbers, predicted in zip(
        X.to_dict("records"), numbers_of(network, X), network.predict(X), strict=True
    ):
        if network.classes is None:
            found = results_of(text, row, len(numbers))
        else:
            shares, label = results_of(text, row, 2)
            assert label == predicted
            assert list(shares) == network.classes.tolist()
            found = list(shares.values())
        np.testing.assert_allclose(found, numbers, rtol=1e-10, atol=1e-12)


def test_a_formula_reads_as_plain_equations():
    network = ns.Network([[[2.0], [-0.5]], [[3.0]]], [[1.0], [-4.0]], input_names=["a", "b (kg)"])
    assert network.formula(digits=3) == (
        "b_kg = row['b (kg)']\nh1 = tanh(1 + 2*a - 0.5*b_kg)\ny = -4 + 3*h1\n"
    )


def test_names_in_a_formula_stay_text_and_never_collide():
    names = [*AWKWARD, "h1", "y", "tanh", "row", "if", "None", "ﬁ", "fi", "", "__builtins__", "1"]
    names += ["'); print('x", "größe", "a b", "a_b", "a-b", "x\0", "\u2028z = 1"]
    columns = (*map(NumericColumn, names), CategoricalColumn("town", tuple(names)))
    network = dense(Encoding(columns, True), ONE_VALUE, hidden=(2,))
    X, text = rows_for(network, 20), network.formula()
    calls = {node.func.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)}
    assert calls == {"tanh"}
    for row, predicted in zip(X.to_dict("records"), network.predict(X), strict=True):
        scope = row | vars(math) | {"row": row, "__builtins__": {}}
        exec(text, scope)
        assert scope["y_2"] == pytest.approx(predicted)


def test_a_formula_knows_the_other_spellings_of_a_category():
    town = CategoricalColumn("town", ("Leeds", None), (0.5, 0.5), False, (("LEEDS", 0), ("NA", 1)))
    network = dense(Encoding((town,), True), ONE_VALUE)
    for spelling in ("LEEDS", "NA"):
        found = evaluated(network.formula(), {"town": spelling})["y"]
        assert found == pytest.approx(network.predict(pd.DataFrame({"town": [spelling]}))[0])


def test_a_formula_keeps_its_digits_far_from_zero():
    network = dense(Encoding((NumericColumn("time", 1.7e15, 3.0),), True), ONE_VALUE)
    found = evaluated(network.formula(), {"time": 1.7e15 + 2})["y"]
    assert found == pytest.approx(network.predict([[1.7e15 + 2]])[0], rel=1e-12)


def test_a_formula_with_thousands_of_terms_compiles_and_a_huge_one_is_refused():
    wide = dense(NUMBERS, ONE_VALUE, hidden=(4000,))
    found = evaluated(wide.formula(), {"x0": 90.0, "x1": 1.0, "x2": 0.0})["y"]
    assert found == pytest.approx(wide.predict([[90.0, 1.0, 0.0]])[0])
    with pytest.raises(ValueError, match="limit for a formula"):
        dense(NUMBERS, ONE_VALUE, hidden=(400, 400)).formula()


def test_effects_match_a_row_by_row_reference():
    network = NETWORKS["two values"]
    X = rows_for(network, 80)
    frame = ns.effects(network, X, n_bins=8).to_frame()
    for index, name in enumerate(network.input_names):
        edges = np.sort(X[:, index])[[0, *range(9, 80, 10)]]
        steps = [[] for _ in range(8)]
        for row in X:
            k = next(k for k in range(8) if row[index] <= edges[k + 1])
            ends = np.array([row, row])
            ends[:, index] = edges[k : k + 2]
            steps[k].append(np.diff(network.predict(ends)[:, 1])[0])
        curve = np.cumsum([0, *map(np.mean, steps)])
        found = frame[(frame.input == name) & (frame.output == "höhe")]
        np.testing.assert_array_equal(found.value, edges)
        np.testing.assert_allclose(
            found.effect, curve - np.interp(X[:, index], edges, curve).mean()
        )


def test_effects_ignore_what_a_network_does_away_from_the_data():
    # y = a + 100·max(0, a − b − 1), and a − b stays well below 1 in the data.
    first = [[1.0, -1.0, 1.0], [0.0, 0.0, -1.0]]
    network = ns.Network([first, [[1.0], [-1.0], [100.0]]], [[0, 0, -1.0], [0.0]], "relu")
    random = np.random.default_rng(0)
    a = random.uniform(-3, 3, 2000)
    X = np.column_stack([a, a + random.uniform(-0.3, 0.3, 2000)])
    result = ns.effects(network, X)
    curve = result.to_frame().query("input == 'x0'")
    np.testing.assert_allclose(curve.effect, curve.value - a.mean(), atol=1e-9)
    np.testing.assert_allclose(result.spreads, [a.std(), 0], atol=1e-9)


def test_a_linear_model_has_its_own_terms_as_the_effects_of_categories_and_gaps():
    weights = np.array([[2.0], [3.0], [5.0], [1.0], [-2.0], [7.0]])
    network = network_of(Model(FILLED, (Layer(weights, np.zeros(1)),), ONE_VALUE))
    X = rows_for(network, 200)
    frame, features = ns.effects(network, X).to_frame(), FILLED.transform(X)
    doors = frame[frame.input == "doors"].set_index("category").effect
    terms = pd.Series({"4": 1.0, "2": -2.0, "(missing)": 7.0, "(other)": 1.75})
    np.testing.assert_allclose(
        doors[terms.index], 7 * (terms - (features[:, 3:] @ weights[3:]).mean())
    )
    gap = frame[(frame.input == "b") & (frame.category == "(missing)")]
    assert gap.effect.item() == pytest.approx(7 * (4 - (features[:, 1:3] @ weights[1:3]).mean()))
    assert gap.share.item() == pytest.approx(X.b.isna().mean())


def test_weights_in_effects_count_as_repeated_rows():
    network = NETWORKS["table classes"]
    X, counts = rows_for(network, 150), np.random.default_rng(0).integers(4, size=150)
    weighted = ns.effects(network, X, sample_weight=counts, n_bins=10)
    repeated = ns.effects(network, X.loc[X.index.repeat(counts)], n_bins=10)
    pd.testing.assert_frame_equal(weighted.to_frame(), repeated.to_frame())


@each_network
def test_every_network_has_finite_effects_that_print_and_pickle(network):
    for count in (1, 60):
        result = ns.effects(network, rows_for(network, count))
        frame = pickle.loads(pickle.dumps(result)).to_frame()
        assert np.isfinite(frame.effect).all()
        np.testing.assert_allclose(frame.groupby(["input", "output"]).share.sum(), 1)
        assert repr(result).startswith("Accumulated")


def test_effects_are_drawn_with_names_as_text():
    network, figure = NETWORKS["table classes"], Figure()
    result = ns.effects(network, rows_for(network))
    axes = result.plot(figure.subplots(1, len(result.names)))
    figure.draw_without_rendering()
    assert {"=1+1", "doors", "a"} <= {ax.get_xlabel() for ax in axes}


def test_effects_name_an_input_that_is_unknown_or_unused():
    network = NETWORKS["table"]
    X = rows_for(network)
    assert ns.effects(network, X, inputs=["label", "a"]).names == ("label", "a")
    with pytest.raises(ValueError, match="did you mean 'doors'"):
        ns.effects(network, X, inputs="door")
    with pytest.raises(ValueError, match="does not use"):
        ns.effects(network, X, inputs="??/")
