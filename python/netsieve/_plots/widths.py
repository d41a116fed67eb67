"""The widths of a model's blocks, before and after pruning."""

from collections.abc import Sequence
from typing import Any

from .canvas import DROPPED, KEPT, axes_for, labels_for, tidy


def plot_widths(
    names: Sequence[str], full_widths: Sequence[int], widths: Sequence[int], ax: Any = None
) -> Any:
    ax = axes_for(ax, (7.5, 1.5 + 0.24 * len(names)))
    places = range(len(names))
    ax.barh(places, full_widths, color=DROPPED, label="Removed")
    ax.barh(places, widths, color=KEPT, label="Kept")
    ax.set_yticks(places, labels_for(names, 44), parse_math=False, fontsize=9)
    ax.set(xlabel="Units", ylim=(len(names) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, reverse=True)
    tidy(ax, "x")
    return ax
