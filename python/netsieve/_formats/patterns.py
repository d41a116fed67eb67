"""The cells that a network takes for each category, as regular expressions that Python's ``re`` and
ONNX's RE2 read alike."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from .._data.cells import GAPS, TRUTHS, Category, folded, meaning, tidy
from .._data.columns import CategoricalColumn
from .feature_map import spellings_of

_SPACE = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"


def patterns_of(column: CategoricalColumn) -> dict[int, str]:
    """By each category's position, for the whole text of a cell. No text matches two."""
    parts: dict[int, dict[str, None]] = defaultdict(dict)
    known = [*column.spellings.items(), *spellings_of(column).items()]
    for item, code in known:
        if (pattern := _pattern(column, item)) is not None:
            parts[code][pattern] = None
    return {code: "|".join(own) for code, own in sorted(parts.items())}


def _pattern(column: CategoricalColumn, item: Category) -> str | None:
    rule = column.loosest_rule(item)
    if rule is meaning:
        key = meaning(item)
        if key is None:
            inner = f"{'|'.join(_words(gap, True) for gap in sorted(GAPS))}|None"
        else:
            inner = _words(str(item).strip().strip('"'), True) if type(key) is str else _number(key)
        return f'{_SPACE}*"*{_SPACE}*(?:{inner}){_SPACE}*"*{_SPACE}*'
    if not isinstance(item, str):
        return None if item is None else _number(item)
    if rule in (tidy, folded):
        return f"{_SPACE}*{_words(item, rule is folded)}{_SPACE}*"
    return _escaped(item)


def _words(text: str, any_case: bool) -> str:
    texts = (tidy(text), folded(text)) if any_case else (tidy(text),)
    forms = dict.fromkeys(unicodedata.normalize(form, x) for x in texts for form in ("NFC", "NFD"))
    spaced = (f"{_SPACE}+".join(map(_escaped, form.split(" "))) for form in forms)
    return f"(?{'i' * any_case}:{'|'.join(spaced)})"


def _number(value: Category) -> str:
    assert isinstance(value, int | float)
    if not np.isfinite(float(value)):
        return _escaped(str(value))
    digits = np.format_float_positional(abs(value)) if type(value) is float else str(abs(value))
    whole, _, fraction = digits.partition(".")
    sign = "-" if value < 0 else r"\+?" if value else "[-+]?"
    tail = rf"\.{fraction}0*" if fraction else r"(?:\.0*|,00?)?"
    forms = [
        f"{sign}0*{whole.lstrip('0') if fraction else whole}{tail}",
        _escaped(repr(float(value))),
    ]
    return "|".join(forms + [f"(?i:{word})" for word, truth in TRUTHS.items() if truth == value])


def _escaped(text: str) -> str:
    """``re.escape`` also marks spaces, which RE2 refuses."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)
