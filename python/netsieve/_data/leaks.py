"""Columns that give the target away."""

import numpy as np

from .. import _core
from .._base.types import Floats, Indices, Runtime

_MOST_PARTS = 4
_EXACT = 1e-4  # the share of the target's variance that rounding may leave
# With fewer rows than this for each part, or outside the largest class, a match can be chance.
_FEWEST_ROWS = 10
_PROBES = 41


def same_order(numbers: Floats, target: Floats) -> list[int]:
    """The columns that are the target in other units, or on another scale."""
    if len(target) < 2 * _FEWEST_ROWS:
        return []
    # Ranking is dear, and a few rows in the target's order rule out most columns.
    probes = np.argsort(target)[np.linspace(0, len(target) - 1, _PROBES).astype(int)]
    steps = np.diff(numbers[probes], axis=0)
    is_monotone = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) <= _PROBES // 10
    wanted, found = _centered_ranks(target), []
    for column in np.flatnonzero(is_monotone).tolist():
        ranks = _centered_ranks(numbers[:, column])
        if min(np.var(ranks - wanted), np.var(ranks + wanted)) < 2 * _EXACT * wanted.var():
            found.append(column)
    return found


def parts_of_sum(numbers: Floats, target: Floats) -> list[int]:
    """The fewest columns of which the target is a weighted sum, if a few will do."""
    varying = np.flatnonzero(np.ptp(numbers, axis=0) > 0)
    if not len(varying) or len(target) < _FEWEST_ROWS * _MOST_PARTS:
        return []
    design = numbers.take(varying, axis=1), np.ascontiguousarray(target[:, None]), None
    # A few huge rows could hold nearly all the variance, and any column that marks them would pass.
    variance = target.clip(*np.quantile(target, [0.01, 0.99], method="nearest")).var()
    # Floating selection on the squared error, with no ridge and an intercept.
    request = min(_MOST_PARTS, len(varying)), False, "sffs", (0, 0), "sse", 0.0, True
    for subset, error, *_ in _core.select_columns(design, None, request, Runtime(1))[0]:
        if error < _EXACT * len(target) * variance:
            return sorted(varying[subset].tolist())
    return []


def separating_numbers(numbers: Floats, classes: Indices) -> list[int]:
    """The columns from which the class can be read off by thresholds."""
    if not _has_minority(classes):
        return []
    order = np.argsort(numbers.T, axis=1)
    changes = np.diff(classes[order], axis=1) != 0
    ties = np.diff(np.take_along_axis(numbers.T, order, axis=1), axis=1) == 0
    is_clean = (changes.sum(axis=1) < len(np.unique(classes))) & ~(changes & ties).any(axis=1)
    return [int(column) for column in np.flatnonzero(is_clean)]


def separating_codes(codes: Indices, classes: Indices) -> bool:
    """Whether each category, of which there are few, holds one class."""
    categories = len(np.unique(codes))
    pairs = len(np.unique(codes * (classes.max() + 1) + classes))
    return _has_minority(classes) and pairs == categories and categories < len(classes) / 5


def _has_minority(classes: Indices) -> bool:
    return bool(len(classes) - np.bincount(classes).max() >= _FEWEST_ROWS)


def _centered_ranks(values: Floats) -> Floats:
    """Equal values share their mean rank."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (counts.cumsum() - counts / 2)[positions] - len(values) / 2
    return ranks
