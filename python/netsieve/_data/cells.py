"""What one cell means: a gap, a number, a date or a category. The command reads by these too."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

Category: TypeAlias = str | int | float | bool | None

GAPS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "(null)", "\\n"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Among numbers these are gaps too. In a text column they may well be categories.
NUMERIC_GAPS = GAPS | {"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "unknown"}
TRUTHS = {"false": 0.0, "true": 1.0}

_EXPONENT = r"([eE][-+]?[0-9]+)?"
_CURRENCY = r"[$€£¥₹]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,3}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})",
    r"(19|20)\d\d[-/](0\d|1[012])",
    rf"\d\d?\.?[- /]?{_MONTH}[- /,]*\d{{2,4}}",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
TIME = re.compile(_TIME, re.IGNORECASE)
DATE = re.compile(rf"([a-z]{{3,9}},? )?({'|'.join(_DAYS)})([t ,]+{_TIME})?|{_TIME}", re.IGNORECASE)
# Surely meant as a number, even where it cannot be read as one.
NUMBER_LIKE = re.compile(
    rf"[-+−(<>~≤≥ ]*{_CURRENCY}? ?[-−]?[.,]?\d[\d.,'’ ]*{_EXPONENT} ?(%|{_CURRENCY})?[-)]?"
    r"|[-+]?inf(inity)?",
    re.IGNORECASE,
)
WITH_UNIT = re.compile(r"([A-Z]{3} )?[-+−]?\d[\d.,]*( ?[^\d\s]{1,8}\d?)?")
# As a stopwatch or pandas writes it. Two fields are hours and minutes.
DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
)

_WHOLE = re.compile(r"([-+]?[0-9]{1,30})(\.0*|,00?)?")
_DECIMAL = re.compile(rf"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+){_EXPONENT}")
_INTERVAL = re.compile(r"([(\[]-?[0-9]+)(?:\.0)?(, -?[0-9]+)(?:\.0)?([)\]])")


def tidy(text: str) -> str:
    """With one spelling of each accent, and single plain spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Tidy, and in one letter case."""
    return tidy(text).casefold()


def is_gap_word(text: str) -> bool:
    """The word None counts in that spelling alone, which pandas reads as NaN."""
    return folded(text) in GAPS or text.strip() == "None"


def meaning(cell: Category) -> Category:
    """What is left of a cell whichever program has read it: None for "NA", 7 for "007" and "7.0",
    1 for "TRUE", and folded text without its quotes for the rest."""
    if not isinstance(cell, str):
        return cell
    cell = cell.strip().strip('"')
    if is_gap_word(cell):
        return None
    text = folded(cell)
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return float(text) if _DECIMAL.fullmatch(text) else TRUTHS.get(text, text)


def plain_interval(text: str) -> str:
    """(0, 5] for (0.0, 5.0]: pandas turns whole ends into floats when the column has a gap."""
    match = _INTERVAL.fullmatch(text)
    return "".join(match.groups()) if match else text


def as_number(cell: Any) -> float:
    """NaN for a gap. Raises ValueError for text that is no number."""
    if not isinstance(cell, str):
        return np.nan if cell is None else float(cell)
    text = folded(cell)
    return np.nan if text in NUMERIC_GAPS else TRUTHS[text] if text in TRUTHS else float(cell)


def as_seconds(cell: Any) -> float:
    """``as_number``, which also reads a duration such as 1:05:00."""
    if not isinstance(cell, str) or not (match := DURATION.fullmatch(tidy(cell))):
        return as_number(cell)
    units = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
    seconds = sum(float(match[unit] or 0) * length for unit, length in units.items())
    return -seconds if match["minus"] else seconds


def is_gap(item: Any) -> bool:
    """None, NaN, or the gap of pandas or of a masked array."""
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return (item != item) is True or (isinstance(item, np.generic) and bool(item != item))


def as_category(item: Any) -> Category:
    """Text, a plain number or None. Other objects, such as intervals, go by their text."""
    if is_gap(item):
        return None
    if isinstance(item, np.datetime64 | np.timedelta64):
        item = item.astype(f"{item.dtype.kind}8[us]")
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, str | int | float):
        return item
    return float(item) if hasattr(item, "__float__") else str(item)


def listed(names: Iterable[Any], most: int = 8) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
