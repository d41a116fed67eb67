"""The solves among the inputs, against least squares on the rows themselves."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import netsieve as ns
from netsieve import _core
from netsieve._base.types import Data, Runtime


def adjusted_r2(X, wanted, inputs):
    terms = np.hstack([X[:, inputs] ** power for power in (1, 2, 3)])
    r2 = LinearRegression().fit(terms, X[:, wanted]).score(terms, X[:, wanted])
    return 1 - (1 - r2) * (len(X) - 1) / (len(X) - terms.shape[1] - 1)


@pytest.mark.parametrize("seed", range(3))
def test_stand_ins_are_those_of_forward_selection_by_refitting(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (150, 6))
    X[:, 0] = X[:, 1] ** 2 + 0.4 * X[:, 2] + 0.2 * X[:, 3] + rng.normal(0, 0.1, 150)
    network = ns.Network([np.ones((6, 1))], [np.zeros(1)])
    relevance = ns.input_relevance(network, X, X.sum(axis=1))
    for wanted in range(6):
        chosen, r2 = [], 0.0
        while True:
            free = [i for i in range(6) if i not in (wanted, *chosen)]
            trials = {i: adjusted_r2(X, wanted, [*chosen, i]) for i in free}
            if max(trials.values()) < r2 + 0.02:
                break
            chosen.append(max(trials, key=trials.get))
            r2 = trials[chosen[-1]]
        expected = ns.StandIn(tuple(f"x{i}" for i in chosen), pytest.approx(r2, abs=1e-6))
        assert relevance.stand_in(f"x{wanted}") == expected


def test_an_input_stays_if_one_that_rebuilds_it_has_just_left():
    X = np.random.default_rng(0).normal(size=(100, 7))
    X[:, 1], X[:, 4], X[:, 6] = X[:, 0], X[:, 2] - X[:, 3], 1.0
    leaving = [[0], [2, 6], [1], [4], [5]]
    assert _core.separable(np.cov(X.T), leaving, Runtime(1)) == [0, 1, 4]


@pytest.mark.parametrize("shared", [0.0, 1.0, 10.0])
def test_the_rebuilding_ridge_is_the_best_of_a_regression_for_each_input(shared):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 20)) + shared * rng.normal(size=(40, 3)) @ rng.normal(size=(3, 20))
    fitted, held = np.split((X - X[:30].mean(axis=0)) / X[:30].std(axis=0), [30])

    def cost(ridge, i):
        fit = Ridge(30 * ridge).fit(np.delete(fitted, i, 1), fitted[:, i])
        return np.log(np.sum((fit.predict(np.delete(held, i, 1)) - held[:, i]) ** 2))

    ridges = [1e-4, 1e-2, 0.1, 1.0, 100.0]
    expected = np.argmin([sum(cost(ridge, i) for i in range(20)) for ridge in ridges])
    data = Data(X[:30], X[:30, :1].copy(), None, "identity")
    assert _core.rebuilding_ridge(data, X[30:], ridges, Runtime(1)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_an_input_that_is_constant_in_the_sample_has_no_correlations(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 12))
    X[:, 2:] = rng.random(10)
    X[rng.choice(6000, 10), np.arange(2, 12)] += 0.1
    network = ns.Network([np.ones((12, 1))], [np.zeros(1)])
    path = ns.backward_elimination(network, X, X.sum(axis=1))
    assert np.abs(path._dependence.correlation).max() < 1 + 1e-6
    assert all(0 <= found.r2 <= 1 for found in path.stand_ins(11).values())
