"""Slow, plainly right NumPy versions of what the core does fast."""

from itertools import pairwise

import numpy as np

TRANSFER = {
    "identity": lambda h: h,
    "tanh": np.tanh,
    "relu": lambda h: np.maximum(h, 0),
    "logistic": lambda h: 0.5 + 0.5 * np.tanh(h / 2),
}

# The checks of scikit-learn that take a weight of 2 for a repeated row.
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def activities(weights, biases, activation, X):
    """Each layer's incoming activity."""
    found = []
    for W, b in zip(weights, biases, strict=True):
        found.append(X @ W + b)
        X = TRANSFER[activation](found[-1])
    return found


def least_squares(A, targets, sample_weight=None):
    """Weights and bias. Columns are standardised first, so that their scales cannot matter."""
    root = np.sqrt(np.ones(len(A)) if sample_weight is None else sample_weight)[:, None]
    mean, scale = A.mean(0), np.where(np.ptp(A, axis=0) > 0, A.std(0), np.inf)
    design = np.column_stack([(A - mean) / scale, np.ones(len(A))])
    solution = np.linalg.lstsq(design * root, targets * root, rcond=1e-11)[0]
    W = solution[:-1] / scale[:, None]
    return W, solution[-1] - mean @ W


def evidence_ridge(A, targets, prior, sample_weight=None):
    """Weights and bias, pulled towards ``prior`` by the ridge that the manual describes."""
    w = np.ones(len(A)) if sample_weight is None else sample_weight
    w = w / w.sum()
    root, freedom = np.sqrt(w)[:, None], 1 / (w @ w) - 1
    left = targets - A @ prior
    design, left = (A - w @ A) * root, (left - w @ left) * root
    U, singular, Vt = np.linalg.svd(design, full_matrices=False)

    def change(ridge):
        return Vt.T * (singular / (singular**2 + ridge)) @ U.T @ left

    def cost(ridge):
        errors = ((left - design @ change(ridge)) ** 2).sum(0) + ridge * (change(ridge) ** 2).sum(0)
        return freedom * np.log(errors + 1e-300).mean() + np.log1p(singular**2 / ridge).sum()

    greatest = 10 * singular @ singular / min(freedom, A.shape[1])
    grid = np.linspace(np.log(1e-6 * np.mean(w @ A**2)), np.log(greatest), 6)
    costs = [cost(ridge) for ridge in np.exp(grid)]
    best = np.argmin(costs)
    logarithm = grid[best]
    if 0 < best < 5:
        a, b, _ = np.polyfit(grid[best - 1 : best + 2], costs[best - 1 : best + 2], 2)
        logarithm = -b / (2 * a)
    W = prior + change(np.exp(logarithm))
    return W, w @ (targets - A @ W)


def partial_retraining(weights, biases, activation, X, y, columns, sample_weight=None):
    """A function of X that gives the outputs of the network refitted to these columns.
    Without y, the output layer is fitted to the original logits."""
    goals = activities(weights, biases, activation, X)
    if y is not None:
        goals[-1] = y.reshape(len(y), -1)
    incoming, layers = X[:, columns], []
    for goal in goals:
        W, b = least_squares(incoming, goal, sample_weight)
        layers.append((W, b))
        incoming = TRANSFER[activation](incoming @ W + b)
    return lambda rows: activities(*zip(*layers, strict=True), activation, rows[:, columns])[-1]


def random_layers(sizes, rng, scale=1.0):
    shapes = list(pairwise(sizes))
    weights = [rng.normal(size=shape) * scale / np.sqrt(shape[0]) for shape in shapes]
    return weights, [rng.normal(size=units) * 0.3 for _, units in shapes]
