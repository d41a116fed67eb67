"""How gaps, numbers, dates and names are written. DuckDB and ``re`` read the patterns alike."""

import re
import unicodedata
from collections.abc import Iterable

GAPS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "(null)", "\\n"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Among numbers these are gaps too. In a text column they may well be categories.
NUMERIC_GAPS = GAPS | {"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "unknown"}
TRUTHS = {"false": 0.0, "true": 1.0}

SIGNS = "$€£¥₹%"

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
DATE = re.compile(rf"([a-z]{{3,9}},? )?({'|'.join(_DAYS)})([t ,]+{_TIME})?|{_TIME}", re.IGNORECASE)
# Surely meant as a number, even where it cannot be read as one.
NUMBER_LIKE = re.compile(
    rf"[-+−(<>~≤≥ ]*{_CURRENCY}? ?[-−]?[.,]?\d[\d.,'’ ]*{_EXPONENT} ?(%|{_CURRENCY})?[-)]?"
    r"|[-+]?inf(inity)?",
    re.IGNORECASE,
)
WITH_UNIT = re.compile(r"([A-Z]{3} )?[-+−]?\d[\d.,]*( ?[^\d\s]{1,8}\d?)?")
# 1.234 is either a little over one, or over a thousand.
POINT_OR_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}"


def number_pattern(decimal: str, thousands: str | None) -> str:
    """Spaces and apostrophes may always part the thousands: they can mean nothing else."""
    point = f"[{decimal}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([ '’{thousands or ''}][0-9]{{3}})+)"
    return f"[-+−]?({whole}({point}[0-9]*)?|{point}[0-9]+){_EXPONENT}"


def tidy(text: str) -> str:
    """With one spelling of each accent, and single plain spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(name: str) -> str:
    return tidy(name).casefold()


def listed(names: Iterable[str], most: int = 8) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
