"""Rows that sum up others. A label is no proof, since a row of data may be called Max."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._base.types import Floats
from ..dialect import Dialect
from .arrow import Mask, matches
from .grid import Grid
from .numbers import read_numbers

_TOTAL = r"(sub-?)?totals?|summe|gesamt|(gesamt)?ergebnis"
_SUBTOTAL = rf"(?i)^\s*({_TOTAL})\b|\s({_TOTAL}|sum|average|mean):?\s*$"
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "sum": np.sum,
    "mean|average|avg": np.mean,
    "median": np.median,
    "min(imum)?": np.min,
    "max(imum)?": np.max,
    "count": len,
    "std? ?(dev)?": partial(np.std, ddof=1),
}


def subtotals(grid: Grid, numeric: list[int], dialect: Dialect) -> Mask:
    """Rows such as "Leeds Total", if most of their numbers are the sums or the means of the other
    rows since the last of them, or of all above."""
    found = np.zeros(len(grid), bool)
    for j, cells in enumerate(grid.columns if numeric else []):
        if (j and j in numeric) or not (labelled := matches(cells, _SUBTOTAL)).any():
            continue
        values, rows = _numbers(grid, numeric, dialect), np.flatnonzero(labelled)
        own, is_data = values[rows], ~np.isnan(values) & ~labelled[:, None]
        running = np.cumsum([np.where(is_data, values, 0), is_data], axis=1)[:, rows]
        agrees = np.zeros(own.shape, bool)
        for sums, counts in (running, np.diff(running, axis=1, prepend=0)):
            for expected in (sums, sums / np.maximum(counts, 1)):
                agrees |= _is_rounded(own, expected, values[~labelled])
        # A number that repeats the one above, such as a year, says nothing either way.
        votes = agrees[~np.isnan(own) & (own != values[rows - 1])]
        found |= labelled & (votes.sum() > len(votes) / 2)
    return found


def is_summary(label: str, grid: Grid, end: int, numeric: list[int], dialect: Dialect) -> bool:
    """Whether the grid's last row, with this label, sums up the rows before ``end``."""
    if re.fullmatch(rf"(grand )?({_TOTAL}):?", label, re.IGNORECASE):
        return True
    for words, statistic in _STATISTICS.items():
        if re.fullmatch(rf"({words}):?", label, re.IGNORECASE) and numeric and end > 2:
            values = _numbers(grid, numeric, dialect)
            columns = [column[~np.isnan(column)] for column in values[:end].T]
            expected = np.array([statistic(c) if len(c) > 1 else np.nan for c in columns])
            agrees = _is_rounded(values[-1], expected, values[:end])
            return bool(agrees.sum() > np.isfinite(values[-1]).sum() / 2)
    return False


def is_statistic(label: str) -> bool:
    words = "|".join([f"(grand )?({_TOTAL})", *_STATISTICS])
    return bool(re.fullmatch(rf"({words}):?", label, re.IGNORECASE))


def _numbers(grid: Grid, numeric: list[int], dialect: Dialect) -> Floats:
    return np.column_stack([read_numbers(grid.columns[j], dialect).values for j in numeric])


def _is_rounded(written: Floats, exact: Floats, rows: Floats) -> Mask:
    """To within a thousandth of the number, or of its column's range."""
    spread = np.fmax.reduce(rows, initial=np.nan) - np.fmin.reduce(rows, initial=np.nan)
    close: Mask = np.abs(written - exact) <= 1e-3 * np.fmax(np.abs(exact), spread)
    return close
