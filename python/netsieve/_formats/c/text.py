"""Values as C99 source. The user's text goes nowhere but inside string literals."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The longest string literal that every C99 compiler must take.
_LONGEST_LITERAL = 4095


def number(value: float, ctype: str) -> str:
    """The shortest decimal that reads back exactly as this type."""
    if ctype not in ("float", "double"):
        # 2147483648 itself is no int32_t, so it cannot be negated.
        return "INT32_MIN" if value == -(2**31) else str(int(value))
    with np.errstate(over="ignore"):
        rounded = np.float32(value) if ctype == "float" else float(value)
    if not math.isfinite(rounded):
        raise ValueError(f"cannot export the constant {value:g}: a C {ctype} does not hold it")
    return f"{rounded!s}{'f' * (ctype == 'float')}"


def string(text: str) -> str:
    """UTF-8, with three-digit octal for whatever could start an escape, trigraph or comment."""
    data = text.encode(errors="surrogatepass")
    if 0 in data or len(data) > _LONGEST_LITERAL:
        raise ValueError(
            f"C cannot hold the name {text[:40]!r}: it has a NUL character or more than "
            f"{_LONGEST_LITERAL} bytes; rename it"
        )
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?*' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def numbers(values: NDArray[Any], ctype: str) -> str:
    return ", ".join(number(value, ctype) for value in values.tolist())


def initialiser(rows: Iterable[str]) -> str:
    """Each row starts a line."""
    lines = (textwrap.wrap(row, 96, break_on_hyphens=False, subsequent_indent=" ") for row in rows)
    return "\n".join(["{", *indented(line for row in lines for line in row), "}"])


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}".rstrip() for line in lines]


def loop(count: int | str, body: list[str], index: str = "j") -> list[str]:
    head = f"for (int {index} = 0; {index} < {count}; {index}++)"
    if len(body) == 1 and len(head + body[0]) < 95:
        return [f"{head} {body[0]}"]
    return [f"{head} {{", *indented(body), "}"]


def comment(*paragraphs: str) -> str:
    """Prose is wrapped. A paragraph that starts with a space is kept line by line."""
    lines: list[str] = []
    for paragraph in filter(None, paragraphs):
        kept = paragraph.startswith(" ")
        lines += ["", *(paragraph.split("\n") if kept else textwrap.wrap(paragraph, 93))]
    return "\n".join(f" * {line}".rstrip() for line in lines[1:]).replace(" *", "/*", 1) + " */"
