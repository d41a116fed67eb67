import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import d2_log_loss_score, r2_score

import netsieve as ns
from reference import activities, partial_retraining, random_layers

PLAIN = ns.methods.PartialRetraining(ridge=0)


def awkward_problem(activation, hidden=(16, 8), outputs=1, rows=600, seed=0):
    """Scales from 1e-4 to 1e3, a correlated pair, a duplicate (6 of 0) and a constant (7)."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    X[:, 1] += X[:, 2]
    X[:, 6], X[:, 7] = X[:, 0], 0.7
    scales = np.logspace(-4, 3, 8)
    X = (X + 2) * scales
    weights, biases = random_layers((8, *hidden, outputs), rng, 1.5)
    biases[0] -= 2 * weights[0].sum(0)
    weights[0] /= scales[:, None]
    clean = activities(weights, biases, activation, X)[-1]
    return weights, biases, X, clean + 0.2 * clean.std(0) * rng.normal(size=clean.shape)


@pytest.mark.parametrize("hidden", [(), (12,), (16, 8), (9, 7, 5)])
@pytest.mark.parametrize("activation", ["tanh", "relu", "logistic", "identity"])
def test_every_size_of_the_elimination_matches_layerwise_lstsq(activation, hidden):
    weights, biases, X, y = awkward_problem(activation, hidden, outputs=2)
    path = ns.backward_elimination(ns.Network(weights, biases, activation), X, y, method=PLAIN)

    def expected(columns):
        return r2_score(y, partial_retraining(weights, biases, activation, X, y, columns)(X))

    for size in range(8, 1, -1):
        columns = path.subset(size)
        assert path.performance(size) == pytest.approx(expected(columns), abs=1e-4)
        assert r2_score(y, path.network(size).predict(X[:, columns])) == pytest.approx(
            path.performance(size), abs=1e-8
        )
        if size > 2:
            best = max(expected(np.delete(columns, i)) for i in range(size))
            assert path.performance(size - 1) == pytest.approx(best, abs=1e-4)


def test_duplicates_and_constants_score_zero():
    weights, biases, X, y = awkward_problem("tanh")
    relevance = ns.input_relevance(ns.Network(weights, biases), X, y)
    np.testing.assert_allclose(relevance.scores[[0, 6, 7]], 0, atol=1e-7)
    assert relevance.scores[1:6].min() > 1e-3
    assert relevance.stand_in("x0") == ns.StandIn(("x6",), pytest.approx(1))
    assert relevance.stand_in("x4").inputs == ()


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10_000), st.integers(300, 1100), st.integers(1, 3), st.integers(1, 9))
def test_weighted_group_scores_and_their_errors_match_lstsq_on_other_rows(
    seed, rows, outputs, units
):
    weights, biases, X, y = awkward_problem("tanh", (units, 4), outputs, rows, seed)
    w = np.random.default_rng(seed).integers(0, 4, rows - 100).astype(float)
    fit, held = slice(100, None), slice(100)
    relevance = ns.input_relevance(
        ns.Network(weights, biases),
        X[fit],
        y[fit],
        method=PLAIN,
        sample_weight=w,
        validation_data=(X[held], y[held]),
        groups={"twins": [0, 6], "pair": [2, 1]},
    )

    def row_errors(gone):
        columns = np.delete(np.arange(8), gone)
        refitted = partial_retraining(weights, biases, "tanh", X[fit], y[fit], columns, w)
        return ((refitted(X[held]) - y[held]) ** 2 / y[held].var(0)).mean(1)

    assert relevance.names == ("twins", "pair", "x3", "x4", "x5", "x7")
    excess = np.array([row_errors(gone) for gone in ([0, 6], [1, 2], 3, 4, 5, 7)]) - row_errors([])
    assert relevance.baseline == pytest.approx(1 - row_errors([]).mean(), abs=1e-4)
    np.testing.assert_allclose(relevance.scores, excess.mean(1), atol=1e-4, rtol=1e-3)
    totals = ((y[held] - y[held].mean(0)) ** 2 / y[held].var(0)).mean(1)
    influence = excess - np.outer(excess.mean(1), totals)
    np.testing.assert_allclose(relevance.stderr, influence.std(1) / 10, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_classifiers_are_ranked_on_their_logits_and_corrected_on_the_labels(outputs):
    weights, biases, X, noisy = awkward_problem("tanh", outputs=outputs)
    biases[-1] -= noisy.mean(0)

    def padded(logits):
        return logits if outputs > 1 else np.column_stack([0 * logits, logits])

    y = padded(noisy - noisy.mean(0)).argmax(1)
    network = ns.Network(weights, biases, classes=np.unique(y))

    def expected(columns):
        logits = partial_retraining(weights, biases, "tanh", X, None, columns)(X)
        return d2_log_loss_score(y, softmax(padded(logits), axis=1))

    everything = np.arange(8)
    losses = [expected(everything) - expected(np.delete(everything, i)) for i in range(8)]
    np.testing.assert_allclose(
        ns.input_relevance(network, X, y, method=PLAIN).scores, losses, atol=1e-5
    )
    path = ns.backward_elimination(network, X, y, method=PLAIN)
    for size in range(2, 9):
        probabilities = path.network(size).predict_proba(X[:, path.subset(size)])
        assert path.performance(size) == pytest.approx(d2_log_loss_score(y, probabilities))
        assert path.performance(size) > expected(path.subset(size))


def test_dead_and_duplicate_units_do_not_break_the_refit():
    weights, biases, X, _ = awkward_problem("relu", (30,))
    biases[0][:5] = -1e3
    weights[0][:, 5:10], biases[0][5:10] = weights[0][:, 10:15], biases[0][10:15]
    y = activities(weights, biases, "relu", X)[-1]
    relevance = ns.input_relevance(ns.Network(weights, biases, "relu"), X, y, method=PLAIN)
    refitted = partial_retraining(weights, biases, "relu", X, y, np.delete(np.arange(8), 3))
    assert relevance.scores[3] == pytest.approx(1 - r2_score(y, refitted(X)), abs=1e-6)


def test_a_network_that_has_not_learned_is_warned_about():
    weights, biases, X, y = awkward_problem("tanh")
    with pytest.warns(UserWarning, match="not beaten the mean"):
        ns.input_relevance(ns.Network(weights, biases), X, y[::-1])


def test_a_unit_that_barely_fires_on_the_fitted_rows_cannot_wreck_the_validation_scores():
    rng = np.random.default_rng(0)
    X, X_held = rng.uniform(-1, 1, (2, 200, 2))
    X_held[0, 0] = 1.5
    y, y_held = (rows @ [1, 0.5] + 0.1 * rng.normal(size=200) for rows in (X, X_held))
    first = np.array([[1, 0, 1], [0, 1, 0]]), np.array([2, 2, 1e-4 - X[:, 0].max()])
    network = ns.Network([first[0], [[1], [0.5], [0]]], [first[1], [-3]], "relu")
    held = {"validation_data": (X_held, y_held)}
    plain = ns.input_relevance(network, X, y, method=PLAIN, **held)
    assert plain.baseline < -1
    relevance = ns.input_relevance(network, X, y, **held)
    assert relevance.baseline == pytest.approx(0.98, abs=0.02)
    lost = [np.mean((X_held[:, i] * slope) ** 2) / y_held.var() for i, slope in enumerate([1, 0.5])]
    np.testing.assert_allclose(relevance.scores, lost, atol=0.04)
    assert ns.backward_elimination(network, X, y, **held).performance(2) > 0.95


def test_standard_errors_are_the_spread_over_fresh_validation_rows():
    rng = np.random.default_rng(0)
    network = ns.Network([[[2.0], [0.7]]], [[0.0]])

    def rows(count):
        X = rng.normal(size=(count, 2))
        return X, network.predict(X) + 0.3 * rng.normal(size=count)

    fitted = rows(2000)
    found = [ns.input_relevance(network, *fitted, validation_data=rows(300)) for _ in range(300)]
    np.testing.assert_allclose(
        np.mean([one.stderr for one in found], axis=0),
        np.std([one.scores for one in found], axis=0),
        rtol=0.12,
    )


def test_every_sizes_network_is_usable_on_new_heavy_tailed_rows():
    worst = {0: [], "auto": []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(2300, 4))
        y = np.log1p(X) @ [3, 1, 1, 0.5] + 0.5 * rng.normal(size=len(X))
        model = ns.MLPRegressor(activation="tanh", random_state=0).fit(X[:300], y[:300])
        for ridge, found in worst.items():
            method = ns.methods.PartialRetraining(ridge=ridge)
            path = ns.backward_elimination(model, X[:300], y[:300], method=method)
            found += [path.network(k).performance(X[300:, path.subset(k)], y[300:]) for k in (1, 2)]
    assert min(worst[0]) < -1
    assert min(worst["auto"]) > 0.5
