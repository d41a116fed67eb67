"""How a file spells numbers: its decimal and thousands marks, and currency and percent signs."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.checks import LARGEST_VALUE, is_moderate
from ..._base.types import Floats
from ..._data.cells import NUMERIC_GAPS, TRUTHS, tidy
from ..dialect import Dialect
from .arrow import Array, Mask, as_numpy, as_text, distinct, is_numeric, is_text, matches, take

_SIGNS = "$€£¥₹%"
_PLAIN = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?")
_SPACE = r"[\s\v\p{Z}]"
_PADDING = rf"[-+−()\s\v\p{{Z}}{_SIGNS}]*"
# 1.234 is either a little over one, or over a thousand, and so is 1,234.
EITHER_WAY = rf"^{_PADDING}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}{_PADDING}$"


class Numbers(NamedTuple):
    values: Floats  # NaN at a gap and at an odd cell
    odd: Mask  # the cells that are neither numbers nor gaps
    sign: str = ""  # a currency or percent sign that every number had


def read_numbers(cells: Array, dialect: Dialect) -> Numbers:
    """True and false count as 1 and 0, $5 as 5, and 5% as 0.05."""
    numbers = _read(cells, dialect, "")
    if is_text(cells) and numbers.odd.any() and np.isnan(numbers.values).all():
        odd = take(cells, numbers.odd)
        for sign in filter(odd[0].as_py().count, _SIGNS):
            if matches(odd, rf"^\s*([-−(]?[{sign}][^{sign}]+|[^{sign}]+[{sign}]\s*)$").all():
                return _read(cells, dialect, sign)
    return numbers


def _read(cells: Array, dialect: Dialect, sign: str) -> Numbers:
    if not (is_text(cells) or is_numeric(cells)):
        cells = as_text(cells)
    if is_text(cells):
        bare = pc.replace_substring(cells, sign, "") if sign else cells
        values = _parse(bare, dialect.decimal or ".", dialect.thousands)
    else:
        values = as_numpy(cells, np.float64, np.nan)
    if not dialect.missing and not sign and len(values) and is_moderate(values):
        return Numbers(values, np.zeros(len(values), bool))
    odd = np.abs(values) > LARGEST_VALUE
    if not is_numeric(cells) and (unread := np.isnan(values)).any():
        written, codes = distinct(take(cells, unread))
        texts, gaps = [tidy(cell).lower() for cell in written], NUMERIC_GAPS | dialect.gaps
        if unread.all():
            values = np.array([np.nan if t in gaps else TRUTHS.get(t, np.nan) for t in texts])[
                codes
            ]
        odd[unread] = np.array([text not in gaps for text in texts])[codes] & np.isnan(
            values[unread]
        )
    # --missing -999 also means -999.0.
    marks = [text.replace(",", ".") for text in dialect.gaps]
    if marks or odd.any():
        declared = np.isin(values, [float(mark) for mark in marks if _PLAIN.fullmatch(mark)])
        odd &= ~declared
        values = np.where(declared | odd, np.nan, values)
    return Numbers(values / 100 if sign == "%" else values, odd, sign)


def _parse(cells: Array, decimal: str, thousands: str | None) -> Floats:
    """NaN where a cell is no number."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.float64())  # a cast is slow to fail on many cells
            return as_numpy(cells, np.float64, np.nan)
    is_number = matches(cells, _pattern(decimal, thousands))
    numbers = take(cells, is_number)
    if thousands:
        numbers = pc.replace_substring(numbers, thousands, "")
    if decimal != ".":
        numbers = pc.replace_substring(numbers, decimal, ".")
    try:
        numbers[:100].cast(pa.float64())
        parsed = numbers.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.replace_substring_regex(numbers, rf"{_SPACE}|['’]", "")
        numbers = pc.replace_substring(numbers, "−", "-")
        numbers = pc.replace_substring_regex(numbers, r"^\(?([0-9.]+)[-)]$", r"-\1")
        parsed = numbers.cast(pa.float64())
    values = np.full(len(cells), np.nan)
    values[is_number] = as_numpy(parsed, np.float64)
    return values


def _pattern(decimal: str, thousands: str | None) -> str:
    """Spaces and apostrophes may always part the thousands: they can mean nothing else. Accounts
    write -5 as (5) or 5-."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}(({_SPACE}|['’{thousands or ''}])[0-9]{{3}})+)"
    digits = f"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^{_SPACE}*([-+−]?{digits}([eE][-+−]?[0-9]+)?|\({digits}\)|{digits}-){_SPACE}*$"


def shows_mark(cells: Array, decimal: str) -> bool:
    """Whether some number can be read only with this decimal mark."""
    other = "," if decimal == "." else "."
    digits = rf"[0-9{other}]*[{decimal}][0-9]+([eE].*)?|[0-9]{{1,3}}([{other}][0-9]{{3}}){{2,}}"
    marked = matches(cells, rf"^{_PADDING}({digits}){_PADDING}$")
    return bool((marked & ~matches(cells, EITHER_WAY)).any())


def remedy(cells: Array, sign: str) -> str:
    """What would make these odd cells readable."""
    bare = pc.replace_substring(cells, sign, "") if sign else cells

    def fit(decimal: str, thousands: str | None) -> bool:
        return bool(matches(bare, _pattern(decimal, thousands)).all())

    if fit(".", None) and fit(",", None):
        return f"correct it: a number must lie within ±{LARGEST_VALUE:g}"
    if fit(",", None):
        return "for decimal commas pass --decimal ','" + fit(".", ",") * (
            " and for commas between thousands pass --thousands ','"
        )
    if fit(".", ","):
        if fit(".", None):
            return "for decimal points pass --decimal '.'" + fit(",", ".") * (
                " and for points between thousands pass --thousands '.'"
            )
        return "pass --decimal '.' --thousands ','"
    if fit(",", "."):
        return "pass --decimal ',' --thousands '.'"
    if len(texts := distinct(bare)[0]) <= 3:
        return f"correct it, or pass --missing {tidy(texts[0])[:40]!r} if it marks a gap"
    return "write plain numbers, with the marks that --decimal and --thousands name"
