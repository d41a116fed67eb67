"""Errors row by row, for comparisons whose rows need not be independent."""

import math

import numpy as np

from .._base.types import Data, Floats, Indices
from .._data.columns import standardization
from .splits import clusters_of
from .times import memory_factor

# As in scikit-learn's log-loss: a tree can give a class no probability at all.
_LEAST_PROBABILITY = float(np.finfo(float).eps)
# Twice the log-likelihood ratio: the 95% point of chi-squared with one degree of freedom.
_CLEAR_GAIN = 3.84


def row_errors(outputs: Floats, targets: Floats, link: str, loss: str) -> Floats:
    """Each row's squared or absolute error for each output, or one column of log-losses."""
    if link == "identity":
        return np.abs(outputs - targets) if loss == "absolute_error" else (outputs - targets) ** 2
    if link != "softmax":
        outputs, targets = np.hstack([1 - outputs, outputs]), np.hstack([1 - targets, targets])
    logarithms = np.log(outputs.clip(_LEAST_PROBABILITY))
    errors: Floats = -(targets * logarithms).sum(axis=1, keepdims=True)
    return errors


def constant_errors(data: Data, loss: str) -> Floats:
    """``row_errors`` of the best constant: the mean, or for absolute error the median."""
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    constant = standardization(data.targets, weights)[0]
    if loss == "absolute_error":
        order = np.argsort(data.targets, axis=0)
        middle = (weights[order].cumsum(axis=0) >= weights.sum() / 2).argmax(axis=0)
        outputs = np.arange(len(middle))
        constant = data.targets[order[middle, outputs], outputs]
    return row_errors(constant[None], data.targets, data.link, loss)


def relative_to(totals: Floats, weights: Floats | None) -> Floats:
    """The factor for each column of errors that makes their sum E / E_total, averaged over the
    outputs that vary. ``totals`` are the best constant's errors."""
    means = np.average(totals, axis=0, weights=weights)
    varies = means > _LEAST_PROBABILITY**1.5
    return np.asarray(varies / np.where(varies, means * varies.sum(), 1.0))


def mean_and_variance(
    values: Floats, weights: Floats | None, clusters: Indices
) -> tuple[float, float]:
    """The weighted mean, and its variance if clusters are drawn independently. ``clusters``
    counts from 0 without gaps."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float((shares * values).sum())
    sums = np.bincount(clusters, shares * (values - mean))
    return mean, float((sums**2).sum()) * len(sums) / max(len(sums) - 1, 1)


def gain_over_the_mean(outputs: Floats, data: Data, loss: str) -> float:
    """Twice the log-likelihood ratio between the outputs and the best constant, divided by the
    design effect of the clusters. Unlike a t statistic, it survives a heavy-tailed target."""
    totals = constant_errors(data, loss)
    errors = row_errors(outputs, data.targets, data.link, loss)
    gains = ((totals - errors) * relative_to(totals, data.weights)).sum(axis=1)
    performance, variance = mean_and_variance(gains, data.weights, clusters_of(data))
    independent = mean_and_variance(gains, data.weights, np.arange(len(gains)))[1]
    rows = len(gains) * (independent / variance if variance > independent else 1.0)
    if data.link != "identity":
        return 2 * rows * performance * float(np.average(totals[:, 0], weights=data.weights))
    per_row = -math.log(max(1 - performance, _LEAST_PROBABILITY))
    return rows * per_row * (2 if loss == "absolute_error" else 1)


def beats_the_mean(outputs: Floats, data: Data, loss: str, *, in_time: bool = False) -> bool:
    """Whether predictions for unseen rows are better than a constant by more than chance.
    ``in_time`` says that the clusters are stretches, numbered in their order."""
    errors = data.targets - outputs
    memory = memory_factor(outputs, errors, clusters_of(data)) if in_time else 1.0
    return gain_over_the_mean(outputs, data, loss) > _CLEAR_GAIN * memory
