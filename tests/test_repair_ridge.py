"""The ridge that the evidence chooses wherever a network is repaired."""

import numpy as np
import pytest
from scipy.special import erf

import netsieve as ns
from reference import TRANSFER, activities, evidence_ridge, random_layers

SMOOTH = TRANSFER | {"gelu": lambda h: 0.5 * h * (1 + erf(h / 2**0.5)).astype(h.dtype)}


def rounding_error(network, activation, X):
    """The most that computing in float32 changes an output by."""

    def outputs(dtype):
        values = X.astype(dtype)
        for W, b in zip(network.weights, network.biases, strict=True):
            activity = values @ W.astype(dtype) + b.astype(dtype)
            values = SMOOTH[activation](activity)
        return activity

    return np.abs(outputs(np.float32) - outputs(np.float64)).max()


@pytest.mark.parametrize("rows", [15, 700])
@pytest.mark.parametrize("seed", range(3))
def test_every_layer_matches_the_reference_ridge(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, 5)) / 2 + 1
    weights, biases = random_layers((5, 20, 6, 2), rng, 1.5)
    *hidden, clean = activities(weights, biases, "tanh", X)
    y, w = clean + 0.1 * rng.normal(size=clean.shape), rng.uniform(0.5, 2, rows)
    path = ns.backward_elimination(ns.Network(weights, biases), X, y, sample_weight=w)
    kept = path.subset(3)
    means = np.average(X[:, kept], axis=0, weights=w)
    scales = np.cov(X[:, kept].T, aweights=w, ddof=0).diagonal() ** 0.5
    incoming = (X[:, kept] - means) / scales
    priors = [weights[0][kept] * scales[:, None], *weights[1:]]
    for prior, goal in zip(priors, [*hidden, y], strict=True):
        W, b = evidence_ridge(incoming, goal, prior, w)
        incoming = np.tanh(expected := incoming @ W + b)
    np.testing.assert_allclose(path.network(3).predict(X[:, kept]), expected, atol=1e-6)


@pytest.mark.parametrize("activation", ["gelu", "tanh", "logistic"])
@pytest.mark.parametrize("has_noise", [True, False])
def test_repaired_networks_survive_float32(activation, has_noise):
    X, y = ns.datasets.friedman(400, random_state=0)
    model = ns.MLPRegressor((32, 16), activation, random_state=0).fit(X, y)
    y = y if has_noise else model.predict(X)
    path = ns.backward_elimination(model, X, y, validation_data=(X, y))
    for size in (1, 2, 3, 5):
        network, columns = path.network(size), X[:, path.subset(size)]
        assert rounding_error(network, activation, columns) < 1e-3 * y.std()
        assert max(np.abs(W).max() for W in network.weights) < 1e3


@pytest.mark.parametrize("seed", range(4))
def test_a_noise_free_target_in_small_differences_of_units_gets_no_weights_that_cancel(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (3000, 1)) * [1, 1]
    weights, biases = random_layers((2, 24, 12, 1), rng, 0.5)
    network = ns.Network(weights, biases)
    y = network.predict(X) + 0.3 * network.predict(X).std() * np.sin(6 * X[:, 0])
    reduced = ns.backward_elimination(network, X, y).network(1)
    pruned = ns.prune_units(network, X, y, hidden_layer_sizes=(10, 8))
    assert rounding_error(reduced, "tanh", X[:, :1]) < 1e-3 * y.std()
    assert rounding_error(pruned, "tanh", X) < 1e-3 * y.std()


@pytest.mark.parametrize("columns", [90, 100, 200])
def test_inputs_that_the_others_rebuild_only_by_chance_keep_their_relevance(columns):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(3100, columns)), np.r_[2, 1, -1.5, np.zeros(columns - 3)]
    y = X @ slopes + 0.3 * rng.normal(size=len(X))
    first = np.outer(slopes, [0.02, -0.03]) + 1e-4 * rng.normal(size=(columns, 2))
    network = ns.Network([first, [[20], [-20]]], [np.zeros(2), [0]])
    fitted, held = (X[:100], y[:100]), (X[100:], y[100:])
    shares = slopes**2 / y.var()
    on_other_rows = ns.input_relevance(network, *fitted, validation_data=held).scores
    np.testing.assert_allclose(on_other_rows, shares, atol=0.1)
    assert set(np.argsort(-ns.input_relevance(network, *fitted).scores)[:3]) == {0, 1, 2}
    path = ns.backward_elimination(network, *fitted, step=0.3)
    assert path.subset(3).tolist() == [0, 1, 2]
    assert path.network(3).performance(X[100:, :3], y[100:]) > 0.97


def test_a_linear_models_scores_do_not_depend_on_the_units_of_its_inputs():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4)), rng.normal(size=(4, 1))
    y, units = X @ (slopes + 0.3) + rng.normal(size=(60, 1)), np.logspace(-5, 4, 4)
    plain = ns.input_relevance(ns.Network([slopes], [[0]]), X, y)
    scaled = ns.input_relevance(ns.Network([slopes / units[:, None]], [[0]]), X * units, y)
    np.testing.assert_allclose(scaled.scores, plain.scores, atol=1e-9)
