"""Results as text and as frames."""

from collections.abc import Mapping, Sequence
from typing import Any

from .checks import optional_module

_MOST_ROWS_SHOWN = 30


def as_frame(columns: Mapping[str, Any]) -> Any:
    return optional_module("pandas", "to_frame").DataFrame(columns)


def as_text(title: str, columns: Mapping[str, Sequence[Any]]) -> str:
    """A title over an aligned table, with the middle of a long one left out."""
    cells = [
        [header, *(f"{value:.4g}" if isinstance(value, float) else str(value) for value in values)]
        for header, values in columns.items()
    ]
    widths = [max(map(len, column)) for column in cells]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True)]
    if len(lines) > _MOST_ROWS_SHOWN + 2:
        half = _MOST_ROWS_SHOWN // 2
        lines[half + 1 : -half] = ["..."]
    return "\n  ".join([title, *lines])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
