"""Simulated problems, from which any number of new rows can be drawn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import make_friedman1

import netsieve as ns

Problem = Callable[[int, int], tuple[Any, Any]]


def friedman(rows: int, seed: int) -> tuple[Any, Any]:
    return make_friedman1(rows, 10, noise=1.0, random_state=seed)


def arm(rows: int, seed: int) -> tuple[Any, Any]:
    return ns.datasets.robot_arm(rows, n_links=5, noise=0.1, random_state=seed)


def fading(rows: int, seed: int) -> tuple[Any, Any]:
    """Correlated inputs of which each matters less than the one before, in much noise."""
    rng, lags = np.random.default_rng(seed), np.arange(15)
    X = rng.multivariate_normal(np.zeros(15), 0.6 ** np.abs(lags - lags[:, None]), rows)
    return X, (X + 0.5 * np.abs(X)) @ (-0.7) ** lags + rng.normal(0, 0.7, rows)


def skewed(rows: int, seed: int) -> tuple[Any, Any]:
    """Long-tailed inputs, a product and a step, and noise that grows with an input."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 0.6, (rows, 12))
    y = np.log(X[:, 0]) * X[:, 1] + np.sqrt(X[:, 2]) + (X[:, 3] > 1) + 0.2 * X[:, 4]
    return X, y + 0.25 * X[:, 5] * rng.standard_t(6, rows)


def as_classes(problem: Problem, shares: list[float]) -> Problem:
    """The target, cut at these of its quantiles."""
    edges = np.quantile(problem(20_000, 0)[1], shares)

    def draw(rows: int, seed: int) -> tuple[Any, Any]:
        X, y = problem(rows, seed)
        return X, np.digitize(y, edges)

    return draw


PROBLEMS: dict[tuple[str, str], Problem] = {
    ("regression", "friedman"): friedman,
    ("regression", "arm"): arm,
    ("regression", "fading"): fading,
    ("regression", "skewed"): skewed,
    ("classification", "friedman"): as_classes(friedman, [1 / 3, 2 / 3]),
    ("classification", "arm"): as_classes(arm, [0.5]),
    ("classification", "fading"): as_classes(fading, [0.5]),
    ("classification", "skewed"): as_classes(skewed, [0.85]),
}
