"""The columns as rows of numbers, for the targets that take nothing else.

A gap is NaN, a numeric category is itself, and text is its position among the categories.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.cells import plain_interval
from .._data.columns import CategoricalColumn, Column, NumericColumn
from .._data.encoding import Encoding


def has_text(column: Column) -> TypeGuard[CategoricalColumn]:
    """A column that knows no category but the gap counts, as it may hold anything."""
    if not isinstance(column, CategoricalColumn):
        return False
    return column.categories == (None,) or any(isinstance(x, str) for x in column.categories)


def is_plain(encoding: Encoding) -> bool:
    """Whether the encoding does nothing but clip, shift and scale."""
    return not encoding.curved and all(
        isinstance(column, NumericColumn) and column.fill is None and not column.flags_gaps
        for column in encoding.columns
    )


def clips(encoding: Encoding) -> bool:
    return any(isinstance(column, NumericColumn) and column.bounds for column in encoding.columns)


def gap_codes_of(columns: Sequence[Column]) -> Floats:
    """(codes, columns): the numbers that stand for a gap in each column, filled up with NaN."""
    codes = [column.gap_codes if isinstance(column, NumericColumn) else () for column in columns]
    return np.array([*zip_longest(*codes, fillvalue=math.nan)])


class Ramps(NamedTuple):
    """The curves' segments. A clipped x is bent by adding ``gains·clip((x - starts) / runs, 0, 1)``
    for each segment that it owns."""

    owners: NDArray[np.int64]
    starts: Floats
    runs: Floats
    gains: Floats

    @classmethod
    def of(cls, columns: Mapping[int, NumericColumn]) -> "Ramps":
        """``columns`` holds at least one with a curve, by the owner's number."""
        curved = {owner: column.corners for owner, column in columns.items() if column.curve}
        parts = [
            (np.full(len(x) - 1, owner, np.int64), x[:-1], np.diff(x), np.diff(y - x))
            for owner, (x, y) in curved.items()
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def code_of(column: CategoricalColumn, values: NDArray[Any]) -> list[float]:
    """-1 for an unseen value."""
    codes = [math.nan if x is None else code for code, x in enumerate(column.categories)]
    numbers: list[float] = np.array([*codes, -1.0])[column.codes(values)].tolist()
    return numbers


def texts_of(column: CategoricalColumn) -> list[str | None]:
    """The categories, for a target in which a column is all text."""
    texts = [None if x is None else str(x) for x in column.categories]
    if len(set(texts)) < len(texts):
        raise ValueError(
            f"cannot export column {column.name!r}: it has a number and a text that are spelled "
            "alike; convert the column to text and refit"
        )
    return texts


def spellings_of(column: CategoricalColumn) -> dict[Any, int]:
    """The position of the category for each cell that a target can look up: text or None if the
    column ``has_text``, and otherwise a number or None."""
    if not has_text(column):
        return {x: code for x, code in column.spellings.items() if not isinstance(x, str)}
    codes = {text: code for code, text in enumerate(texts_of(column))}
    for cell, code in column.spellings.items():
        codes.setdefault(None if cell is None else str(cell), code)
    for text, code in list(codes.items()):
        # pandas turns the whole ends of intervals into floats when the column has a gap.
        plain = plain_interval(text or "")
        if plain_interval(wide := re.sub(r"(?<=\d)(?=[,)\]])", ".0", plain)) == plain != wide:
            codes.setdefault(plain, code)
            codes.setdefault(wide, code)
    return codes


class FeatureMap(NamedTuple):
    """For each feature, how it follows from the value x of column ``source``.

    If it ``is_number``: ``(clip(x, low, high) - offset) / scale``, with ``fill`` for a gap.
    Otherwise it is 1 if x equals ``key`` or is a gap that it marks, and 0 if not; but ``unseen``
    if it ``is_category`` and no feature of the column is 1. NaN stands for no fill, no key, or a
    refusal, and an infinite bound for none.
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
    low: Floats
    high: Floats

    @classmethod
    def of(cls, encoding: Encoding) -> "FeatureMap":
        nan, rows = math.nan, list[tuple[Any, ...]]()
        free = -math.inf, math.inf
        for source, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn):
                number = column.offset, column.scale, nan if column.fill is None else column.fill
                rows.append((source, True, *number, False, nan, False, 0, *(column.bounds or free)))
                rows += [(source, False, 0, 1, 0, False, nan, True, 0, *free)] * column.flags_gaps
            elif isinstance(column, CategoricalColumn):
                unseen, text = column.unseen or (nan,) * column.width, has_text(column)
                for code, x in enumerate(column.categories):
                    key = nan if x is None else code if text else x
                    is_gap = code == column.spellings.get(None)
                    rows.append((source, False, 0, 1, 0, True, key, is_gap, unseen[code], *free))
        types = (np.int64, bool, float, float, float, bool, float, bool, float, float, float)
        fields: Any = (np.array([row[i] for row in rows], kind) for i, kind in enumerate(types))
        return cls(*fields)

    def check_keys(self, encoding: Encoding, dtype: type[np.floating[Any]]) -> None:
        """Refuse numeric categories that the target's numbers cannot tell apart."""
        with np.errstate(over="ignore"):
            refuse_merged_keys(encoding, self.key.astype(dtype), dtype.__name__)


def refuse_merged_keys(encoding: Encoding, rounded: NDArray[Any], type_name: str) -> None:
    """``rounded`` holds each feature's key as the named type does."""
    for column, start in zip(encoding.columns, encoding.starts, strict=False):
        keys = rounded[start : start + column.width]
        if len(np.unique(keys, equal_nan=False)) < len(keys):
            raise ValueError(
                f"cannot export column {column.name!r}: {type_name} cannot tell its "
                "categories apart; convert them to text and refit"
            )
