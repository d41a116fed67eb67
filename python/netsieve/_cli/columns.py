"""A file's columns as inputs and targets: numbers, categories, or nothing to learn from."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .._base.types import Floats
from .._data import kinds
from .._data.cells import GAPS, TRUTHS, folded, listed, tidy
from .reading import Sheet
from .reading.arrow import Mask
from .reading.header import parse_place
from .reading.tally import ROWS_IN_A_FILE


class LeftOut(NamedTuple):
    reason: str
    remedy: str = ""


_CODES_LIKE_GAPS = {"na", "nat", "null"}
_ROW_NUMBERS = LeftOut("row numbers or ids", "--keep uses it")
_IDENTIFIERS = {
    "counter": _ROW_NUMBERS,
    "ids": _ROW_NUMBERS,
    "repeated_ids": LeftOut("ids that repeat", "--categorical uses it"),
    "dates": LeftOut("dates written as numbers", "--keep uses it"),
}


def read_input(sheet: Sheet, name: str, *, categorical: bool, kept: bool) -> Any:
    """A Series, or ``LeftOut``. The user has declared it ``categorical``, or wants it ``kept``."""
    if name in sheet.header.no_inputs and not (categorical or kept):
        return LeftOut(sheet.header.no_inputs[name])
    numbers = sheet.try_numbers(name)
    is_coded = categorical or name in sheet.header.categorical
    counts = Counter(sheet.texts(name).tolist() if is_coded or numbers.odd.any() else [])
    if not categorical and _holds_durations(sheet, name, counts):
        return pd.Series(pd.to_timedelta(sheet.seconds(name), unit="s"))
    if not categorical and kinds.holds_dates(counts):
        return LeftOut("dates or times", "to use them, add columns such as the month or hour")
    if is_coded or (numbers.odd.any() and not kinds.holds_numbers(counts)):
        return _useless_text(counts) or (
            _codes(sheet, name, sheet.written(name))
            if is_coded
            else pd.Series(sheet.written(name), dtype=object)
        )
    values = sheet.accept(name, numbers, "; or name it in --ignore or --categorical")
    if np.isnan(values).all():
        return LeftOut("no values")
    if values.min() == values.max():
        return LeftOut("the same value in every row")
    return (not kept and _as_identifier(sheet, name, values)) or pd.Series(values)


def read_target(sheet: Sheet, name: str, task: str, labels: str | None) -> Any:
    """A Series of numbers or labels, with gaps where a row has no target."""
    numbers = sheet.try_numbers(name)
    is_binary = np.isin(numbers.values[~np.isnan(numbers.values)], (0, 1)).all()
    if task != "classification" and not numbers.odd.any() and not is_binary:
        return pd.Series(sheet.accept(name, numbers))
    texts = sheet.texts(name)
    counts = Counter(texts.tolist())
    if kinds.holds_dates(counts):
        raise ValueError(f"the target {name!r} holds dates or times; turn them into numbers")
    words = {text.lower() for text in counts if text is not None}
    if words <= TRUTHS.keys() and task != "regression":
        return pd.Series(numbers.values).map({0.0: False, 1.0: True})
    if task != "regression" and numbers.odd.any() and not kinds.holds_numbers(counts):
        texts = _with_codes_like_gaps(sheet, name, texts, labels == "exact")
    if task == "classification":
        return _codes(sheet, name, texts).astype(object)
    if task == "regression" or not numbers.odd.any() or kinds.holds_numbers(counts):
        may_be_classes = task == "auto" and len(words) <= kinds.MOST_CODES
        remedy = "; or pass --task classification" * may_be_classes
        return pd.Series(sheet.accept(name, numbers, remedy))
    return pd.Series(texts, dtype=object)


def lacks_target(sheet: Sheet, name: str) -> Mask:
    """The rows that have none, whether the column turns out to hold numbers or labels."""
    numbers = sheet.try_numbers(name)
    lacking: Mask = np.isnan(numbers.values) & ~numbers.odd
    if lacking.any():
        cells, codes = sheet.take(lacking).distinct(name)
        has_numbers = not (numbers.odd.any() or lacking.all())
        gaps = GAPS if has_numbers else GAPS - _CODES_LIKE_GAPS
        lacking[lacking] = np.array([folded(cell or "") in gaps for cell in cells])[codes]
    return lacking


def _with_codes_like_gaps(sheet: Sheet, name: str, texts: Any, is_exact: bool) -> Any:
    """NA beside EU and AS may be North America, and Na beside Mg sodium. Among words it is R's
    gap."""
    cells, positions = sheet.distinct(name)
    others = set(texts.tolist()) - {None}
    for at, cell in enumerate(tidy(cell or "") for cell in cells):
        if cell.lower() not in _CODES_LIKE_GAPS:
            continue
        alike = [label for label in others if _is_code_like(label, cell)]
        if is_exact:
            texts[positions == at] = cell
        elif len(alike) > len(others) / 2:
            raise ValueError(
                f"{name!r} holds {cell!r} beside {listed(sorted(alike), 3)}; pass --missing {cell} "
                "if it marks a gap, or --labels exact if it is a class"
            )
    return texts


def _is_code_like(label: str, code: str) -> bool:
    if label.lower() in ("yes", "no") or not re.fullmatch(r"[A-Za-z]{2,5}", label):
        return False
    return label.isupper() if code.isupper() else len(label) == len(code)


def _holds_durations(sheet: Sheet, name: str, counts: Counter[str | None]) -> bool:
    """Times of day that only rise are the clock of a log."""
    if pa.types.is_duration(sheet.columns[name].type):
        return True
    return kinds.holds_durations(counts) and not (np.diff(sheet.seconds(name)) >= 0).all()


def _useless_text(counts: Counter[str | None]) -> LeftOut | None:
    if counts.keys() == {None}:
        return LeftOut("no values")
    if len(counts) == 1:
        return LeftOut("the same value in every row")
    repeats = any(count > 1 for text, count in counts.items() if text is not None)
    return None if repeats else LeftOut("free text or ids")


def _codes(sheet: Sheet, name: str, cells: Any) -> Any:
    """Whole numbers stay numbers, as pandas would read them; 007 and 1.10 stay text."""
    numbers, words = sheet.try_numbers(name), set(sheet.texts(name).tolist()) - {None}
    if numbers.odd.any() or not all(
        re.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]0{1,2})?", word) for word in words
    ):
        return pd.Series(cells, dtype="category")
    return pd.Series(numbers.values).astype("Int64").astype("category")


def _as_identifier(sheet: Sheet, name: str, values: Floats) -> LeftOut | None:
    is_first = (parse_place(name) or [None])[0] == 0
    if kind := kinds.identifier_kind(name, values, unnamed_first=is_first):
        return _IDENTIFIERS[kind]
    # pandas writes a frame's index under an empty name, in whatever order the rows were left.
    is_whole = is_first and sheet.header.is_given and (values % 1 == 0).all()
    if is_whole and len(np.unique(values)) == len(values):
        return _ROW_NUMBERS
    # In a sample a count has wide holes, but it still keeps step with the rows' own numbers.
    # So does an hour of the day, until it falls back.
    steps, in_one_file = np.diff(values), np.diff(sheet.rows // ROWS_IN_A_FILE) == 0
    keeps_step = np.mean(steps == np.diff(sheet.rows)) > 0.9
    is_counted = 0 <= values[0] <= sheet.rows[0] % ROWS_IN_A_FILE  # from 0 or 1, unlike a sweep
    return _ROW_NUMBERS if keeps_step and is_counted and (steps[in_one_file] > 0).all() else None
