"""Values as C99 source. The user's text goes nowhere but inside string literals."""

import math
import textwrap
from collections.abc import Iterable

# The longest string literal that every C99 compiler must take.
_LONGEST_LITERAL = 4095


def number(value: float) -> str:
    """The shortest decimal that reads back exactly."""
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return "NAN" if math.isnan(value) else repr(float(value))


def string(text: str | None) -> str:
    """UTF-8, with three-digit octal for whatever could start an escape, trigraph or comment."""
    if text is None:
        return "NULL"
    data = text.encode(errors="surrogatepass")
    if 0 in data or len(data) > _LONGEST_LITERAL:
        raise ValueError(
            f"C cannot hold the name {text[:40]!r}: it has a NUL character or more than "
            f"{_LONGEST_LITERAL} bytes; rename it"
        )
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?*' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def numbers(name: str, values: Iterable[float]) -> str:
    """C has no empty arrays, so an empty one gets a zero."""
    body = textwrap.fill(", ".join(map(number, values)) or "0", 96, break_on_hyphens=False)
    return f"static const double {name}[] = {{\n{textwrap.indent(body, '    ')}\n}};"


def strings(name: str, texts: Iterable[str | None]) -> str:
    """An array that ends in NULL."""
    body = "".join(f"    {string(text)},\n" for text in texts)
    return f"const char *const {name}[] = {{\n{body}    NULL\n}};"
