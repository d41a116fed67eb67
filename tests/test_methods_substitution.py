"""The methods that give inputs other values, against NumPy."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import netsieve as ns
from method_cases import GROUPS, KINDS, Case
from netsieve import methods
from netsieve._base.types import Data
from netsieve._relevance.methods.modification import _donors
from netsieve._relevance.problem import Problem
from reference import least_squares


def others(columns):
    return [column for column in range(5) if column not in columns]


def average(case, columns):
    return case.train.mean(case.train.X)[columns]


def linear(case, columns):
    X = case.train.X
    W, b = least_squares(X[:, others(columns)], X[:, columns], case.train.w)
    return case.test.X[:, others(columns)] @ W + b


def by_window(window):
    def estimate(case, columns):
        train, known = case.train, others(columns)
        gaps = (case.test.X[:, None] - train.X) / train.deviation(train.X)
        distances = (gaps[..., known] ** 2).sum(2)
        distances[:, train.w == 0] = np.inf
        if case.test is train:
            np.fill_diagonal(distances, np.inf)
        shares = window(distances, np.count_nonzero(train.w), len(known)) * train.w
        return shares @ train.X[:, columns] / shares.sum(1, keepdims=True)

    return estimate


def nearest(count):
    return by_window(lambda d, *_: d <= np.sort(d, axis=1)[:, [count - 1]])


def scott(distances, rows, inputs):
    return np.exp(-distances / (2 * rows ** (-2 / (inputs + 4))))


def shifted(case, columns):
    return (case.test.X - 0.5 * case.train.deviation(case.train.X))[:, columns]


# The method, an input's new values, and a removed input's values in the network handed back.
RULES = {
    "average": ("average_substitution", average, average),
    "zero": ("constant_substitution", lambda *_: 0.0, lambda *_: 0.0),
    "constant": (methods.ConstantSubstitution(value=-0.4), lambda *_: -0.4, lambda *_: -0.4),
    "translation": (methods.Translation(shift=-0.5), shifted, average),
    "linear": ("linear_substitution", linear, linear),
    "knn": (methods.KNNSubstitution(n_neighbors=3), nearest(3), linear),
    "scott": ("parzen_substitution", by_window(scott), linear),
    "parzen": (
        methods.ParzenSubstitution(bandwidth=2),
        by_window(lambda d, *_: np.exp(-d / 8)),
        linear,
    ),
}


@pytest.mark.parametrize("validation", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", RULES)
def test_scores_are_the_paired_loss_of_performance(rule, kind, validation):
    (method, values, _), case = RULES[rule], Case.of(kind, validation=validation)
    found, before = case.run(ns.input_relevance, method), case.errors(case.outputs(case.test.X))
    after = [case.errors(case.outputs(case.replaced(g, values(case, g)))) for g in GROUPS]
    expected = np.array([case.summary(errors - before) for errors in after])
    assert_allclose(np.column_stack([found.scores, found.stderr]), expected, atol=1e-8)
    assert found.baseline == pytest.approx(case.performance(case.test.X))


@pytest.mark.parametrize("hidden", [(), (6, 4, 3)])
@pytest.mark.parametrize("rule", RULES)
def test_elimination_goes_on_with_the_removed_inputs_substituted(rule, hidden):
    (method, values, handed_back), case = RULES[rule], Case.of("two values", hidden)
    path, gone, left = case.run(ns.backward_elimination, method), [], list(GROUPS)

    def performance_without(group):
        if rule != "translation":
            return case.performance(case.replaced(gone + group, values(case, gone + group)))
        X = case.replaced(gone, average(case, gone))
        X[:, group] = values(case, group)
        return case.performance(X)

    for size in (3, 2, 1):
        leaving = max(left, key=performance_without)
        gone += leaving
        left.remove(leaving)
        assert path.subset(size).tolist() == others(gone)
        expected = case.outputs(case.replaced(gone, handed_back(case, gone)))
        predicted = path.network(size).predict(case.test.X[:, others(gone)])
        assert_allclose(predicted, expected, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_permutation_averages_over_the_same_shuffles_for_each_group(kind):
    case = Case.of(kind).unweighted()
    found = case.run(ns.input_relevance, methods.Permutation(n_repeats=3))
    rng = np.random.default_rng(
        Problem.of(case.network, case.test.X, case.test.y, random_state=0).seed
    )
    shuffles = [case.test.X[rng.permutation(len(case.test.X))] for _ in range(3)]
    for group, score, stderr in zip(GROUPS, found.scores, found.stderr, strict=True):
        after = [case.errors(case.outputs(case.replaced(group, X[:, group]))) for X in shuffles]
        losses = np.mean(after, axis=0) - case.errors(case.outputs(case.test.X))
        assert_allclose([score, stderr], case.summary(losses), atol=1e-12)


def test_rows_give_their_values_in_proportion_to_their_weights():
    weights = np.array([0, 3, 0.5, 0.5, 0, 1, 0.5, 0.5])
    data, rng = (
        Data(np.zeros((8, 1)), np.zeros((8, 1)), weights, "identity"),
        np.random.default_rng(0),
    )
    donors = np.array([_donors(data, rng) for _ in range(4000)])
    for row in np.flatnonzero(weights):
        assert_allclose(np.bincount(donors[:, row], minlength=8) / 4000, weights / 6, atol=0.025)


def test_tied_neighbours_all_count():
    case = Case.of("one value", validation=False)
    case.train.X[:] = np.sign(case.train.X - np.median(case.train.X, axis=0))
    case.train.y[:] = case.outputs(case.train.X)
    found = case.run(ns.input_relevance, methods.KNNSubstitution(n_neighbors=2))
    tied = by_window(lambda d, *_: d <= np.sort(d, axis=1)[:, [1]] + 1e-9)
    expected = [1 - case.performance(case.replaced(g, tied(case, g))) for g in GROUPS]
    assert_allclose(found.scores, expected, atol=1e-10)


def test_many_inputs_are_scored_in_batches_without_mixing_them_up():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(500, 75)), rng.normal(size=75)
    network, y = ns.Network([slopes[:, None]], [[0.0]]), X @ slopes
    found = ns.input_relevance(network, X, y, method="linear_substitution").scores
    unexplained = 1 / np.linalg.inv(np.cov(X.T, bias=True)).diagonal()
    assert_allclose(found, slopes**2 * unexplained / y.var(), rtol=1e-6)


@pytest.mark.parametrize("name", ["knn", "parzen", "network"])
def test_curved_substitutions_rebuild_a_square_that_a_line_cannot(name):
    u, v = np.random.default_rng(0).uniform(-1, 1, (2, 3000))
    X = np.column_stack([u, 50 + 30 * u**2, v])
    network = ns.Network([[[0.3], [0.1], [0.5]]], [[0.0]])
    y = network.predict(X)
    straight = ns.input_relevance(network, X, y, method="linear_substitution").scores
    options = {"method": f"{name}_substitution", "random_state": 0}
    curved = ns.input_relevance(network, X, y, **options).scores
    assert straight[1] > 0.8 > 0.06 > curved[1]
    assert_allclose(curved[[0, 2]], straight[[0, 2]], rtol=0.15)
    if name != "parzen":
        path = ns.backward_elimination(network, X, y, **options)
        assert path.order.tolist() == [1, 2, 0]


def test_a_category_is_replaced_by_real_categories():
    rng = np.random.default_rng(0)
    names = ["a", "b", "c"]
    X = pd.DataFrame(
        {"kind": rng.choice(names, 300, p=[0.2, 0.5, 0.3]), "size": rng.normal(9, 2, 300)}
    )
    y = X["kind"].map({"a": -3, "b": 0, "c": 4}) + X["size"]
    network = ns.MLPRegressor(4, random_state=0).fit(X, y).network_
    following = dict(pairwise([*names, "a"]))
    changes = {
        "constant_substitution": [X.assign(kind="b"), X.assign(size=0.0)],
        "translation": [
            X.assign(kind=X["kind"].map(following)),
            X.assign(size=X["size"] + X["size"].std(ddof=0)),
        ],
    }
    far = X.assign(size=X["size"] + 40 * X["size"].std(ddof=0))
    assert network.out_of_range(far).any()
    changes[ns.methods.Translation(shift=40)] = [changes["translation"][0], far]
    for method, frames in changes.items():
        expected = [network.performance(X, y) - network.performance(frame, y) for frame in frames]
        assert_allclose(ns.input_relevance(network, X, y, method=method).scores, expected)
