"""The methods that look inside the network, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import netsieve as ns
from method_cases import GROUPS, KINDS, Case, link
from netsieve import methods
from reference import activities, least_squares


class Standardised:
    """A case's network on standardised inputs and targets, as one vector of parameters."""

    def __init__(self, case):
        self.case, rows = case, case.train
        self.mean, self.scale = rows.mean(rows.X), rows.deviation(rows.X)
        self.shift, self.spread = 0.0, 1.0
        if "class" not in case.kind:
            self.shift, self.spread = rows.mean(rows.y), rows.deviation(rows.y)
        W, b = list(case.weights), list(case.biases)
        W[0], b[0] = W[0] * self.scale[:, None], b[0] + self.mean @ W[0]
        W[-1], b[-1] = W[-1] / self.spread, (b[-1] - self.shift) / self.spread
        self.weights, self.shapes = W, [part.shape for part in W + b]
        self.vector = np.concatenate([part.ravel() for part in W + b])
        self.total = case.entropy(rows) if "class" in case.kind else KINDS[case.kind] / 2

    def outputs(self, vector, X):
        parts = np.split(vector, np.cumsum([np.prod(shape) for shape in self.shapes])[:-1])
        parts = [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]
        depth = len(parts) // 2
        return activities(parts[:depth], parts[depth:], "tanh", (X - self.mean) / self.scale)[-1]

    def hessian(self, vector):
        """Gauss-Newton, from a Jacobian by finite differences."""
        rows, kind = self.case.train, self.case.kind
        steps = 1e-5 * np.eye(len(vector))
        J = [self.outputs(vector + h, rows.X) - self.outputs(vector - h, rows.X) for h in steps]
        J, p = np.array(J) / 2e-5, link(kind, self.outputs(vector, rows.X))
        curvature = np.eye(p.shape[1]) * np.ones((len(p), 1, 1))
        if "class" in kind:
            curvature = curvature * p[:, None] - p[:, None] * p[:, :, None]
        weighted = np.einsum("n,ina,nab->inb", rows.w / rows.w.sum(), J, curvature)
        return np.tensordot(weighted, J, [(1, 2), (1, 2)])

    def leaving(self, columns):
        units = self.shapes[0][1]
        return [column * units + unit for column in columns for unit in range(units)]

    def surgery(self, vector, cut, gone, damping):
        """The predicted loss and the moved parameters, with the columns ``gone`` out already."""
        free = np.setdiff1d(np.arange(len(vector)), self.leaving(gone))
        inverse = np.zeros((len(vector), len(vector)))
        H = self.hessian(vector)[np.ix_(free, free)] + damping * np.eye(len(free))
        inverse[np.ix_(free, free)] = np.linalg.inv(H)
        e = self.leaving(cut)
        forces = np.linalg.solve(inverse[np.ix_(e, e)], vector[e])
        return vector[e] @ forces / 2 / self.total, vector - inverse[:, e] @ forces


@pytest.mark.parametrize("kind", KINDS)
def test_obs_scores_and_moves_the_weights_by_the_papers_formulas(kind):
    case = Case.of(kind, hidden=(9, 6))
    model, method = Standardised(case), methods.OBS(damping=1e-3)
    expected = [model.surgery(model.vector, group, [], 1e-3)[0] for group in GROUPS]
    assert_allclose(case.run(ns.input_relevance, method).scores, expected, rtol=1e-5)
    path = case.run(ns.backward_elimination, method)
    vector, gone, left = model.vector, [], list(GROUPS)
    for size in (3, 2):
        outcomes = [model.surgery(vector, group, gone, 1e-3) for group in left]
        least = np.argmin([rise for rise, _ in outcomes])
        vector, gone = outcomes[least][1], gone + left.pop(least)
        assert set(path.subset(size)) == set(range(5)) - set(gone)
        outputs = model.outputs(vector, case.test.X) * model.spread + model.shift
        assert path.performance(size) == pytest.approx(
            1 - case.test.mean(case.errors(outputs)), abs=1e-5
        )


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("kind", ["one value", "two values"])
def test_undamped_obs_is_exact_for_a_linear_network_at_its_optimum(kind, step):
    case = Case.of(kind, hidden=(), validation=False)
    X, y, w = case.train.X, case.train.y, case.train.w

    def refitted(columns):
        W, b = least_squares(X[:, columns], y, w)
        return 1 - case.test.mean(case.errors(X[:, columns] @ W + b))

    W, b = least_squares(X, y, w)
    case, method = replace(case, weights=[W], biases=[b]), methods.OBS(damping=0)
    expected = [refitted(range(5)) - refitted(np.setdiff1d(range(5), g)) for g in GROUPS]
    assert_allclose(case.run(ns.input_relevance, method).scores, expected, rtol=1e-10)
    path = case.run(ns.backward_elimination, method, step=step)
    for size in path.sizes:
        assert path.performance(size) == pytest.approx(refitted(path.subset(size)), abs=1e-10)


