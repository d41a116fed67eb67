"""How our columns read their cells, beyond what the arithmetic of an export or a pipeline shows."""

from dataclasses import replace
from typing import Any

from .._data.columns import CategoricalColumn, Column, NumericColumn


def reading_of(column: Column) -> dict[str, Any]:
    """Empty for a column that takes its cells as they are."""
    if isinstance(column, CategoricalColumn) and not column.exact:
        return {"exact": False, "aliases": {x: column.categories[at] for x, at in column.aliases}}
    if isinstance(column, NumericColumn) and (column.gap_codes or column.is_duration):
        return {"gap_codes": column.gap_codes, "is_duration": column.is_duration}
    return {}


def read_so(column: Column, reading: dict[str, Any]) -> Column:
    if isinstance(column, CategoricalColumn) and "exact" in reading:
        known = column.categories
        aliases = tuple(
            (text, known.index(x)) for text, x in reading["aliases"].items() if x in known
        )
        return replace(column, exact=reading["exact"], aliases=aliases)
    if isinstance(column, NumericColumn) and "gap_codes" in reading:
        is_duration = reading.get("is_duration", False)
        return replace(column, gap_codes=tuple(reading["gap_codes"]), is_duration=is_duration)
    return column
