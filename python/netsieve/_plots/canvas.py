"""What the pictures share: new axes, colours and labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._base.checks import optional_module

KEPT = "#1f6fb2"
DROPPED = "#a9b1ba"
MARK = "#d1590f"
INK = "#333a42"

Inches = tuple[float, float]


def axes_for(ax: Any, size: Inches) -> Any:
    if ax is not None:
        return ax
    pyplot = optional_module("matplotlib.pyplot", "plotting")
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def tidy(ax: Any, grid: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="#e4e7ea")
    ax.set_axisbelow(True)


def labels_for(names: Sequence[str], length: int = 32) -> list[str]:
    """The names on one line each, with the middle of a long one left out. Names that this would
    make alike get their place in the list. Draw them with ``parse_math=False``."""
    short = [_shortened(name, length) for name in names]
    counts = Counter(short)
    return [s if counts[s] == 1 else f"{s} [{i + 1}]" for i, s in enumerate(short)]


def _shortened(name: str, length: int) -> str:
    line = "".join(letter if letter.isprintable() else " " for letter in name)
    tail = length // 2 - 1
    return line if len(line) <= length else f"{line[: length - tail - 1]}…{line[-tail:]}"