def test_undamped_obs_refuses_a_singular_hessian():
    X, y = ns.datasets.friedman(100, random_state=0)
    W, b = least_squares(X, y[:, None])
    with pytest.raises(ValueError, match=r"singular.*raise the damping"):
        ns.input_relevance(ns.Network([W], [b]), X, y, method=methods.OBS(damping=0))


@pytest.mark.parametrize("method", ["obs", "ard"])
def test_a_hessian_too_large_for_memory_is_refused_before_any_work(method):
    case = Case.of("one value", hidden=(600, 600), rows=40)
    with pytest.raises(ValueError, match=r"364,801 parameters.*GB.*'partial_retraining'"):
        case.run(ns.input_relevance, method)


@pytest.mark.parametrize("hidden", [(), (6, 4)])
@pytest.mark.parametrize("kind", KINDS)
def test_ocd_sums_the_diagonal_saliencies(kind, hidden):
    case = Case.of(kind, hidden)
    model = Standardised(case)
    saliencies = model.hessian(model.vector).diagonal() * model.vector**2 / 2 / model.total
    expected = [saliencies[model.leaving(group)].sum() for group in GROUPS]
    assert_allclose(case.run(ns.input_relevance, "ocd").scores, expected, rtol=1e-6)


@pytest.mark.parametrize("hidden", [(), (6, 4)])
@pytest.mark.parametrize("kind", KINDS)
def test_absolute_derivatives_match_finite_differences(kind, hidden):
    case = Case.of(kind, hidden)
    model, X = Standardised(case), case.test.X

    def slopes(column):
        h = 1e-5 * model.scale * (np.arange(5) == column)
        up, down = (link(kind, model.outputs(model.vector, X + step)) for step in (h, -h))
        return np.abs(up - down).mean(1) / 2e-5

    expected = [case.test.summary(sum(map(slopes, group))) for group in GROUPS]
    found = case.run(ns.input_relevance, "absolute_derivative")
    assert_allclose(np.column_stack([found.scores, found.stderr]), expected, atol=1e-8)


@pytest.mark.parametrize("hidden", [(), (6,), (6, 4)])
@pytest.mark.parametrize("kind", KINDS)
def test_weight_analysis_sums_the_shares_over_all_routes(kind, hidden):
    case, shares = Case.of(kind, hidden), np.eye(5)
    for W in Standardised(case).weights:
        shares = shares @ (abs(W) / abs(W).sum(0))
    found = case.run(ns.input_relevance, "weight_analysis").scores
    assert_allclose(found, [shares[group].mean(1).sum() for group in GROUPS])


@pytest.mark.parametrize("method", ["ocd", "absolute_derivative", "weight_analysis", "permutation"])
def test_these_methods_go_on_with_the_average(method):
    case = Case.of("two values")
    path = case.run(ns.backward_elimination, method)
    for size in (3, 2, 1):
        gone = np.setdiff1d(range(5), path.subset(size))
        expected = case.outputs(case.replaced(gone, case.train.mean(case.train.X)[gone]))
        assert_allclose(path.network(size).predict(case.test.X[:, path.subset(size)]), expected)


