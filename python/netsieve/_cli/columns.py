"""What each column of a file is: numbers, categories, or nothing that a network should learn."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.types import Floats
from .._data.kinds import MOST_CATEGORIES
from .reading import Sheet
from .reading.layout import parse_place
from .reading.spelling import DATE, NUMBER_LIKE, NUMERIC_GAPS, TRUTHS, WITH_UNIT

_MOST_CODES = 20  # more different numbers than this are measurements
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|.*#|index|row([\W_]?(number|num|no))?|unnamed: \d+)|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(?<![a-z])(date|day|datum|timestamp)(?![a-z])", re.IGNORECASE)
_DATES = ((30_000, 55_000), (19_000_000, 21_000_000), (5e8, 3e9))  # Excel's, 20240131 and Unix's


class LeftOut(NamedTuple):
    reason: str
    remedy: str = ""


def read_input(sheet: Sheet, name: str, *, categorical: bool, kept: bool) -> Any:
    """A Series, or ``LeftOut``. The user has declared it ``categorical``, or wants it ``kept``."""
    if categorical:
        column = _categories(sheet, name)
    else:
        numbers = sheet.try_numbers(name)
        counts = Counter(sheet.texts(name).tolist() if numbers.odd.any() else [])
        if _share(counts, DATE) > 0.5:
            return LeftOut("dates or times", "to use them, add columns such as the month or hour")
        if numbers.odd.any() and not _is_numeric(counts):
            column = pd.Series(sheet.texts(name), dtype=object)
        else:
            values = sheet.accept(name, numbers, "; or name it in --ignore or --categorical")
            if not kept and (identifier := _as_identifier(name, values)):
                return identifier
            column = pd.Series(values)
    if column.isna().all():
        return LeftOut("no values")
    if column.nunique(dropna=False) == 1:
        return LeftOut("the same value in every row")
    if column.dtype != np.float64:
        sizes = column.value_counts()
        common = sizes[sizes > 1].head(MOST_CATEGORIES).sum()
        is_varied = len(sizes) > sizes.sum() / 2 or common < sizes.sum() / 2
        if not common or (is_varied and not (categorical or kept)):
            return LeftOut(
                "free text or ids", "--categorical uses the commonest values" * bool(common)
            )
    return column


def read_target(sheet: Sheet, name: str, task: str) -> Any:
    """A Series of numbers or labels, with gaps where a row has no target."""
    numbers = sheet.try_numbers(name)
    is_binary = np.isin(numbers.values[~np.isnan(numbers.values)], (0, 1)).all()
    if task != "classification" and not numbers.odd.any() and not is_binary:
        return pd.Series(sheet.accept(name, numbers))
    texts = sheet.texts(name)
    counts = Counter(texts.tolist())
    if _share(counts, DATE) > 0.5:
        raise ValueError(f"the target {name!r} holds dates or times; turn them into numbers")
    words = {text.lower() for text in counts if text is not None}
    if words <= TRUTHS.keys() and task != "regression":
        return pd.Series(numbers.values).map({0.0: False, 1.0: True})
    if task == "classification":
        return _categories(sheet, name).astype(object)
    if task == "regression" or not numbers.odd.any() or _is_numeric(counts):
        remedy = "; or pass --task classification" * (task == "auto" and len(words) <= _MOST_CODES)
        return pd.Series(sheet.accept(name, numbers, remedy))
    return pd.Series(texts, dtype=object)


def _categories(sheet: Sheet, name: str) -> Any:
    """Whole numbers stay numbers, as pandas would read them; 007 and 1.10 stay text."""
    numbers, texts = sheet.try_numbers(name), sheet.texts(name)
    words = set(texts.tolist()) - {None}
    if numbers.odd.any() or not all(
        re.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]0+)?", w) for w in words
    ):
        return pd.Series(texts, dtype="category")
    return pd.Series(numbers.values).astype("Int64").astype("category")


def _share(counts: Counter[str | None], pattern: re.Pattern[str]) -> float:
    """The share of the cells with a value that match."""
    present = {t: n for t, n in counts.items() if t is not None and t.lower() not in NUMERIC_GAPS}
    matching = sum(count for text, count in present.items() if pattern.fullmatch(text))
    return matching / max(sum(present.values()), 1)


def _is_numeric(counts: Counter[str | None]) -> bool:
    """Whether the column was meant to hold numbers, though some cells are not."""
    numbers = sum(1 for text in counts if text is not None and NUMBER_LIKE.fullmatch(text))
    if _share(counts, NUMBER_LIKE) >= 0.5 or numbers > max(2, 0.6 * len(counts)):
        return True
    return len(counts) > _MOST_CODES and _share(counts, WITH_UNIT) > 0.9


def _as_identifier(name: str, values: Floats) -> LeftOut | None:
    present = values[~np.isnan(values)]
    distinct = len(np.unique(present))
    if distinct < 3 or (present != np.round(present)).any():
        return None
    if _DATE_NAME.search(name) and any(a < present.min() <= present.max() < b for a, b in _DATES):
        return LeftOut("dates written as numbers", "--keep uses it")
    is_unique = distinct == len(values)
    # Rows with no target may have left holes in the count.
    counts_rows = is_unique and np.ptp(present) < 1.1 * distinct
    is_unnamed_first = (parse_place(name) or [None])[0] == 0 and (np.diff(present) > 0).all()
    if counts_rows or (is_unique and (is_unnamed_first or _ID_NAME.fullmatch(name))):
        return LeftOut("row numbers or ids", "--keep uses it")
    if _ID_NAME.fullmatch(name):
        remedy = "--split-by tests on unseen ids, and --categorical uses it"
        return LeftOut("ids that repeat", remedy)
    return None
