"""The widths of a model's blocks, before and after pruning."""

from collections.abc import Sequence
from typing import Any

from .canvas import DROPPED, KEPT, axes_for, labels_for, tidy


def plot_widths(rows: Sequence[tuple[str, int, int, str]], ax: Any = None) -> Any:
    """A row is a name, the two widths, and what they count. Unlike things are drawn as shares."""
    ax = axes_for(ax, (7.5, 1.5 + 0.24 * len(rows)))
    places, parts = range(len(rows)), {row[3] for row in rows}
    scales = [100 / full if len(parts) > 1 else 1 for _, full, _, _ in rows]
    for column, colour, label in ((1, DROPPED, "Removed"), (2, KEPT, "Kept")):
        lengths = [float(row[column]) * scale for row, scale in zip(rows, scales, strict=True)]
        ax.barh(places, lengths, color=colour, label=label)
    ax.set_yticks(places, labels_for([row[0] for row in rows], 44), parse_math=False, fontsize=9)
    for place, (_, full, width, part) in enumerate(rows if len(parts) > 1 else ()):
        ax.text(101, place, f"{width:,} of {full:,} {part}", va="center", fontsize=8)
    label = "Per cent" if len(parts) > 1 else "".join(parts).capitalize()
    ax.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    if len(parts) > 1:
        ax.set(xlim=(0, 135), xticks=range(0, 101, 25))
    ax.tick_params(axis="y", length=0)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, reverse=True)
    tidy(ax, "x")
    return ax
