"""The columns as rows of numbers, for the targets that take nothing else.

A gap is NaN, a numeric category is itself, and text is its position among the categories.
"""

import math
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.columns import CategoricalColumn, Column, NumericColumn
from .._data.encoding import Encoding


def has_text(column: Column) -> TypeGuard[CategoricalColumn]:
    """A column that knows no category but the gap counts, as it may hold anything."""
    if not isinstance(column, CategoricalColumn):
        return False
    return column.categories == (None,) or any(isinstance(x, str) for x in column.categories)


def is_plain(encoding: Encoding) -> bool:
    """Whether the encoding does nothing but shift and scale."""
    return all(
        isinstance(column, NumericColumn) and column.fill is None and not column.flags_gaps
        for column in encoding.columns
    )


def code_of(column: CategoricalColumn, values: NDArray[Any]) -> list[float]:
    lookup = {x: float(code) for code, x in enumerate(column.categories)} | {None: math.nan}
    return [lookup.get(x, -1.0) if x == x else math.nan for x in values.tolist()]


def texts_of(column: CategoricalColumn) -> list[str | None]:
    """The categories, for a target in which a column is all text."""
    texts = [None if x is None else str(x) for x in column.categories]
    if len(set(texts)) < len(texts):
        raise ValueError(
            f"cannot export column {column.name!r}: it has a number and a text that are spelled "
            "alike; convert the column to text and refit"
        )
    return texts


class FeatureMap(NamedTuple):
    """For each feature, how it follows from the value x of column ``source``.

    If it ``is_number``: ``(x - offset) / scale``, with ``fill`` for a gap. Otherwise it is 1 if x
    equals ``key`` or is a gap that it marks, and 0 if not; but ``unseen`` if it ``is_category``
    and no feature of the column is 1. NaN stands for no fill, no key, or a refusal.
    """

    source: NDArray[np.int64]
    is_number: NDArray[np.bool_]
    offset: Floats
    scale: Floats
    fill: Floats
    is_category: NDArray[np.bool_]
    key: Floats
    marks_gap: NDArray[np.bool_]
    unseen: Floats

    @classmethod
    def of(cls, encoding: Encoding) -> "FeatureMap":
        nan, rows = math.nan, list[tuple[Any, ...]]()
        for source, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn):
                number = column.offset, column.scale, nan if column.fill is None else column.fill
                rows.append((source, True, *number, False, nan, False, 0))
                rows += [(source, False, 0, 1, 0, False, nan, True, 0)] * column.flags_gaps
            elif isinstance(column, CategoricalColumn):
                unseen, text = column.unseen or (nan,) * column.width, has_text(column)
                for code, x in enumerate(column.categories):
                    key = nan if x is None else code if text else x
                    rows.append((source, False, 0, 1, 0, True, key, x is None, unseen[code]))
        types = (np.int64, bool, float, float, float, bool, float, bool, float)
        fields: Any = (np.array([row[i] for row in rows], kind) for i, kind in enumerate(types))
        return cls(*fields)

    def check_keys(self, encoding: Encoding, dtype: type[np.floating[Any]]) -> None:
        """Refuse numeric categories that the target's numbers cannot tell apart."""
        for column, start in zip(encoding.columns, encoding.starts, strict=False):
            with np.errstate(over="ignore"):
                keys = self.key[start : start + column.width].astype(dtype)
            if len(np.unique(keys, equal_nan=False)) < len(keys):
                raise ValueError(
                    f"cannot export column {column.name!r}: {dtype.__name__} cannot tell its "
                    "categories apart; convert them to text and refit"
                )
