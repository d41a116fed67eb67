"""What a whole column is: dates, damaged numbers, free text or ids. The command asks these too."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .cells import DATE, DURATION, NUMBER_LIKE, NUMERIC_GAPS, TIME, WITH_UNIT, tidy

# How often each cell occurs; None is a gap.
Counts: TypeAlias = Mapping[Any, int]

MOST_CATEGORIES = 100  # unless the target bears out more
MOST_CODES = 20  # more different numbers than this are measurements
_MOST_READ = 5000  # different cells, which are enough to tell a column's kind

_RATIO_OR_VERSION = re.compile(r"\d+:\d\d|\d\d?\.\d\d?\.\d\d")
_LEADING_ZERO = re.compile(r"(?<!\d)0\d")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|.*#|index|row([\W_]?(number|num|no))?|unnamed: \d+)|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(?<![a-z])(date|day|datum|timestamp)(?![a-z])", re.IGNORECASE)
_DATES = ((30_000, 55_000), (19_000_000, 21_000_000), (5e8, 3e9))  # Excel's, 20240131 and Unix's
_ADDRESS = re.compile(r"[^\s@]@[\w-]+\.\w")
_NINES = np.array([10**n - 1 + part for n in range(2, 10) for part in (0, 0.25, 0.9, 0.99)])
_NINES = np.union1d(_NINES, _NINES[_NINES < 1e5].astype(np.float32))


def holds_dates(counts: Counts) -> bool:
    """Whether most cells are dates or times. A few times of day, such as shifts, are categories."""
    texts = _texts(counts)
    dates = [text for text in texts if DATE.fullmatch(text)]
    if len(dates) <= MOST_CODES and all(map(TIME.fullmatch, dates)):
        return False
    # 1:10 and 1.2.10 are told from times and dates by the column: only those are padded, as 1:05.
    if all(map(_RATIO_OR_VERSION.fullmatch, dates)) and not any(map(_LEADING_ZERO.search, dates)):
        return False
    return _share(texts, DATE) > 0.5


def holds_durations(counts: Counts) -> bool:
    """Whether every cell is one. 59:30 beside 1:02:03 could be minutes or hours, so neither is."""
    matches = [DURATION.fullmatch(text) for text in _texts(counts)]
    if len({match and match["seconds"] is None for match in matches}) != 1 or not matches[0]:
        return False
    return bool(matches[0]["days"]) or holds_dates(counts)


def holds_addresses(counts: Counts) -> bool:
    """Whether most of the different cells hold an e-mail address."""
    texts = _texts(counts)
    return sum(bool(_ADDRESS.search(text)) for text in texts) > len(texts) / 2


def holds_numbers(counts: Counts) -> bool:
    """Whether a text column was meant to hold numbers, though some cells are not."""
    texts = _texts(counts)
    # Versions such as 1.2.10 are no damaged numbers: thousands come in threes.
    if _share(texts, re.compile(r"\d+\.\d\d?(\.\d+)+")) > 0.5:
        return False
    numbers = sum(1 for text in texts if NUMBER_LIKE.fullmatch(text))
    if _share(texts, NUMBER_LIKE) >= 0.5 or numbers > max(2, 0.6 * min(len(counts), _MOST_READ)):
        return True
    return len(counts) > MOST_CODES and _share(texts, WITH_UNIT) > 0.9


def is_free_text(counts: Counts) -> bool:
    """Whether the values repeat too seldom to be categories."""
    sizes = sorted((count for cell, count in counts.items() if cell is not None), reverse=True)
    common = sum(size for size in sizes[:MOST_CATEGORIES] if size > 1)
    return len(sizes) > sum(sizes) / 2 or common < sum(sizes) / 2


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name.strip()))


def identifier_kind(name: str, values: Floats, *, unnamed_first: bool = False) -> str | None:
    """Whether a numeric column is a "counter", "ids", "repeated_ids" or "dates", and no quantity.
    ``unnamed_first`` is for the first column of a file, if it has no name."""
    present = values[~np.isnan(values)]
    if (present != np.round(present)).any() or (distinct := len(np.unique(present))) < 3:
        return None
    if _DATE_NAME.search(name) and any(a < present.min() <= present.max() < b for a, b in _DATES):
        return "dates"
    if distinct < len(values):
        return "repeated_ids" if is_id_name(name) else None
    steps = np.diff(present)
    in_order = (steps > 0).all() or (steps < 0).all()
    # Rows that were held out or dropped leave holes in the count. Once shuffled, it differs from
    # a quantity that takes each value once only by where it starts.
    stride = np.ptp(present) / (distinct - 1)
    is_dense = stride < (2 if distinct >= MOST_CODES else 1.1)
    if is_dense and 0 <= present.min() <= 1 + 10 * (stride - 1):
        return "counter"
    return "ids" if is_id_name(name) or (unnamed_first and in_order) else None


def are_ids(name: str, distinct: int, rows: int) -> bool:
    """Whether a column of whole numbers or text names things. A few that repeat, such as five
    stores, are categories that new rows will have too."""
    return (distinct > MOST_CODES or distinct == rows > 2) and is_id_name(name)


def counts_rows(values: Floats) -> bool:
    """Whether whole numbers count the rows from 0 or 1, in any order. Rows that were held out or
    dropped leave holes in the count."""
    stride = np.ptp(values) / max(len(values) - 1, 1)
    is_dense = len(values) >= MOST_CODES and 1 <= stride < 2
    starts = 0 <= values.min() <= 1 + 10 * (stride - 1)
    return bool(is_dense and starts and len(np.unique(values)) == len(values))


def ends_in_nines(values: Floats) -> NDArray[np.bool_]:
    """For each column, whether its least or greatest value could be the code of a gap."""
    ends = np.abs(np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float64))
    return np.asarray(_NINES[np.searchsorted(_NINES[:-1], ends)] == ends).any(axis=0)  # type: ignore[return-value]


def gap_codes(values: Floats) -> tuple[float, ...]:
    """The codes of nines, such as -999, that lie far outside a column's other values."""
    if not len(values) or not ends_in_nines(values):
        return ()
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float64), return_counts=True)
    is_nines = np.isin(np.abs(distinct), _NINES)
    rest = distinct[~is_nines]
    if len(rest) < 2:  # then the nines are one of two values, which lose nothing as they are
        return ()
    # A single 9999 may be a true amount, but hardly a single -999.
    codes = distinct[is_nines & ((counts > 1) | (distinct <= -999))]
    is_far = np.where(codes < 0, rest[0] > codes / 2, rest[-1] < codes / 2)
    if len(rest) <= MOST_CODES:  # a short list, as of prices, has wide steps by nature
        is_far &= (codes < 0) | (codes - rest[-1] > 4 * np.ptp(rest))
    return tuple(codes[is_far].tolist())


def _texts(counts: Counts) -> dict[str, int]:
    """The counts of the cells that have a value, as tidy text."""
    texts: dict[str, int] = {}
    for cell, count in islice(counts.items(), _MOST_READ):
        if cell is not None and (text := tidy(str(cell))).lower() not in NUMERIC_GAPS:
            texts[text] = texts.get(text, 0) + count
    return texts


def _share(texts: dict[str, int], pattern: re.Pattern[str]) -> float:
    matching = sum(count for text, count in texts.items() if pattern.fullmatch(text))
    return matching / max(sum(texts.values()), 1)
