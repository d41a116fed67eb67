"""The range of each numeric column, learned so that a few wild cells do not stretch it."""

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .evidence import target_differs

# A wild cell is at least this many times as far from the median as any ordinary one.
_LEAP = 4.0
_FEWEST_VALUES = 20
# New rows may pass an end by this share of its distance from the median.
_MARGIN = 0.1
# In a normal tail, the extreme is seldom this many times as far out as the tenth value.
_HEAVY_GROWTH, _TAIL_RANK = 1.6, 10


def few(rows: int) -> int:
    """How many of so many rows are a few."""
    return max(3, rows // 50)


def learn_ranges(values: Floats, targets: Floats | None) -> tuple[Floats, Floats]:
    """The lower and upper bounds for the columns of ``values``, which has no gaps.

    They are the extremes of the ordinary cells and a margin, which is wider for a heavy tail. A
    natural limit gets none: an extreme that many rows share, such as 0 for a count, or either value
    of a flag. Far cells are ordinary if the ``targets`` of their rows stand out too.
    """
    ordered = np.sort(values.T, axis=1)
    medians, rank = _medians(ordered), min(_TAIL_RANK, few(len(values)), len(values)) - 1
    ends, tails = ordered[:, [0, -1]], ordered[:, [rank, -1 - rank]]
    shared = (ordered[:, None, :] == ends[:, :, None]).sum(axis=2)
    is_limit = (shared > few(len(values))) | (shared.sum(axis=1, keepdims=True) >= len(values))
    for column, far in _far_cells(values, ordered):
        if not target_differs(targets, far):
            usual = np.sort(values[~far, column])
            is_limit[column] &= usual[[0, -1]] == ends[column]
            ends[column], tails[column] = usual[[0, -1]], usual[[rank, -1 - rank]]
    reach, inner = ends - medians[:, None], np.abs(tails - medians[:, None])
    # Ten times as many rows would stretch a heavy tail as much again as its last ten rows did.
    growth = np.abs(reach) / np.maximum(inner, np.abs(reach) / _LEAP).clip(np.finfo(float).tiny)
    ends += ~is_limit * reach * np.where(growth > _HEAVY_GROWTH, growth - 1, _MARGIN)
    return ends[:, 0], ends[:, 1]


def far_cells(values: Floats) -> list[tuple[int, NDArray[np.bool_]]]:
    """Each column that has cells far from all the rest, with those rows."""
    return _far_cells(values, np.sort(values.T, axis=1))


def _far_cells(values: Floats, ordered: Floats) -> list[tuple[int, NDArray[np.bool_]]]:
    medians, tenth = _medians(ordered), len(values) // 10
    # No leap can start among the nearest four fifths, which clears most columns at once.
    inner = np.minimum(medians - ordered[:, tenth], ordered[:, -1 - tenth] - medians)
    outer = np.maximum(medians - ordered[:, 0], ordered[:, -1] - medians)
    found = []
    for column in np.flatnonzero(outer > _LEAP * inner).tolist():
        distances = np.abs(values[:, column] - medians[column])
        if (far := distances > _reach(distances)).any():
            found.append((column, far))
    return found


def _medians(ordered: Floats) -> Floats:
    return ordered[:, ordered.shape[1] // 2]


def _reach(distances: Floats) -> float:
    """The largest ordinary distance from the median: the one before the first leap.

    A heavy tail leaps by nature, so a leap must also exceed the factor by which the tail has grown
    from its upper quartile. What lies beyond must be a few cells, or a few codes such as -999, and
    not a population of its own. Cells at the median do not count, so a column that is mostly zero
    is judged by its other values.
    """
    ordered = np.sort(distances[distances > 0])
    count = len(ordered)
    if count < _FEWEST_VALUES:
        return np.inf
    quartile, tail = ordered[3 * count // 4 - 1], ordered[count - count // 5 - 1 :]
    with np.errstate(over="ignore"):
        leaps = tail[1:] > tail[:-1] * np.maximum(_LEAP, tail[:-1] / quartile)
    for at in np.flatnonzero(leaps):
        beyond = tail[at + 1 :]
        if len(beyond) <= few(len(distances)) or len(np.unique(beyond)) <= few(0):
            return float(tail[at])
    return np.inf
