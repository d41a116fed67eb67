"""How our columns read their cells, beyond what the arithmetic of an export or a pipeline shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.columns import CategoricalColumn, Column, NumericColumn


def reading_of(column: Column) -> dict[str, Any]:
    """Empty for a column that takes its cells as they are."""
    if isinstance(column, CategoricalColumn) and not column.exact:
        return {"exact": False, "aliases": {x: column.categories[at] for x, at in column.aliases}}
    reading: dict[str, Any] = {}
    if isinstance(column, NumericColumn) and (column.gap_codes or column.is_duration):
        reading |= {"gap_codes": column.gap_codes, "is_duration": column.is_duration}
    if isinstance(column, NumericColumn) and column.curve:
        reading["corners"] = column.corners.tolist()
    return reading


def read_so(column: Column, reading: dict[str, Any]) -> Column:
    if isinstance(column, CategoricalColumn) and "exact" in reading:
        known = column.categories
        aliases = tuple(
            (text, known.index(x)) for text, x in reading["aliases"].items() if x in known
        )
        return replace(column, exact=reading["exact"], aliases=aliases)
    if isinstance(column, NumericColumn) and "corners" in reading:
        x, y = np.array(reading["corners"])[:, np.argsort(reading["corners"][0])]
        low, high = column.bounds or (-np.inf, np.inf)
        # The bounds may have been rounded, or narrowed by an earlier step.
        slack = 1e-6 * max(abs(x[0]), abs(x[-1]))
        low, high = (x[0] if low < x[0] + slack else low), (x[-1] if high > x[-1] - slack else high)
        knots = np.r_[low, x[(low < x) & (x < high)], high]
        features = (np.interp(knots, x, y) - column.offset) / column.scale
        column = column.through(knots, np.asarray(features))
    if isinstance(column, NumericColumn) and "gap_codes" in reading:
        is_duration = reading.get("is_duration", False)
        return replace(column, gap_codes=tuple(reading["gap_codes"]), is_duration=is_duration)
    return column
