"""Slow, plainly right NumPy versions of what the core does fast."""

from itertools import pairwise

import numpy as np

TRANSFER = {
    "identity": lambda h: h,
    "tanh": np.tanh,
    "relu": lambda h: np.maximum(h, 0),
    "logistic": lambda h: 0.5 + 0.5 * np.tanh(h / 2),
}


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
