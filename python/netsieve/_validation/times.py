"""Rows in time, whose neighbours resemble them."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.products import product
from .._base.types import Data, Floats, Indices
from .._data.categories import count_cells
from .._data.cells import is_gap
from .._data.kinds import holds_dates, identifier_kind
from .._data.series import DatesError
from .._data.table import Table

STRETCHES = 10
_NAME = re.compile(r"(?<![a-z])(time|timestamp|datetime|date|day)(?![a-z])|^t$", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"\d{4}\D\d\d")
# The least correlation with the row before that counts, with a time and in the rows' bare order.
_TIMED, _UNTIMED = 0.05, 0.25


def is_time_name(name: str) -> bool:
    return bool(_NAME.search(name))


def ranks_of(times: Any) -> Indices:
    """Equal times share a rank. A row without one goes with the row before it."""
    # pandas would make an object of each period and of each time with a zone. Any unit ranks alike.
    ticks = getattr(getattr(times, "array", times), "asi8", None)
    values = np.asarray(times if ticks is None else ticks.view("M8[ns]")).ravel()
    is_known = (
        np.array([not is_gap(v) for v in values]) if values.dtype == object else values == values
    )
    ranks = np.zeros(len(values), np.intp)
    ranks[is_known] = np.unique(values[is_known], return_inverse=True)[1]
    return np.asarray(ranks[np.maximum.accumulate(is_known * np.arange(len(values)))])


def index_times(table: Table) -> Indices | None:
    """The ranks of a pandas index of dates, periods or elapsed times, or of such a level."""
    for values in table.index_levels:
        if hasattr(values, "freqstr"):
            return ranks_of(values)
    return None


def column_times(table: Table, position: int) -> Indices | None:
    """The ranks of a column of dates, or of one that is named as a time and only rises."""
    try:
        values = table.values(position)
    except DatesError:
        return ranks_of(table.series(position))
    except TypeError:  # a column that is no input may hold anything
        return None
    if values.dtype == object:
        if not holds_dates(counts := count_cells(values)):
            return None
        # Other spellings do not sort as text, but such a file is nearly always in order.
        sorts = all(_YEAR_FIRST.match(str(cell)) for cell in counts if cell is not None)
        return ranks_of(values) if sorts else np.arange(len(values))
    name, numbers = table.labels[position], values.astype(np.float64)
    if is_time_name(name) and (
        not (np.diff(numbers) < 0).any() or identifier_kind(name, numbers) == "dates"
    ):
        return ranks_of(numbers)
    return None


def follows_time(data: Data, times: Indices) -> bool:
    """Whether the target resembles that of the row before in time. Rows of one time are taken in
    a random order, since they may be sorted by anything."""
    if len(np.unique(times)) < STRETCHES:
        return False
    order = np.lexsort((np.random.default_rng(0).random(len(times)), times))
    return bool(_persists(data.targets[order], _TIMED).any())


def follows_rows(targets: Floats, points: Floats) -> bool:
    """Whether rows with no time are a series all the same: the target resembles the row before,
    and some input wanders. Rows that are sorted, or that scan a grid, are none."""
    if len(targets) < 3 * STRETCHES or not _persists(targets, _UNTIMED).any():
        return False
    changes = np.count_nonzero(np.diff(targets, axis=0).any(axis=1))
    if _is_monotonic(targets[:, 0]) or changes < targets.shape[1] + 1:
        return False
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, len(points)), 4))[0]
    rest = points - product(trend, product(trend.T, points))
    wanders = _persists(rest, _UNTIMED) & (rest.var(axis=0) > 1e-6)
    return any(not (_is_monotonic(c) or _is_periodic(c)) for c in points.T[wanders])


def outlasts_a_stretch(targets: Floats) -> bool:
    """Whether rows half a stretch apart still resemble each other. A stretch's neighbours on both
    sides then give its targets away, and only later rows can judge."""
    return bool(_persists(targets, _UNTIMED, max(len(targets) // (2 * STRETCHES), 1)).any())


def stretches(times: Indices, count: int = STRETCHES) -> Indices:
    """Each row's stretch, in the order of time. They hold about equally many rows."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def stretches_with_each_class(data: Data, times: Indices) -> Indices:
    """Shorter ones if need be, so that each class is in three: one to stop on, and two to fit."""
    flags, count = list(data.targets.T > 0) if data.link != "identity" else [], STRETCHES
    while count < len(times) / STRETCHES and any(
        len(np.unique(stretches(times, count)[own])) < min(3, own.sum()) for own in flags
    ):
        count *= 2
    return stretches(times, count)


def memory_factor(first: Floats, second: Floats, stretches: Indices) -> float:
    """How much the variance of Σ first·second exceeds what independent stretches would give, when
    both outlast a stretch, as random walks do. By Bartlett's formula it is (1 + a·b) / (1 − a·b),
    for correlations a and b between neighbouring stretches' means. Columns are (rows, any)."""
    _, own, sizes = np.unique(stretches, return_inverse=True, return_counts=True)
    product, count = 1.0, len(sizes)
    for columns in (first, second):
        means = np.array([np.bincount(own, column) / sizes for column in columns.T])
        means -= means.mean(axis=1, keepdims=True)
        found = np.vdot(means[:, 1:], means[:, :-1]) / (np.vdot(means, means) or 1.0)
        product *= np.clip(found + (1 + 3 * found) / count, 0, 1)  # Kendall's bias
    return float(min((1 + product) / max(1 - product, 1e-9), max(count / 2, 1)))


def _persists(columns: Floats, least: float, lag: int = 1) -> NDArray[np.bool_]:
    """Whether each column's correlation with an earlier row is beyond both chance and ``least``."""
    centred = columns - columns.mean(axis=0)
    products = np.einsum("ij,ij->j", centred[lag:], centred[:-lag])
    bound = max(least, min(4 / math.sqrt(len(columns)), 0.6))
    return np.asarray(products > bound * np.einsum("ij,ij->j", centred, centred))


def _is_monotonic(column: Floats) -> bool:
    steps = np.diff(column)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_periodic(column: Floats) -> bool:
    returns = np.flatnonzero((column[1:] == column[0]) & (column[:-1] != column[0])) + 1
    return bool(len(returns) and (column[returns[0] :] == column[: -returns[0]]).all())
