from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from reference import TRANSFER, activities, evidence_ridge, least_squares, random_layers


def teacher(sizes, activation="tanh", seed=0):
    rng = np.random.default_rng(seed)
    weights, biases = random_layers(sizes, rng, scale=2.0)
    X = rng.normal(size=(600, sizes[0]))
    return weights, biases, X, activities(weights, biases, activation, X)[-1]


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("size", [1, 3, 7])
def test_the_kept_units_are_those_that_refitting_every_subset_picks(activation, size):
    weights, biases, X, y = teacher((3, 10, 1), activation)
    units = TRANSFER[activation](X @ weights[0] + biases[0])

    def refitted(subset):
        W, b = least_squares(units[:, subset], y)
        return (units[:, subset] @ W + b)[:, 0]

    best = min(combinations(range(10), size), key=lambda s: np.var(y[:, 0] - refitted(s)))
    pruned = ns.prune_units(ns.Network(weights, biases, activation), X, y, hidden_layer_sizes=size)
    np.testing.assert_array_equal(pruned.weights[0], weights[0][:, best])
    W, b = evidence_ridge(units[:, best], y, weights[1][list(best)])
    np.testing.assert_allclose(pruned.predict(X), (units[:, best] @ W + b)[:, 0], atol=1e-6)


def padded(weights, biases, layer):
    """The same function, with each unit of a layer twice and one more that never fires."""
    weights, biases = list(weights), list(biases)
    W, after = weights[layer], weights[layer + 1]
    weights[layer] = np.hstack([W, W, np.zeros((len(W), 1))])
    biases[layer] = np.concatenate([biases[layer], biases[layer], [-1.0]])
    weights[layer + 1] = np.vstack([0.3 * after, 0.7 * after, np.ones((1, after.shape[1]))])
    return weights, biases


def test_layers_compete_and_spare_units_go_for_free():
    weights, biases, X, y = teacher((4, 5, 3, 2), "relu", seed=1)
    network = ns.Network(*padded(*padded(weights, biases, 0), 1), "relu")
    pruned = ns.prune_units(network, X, y, max_drop=1e-6)
    assert (network.hidden_layer_sizes, pruned.hidden_layer_sizes) == ((11, 7), (5, 3))
    assert pruned.performance(X, y) > 1 - 1e-6
    beyond_the_rank = ns.prune_units(network, X, y, hidden_layer_sizes=(9, 6))
    assert beyond_the_rank.hidden_layer_sizes == (9, 6)
    assert beyond_the_rank.performance(X, y) > 1 - 1e-6


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_more_drop_buys_fewer_units_and_is_kept_on_the_validation_rows(classes):
    *_, X, outputs = teacher((4, 12, 3))
    y = outputs[:, :classes].argmax(axis=1) if classes else outputs
    model = (ns.MLPClassifier if classes else ns.MLPRegressor)((24, 16), random_state=0)
    network, held = model.fit(X[:400], y[:400]).network_, (X[400:], y[400:])
    counts = []
    for drop in (0.005, 0.1):
        pruned = ns.prune_units(model, X[:400], y[:400], max_drop=drop, validation_data=held)
        assert pruned.performance(*held) >= network.performance(*held) - drop - 1e-9
        counts.append(sum(pruned.hidden_layer_sizes))
    assert counts[1] < counts[0] < 40


def test_the_pruned_network_keeps_the_models_column_order():
    weights, biases, X, y = teacher((3, 8, 1))
    network = ns.Network(weights, biases, input_names=list("abc"))
    shuffled = pd.DataFrame(X, columns=list("abc")).assign(extra=1.0)[["c", "extra", "a", "b"]]
    pruned = ns.prune_units(network, shuffled, y, hidden_layer_sizes=5)
    expected = ns.prune_units(network, X, y, hidden_layer_sizes=5)
    assert pruned.input_names == ("a", "b", "c")
    np.testing.assert_allclose(pruned.predict(X), expected.predict(X), atol=1e-8)


@pytest.mark.parametrize("sizes", [9, (4, 4), 0, ()])
def test_impossible_sizes_are_refused(sizes):
    weights, biases, X, y = teacher((3, 8, 1))
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        ns.prune_units(ns.Network(weights, biases), X, y, hidden_layer_sizes=sizes)