def test_ard_reaches_the_greatest_evidence_of_a_linear_model():
    """The evidence is then a normal density in y, which is maximised here by direct search."""
    case = Case.of("one value", hidden=(), validation=False, rows=60).unweighted()
    Z, y = ((v - v.mean(0)) / v.std(0) for v in (case.train.X, case.train.y[:, 0]))

    def surprise(logs):
        *priors, noise = np.exp(logs)
        parts = (prior * Z[:, g] @ Z[:, g].T for prior, g in zip(priors, GROUPS, strict=True))
        covariance = noise * np.eye(60) + 100 + sum(parts)
        return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)

    logs = np.zeros(5)
    for axis in np.tile(np.eye(5), (8, 1)):
        line = lambda t, axis=axis, start=logs: surprise(start + t * axis)  # noqa: E731
        logs = logs + axis * minimize_scalar(line, bounds=(-3, 3)).x
    found = case.run(ns.input_relevance, methods.ARD(n_updates=30)).scores
    assert_allclose(found, np.exp(logs[:4]), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("kind", ["two classes", "three classes"])
def test_ard_follows_mackays_updates_for_a_weighted_classifier(kind):
    case = Case.of(kind, hidden=())
    model, rows = Standardised(case), case.train
    count, vector = np.count_nonzero(rows.w), model.vector
    targets = np.eye(3)[rows.y] if kind == "three classes" else rows.y[:, None]
    design = np.column_stack([(rows.X - model.mean) / model.scale, np.ones(len(targets))])
    alphas = np.where(np.arange(len(vector)) < 5 * KINDS[kind], 1.0, 0.01)
    for _ in range(3):
        for _ in range(12):
            residuals = link(kind, model.outputs(vector, rows.X)) - targets
            gradient = ((design.T * rows.w) @ residuals).ravel() * count / rows.w.sum()
            A = count * model.hessian(vector) + np.diag(alphas)
            vector = vector - np.linalg.solve(A, gradient + alphas * vector)
        determined = 1 - alphas * np.linalg.inv(A).diagonal()
        for own in map(model.leaving, GROUPS):
            alphas[own] = determined[own].sum() / (vector[own] @ vector[own])
    expected = [1 / alphas[model.leaving(group)[0]] for group in GROUPS]
    assert_allclose(
        case.run(ns.input_relevance, methods.ARD(n_updates=3)).scores, expected, rtol=1e-4
    )


def test_ard_switches_off_the_inputs_that_a_hidden_layer_does_not_need():
    X, y = ns.datasets.friedman(300, random_state=0)
    X = X[:, [0, 1, 2, 3, 5, 6]]
    model = ns.MLPRegressor((6, 3), "tanh", random_state=0).fit(X, y)
    scores = ns.input_relevance(model, X, y, method="ard").scores
    assert scores[:4].min() > 30 * scores[4:].max()
    assert ns.backward_elimination(model, X, y, method="ard").performance(4) > 0.96


def test_undamped_obs_stays_exact_with_a_hessian_of_many_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    y = X @ rng.normal(size=(40, 33)) + rng.normal(size=(100, 33))

    def fit(columns):
        design = np.column_stack([columns, np.ones(100)])
        solution = np.linalg.lstsq(design, y, rcond=None)[0]
        return solution, np.mean((design @ solution - y) ** 2 / y.var(0))

    solution, error = fit(X)
    network = ns.Network([solution[:-1]], [solution[-1]])
    found = ns.input_relevance(network, X, y, method=ns.methods.OBS(damping=0))
    assert_allclose(found.scores, [fit(np.delete(X, i, 1))[1] - error for i in range(40)], 1e-7)
    path = ns.backward_elimination(
        network, X, y, method=ns.methods.OBS(damping=0), keep=list(range(1, 40))
    )
    assert_allclose(path.network(39).weights[0], fit(X[:, 1:])[0][:-1], atol=1e-8)
