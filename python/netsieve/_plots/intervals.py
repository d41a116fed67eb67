"""A point and an interval for each input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, axes_for, labels_for, tidy

_MOST_SHOWN = 40


def plot_intervals(
    names: Sequence[str],
    scores: Floats,
    intervals: Floats,
    notes: Sequence[str],
    confidence: float,
    ax: Any = None,
) -> Any:
    """An interval that reaches zero is grey, and comes after those that do not."""
    shown = np.lexsort((-scores, intervals[:, 0] <= 0))[:_MOST_SHOWN]
    ax, places = axes_for(ax, (7.5, 1.2 + 0.24 * len(shown))), np.arange(len(shown))
    colours = [KEPT if low > 0 else DROPPED for low in intervals[shown, 0]]
    ends = np.where(np.isfinite(intervals[shown]), intervals[shown], np.nan)  # then none is drawn
    ax.hlines(places, *ends.T, colors=colours, linewidth=2)
    ax.scatter(scores[shown], places, s=22, c=colours, zorder=3, clip_on=False)
    edge = ax.get_yaxis_transform()
    for place, index in enumerate(shown):
        ax.text(1.01, place, notes[index], transform=edge, va="center", fontsize=8, color=INK)
    labels = labels_for(names)
    ax.set_yticks(places, [labels[index] for index in shown], parse_math=False, fontsize=9)
    ax.set(xlim=(0, None), ylim=(len(shown) - 0.4, -0.6))
    ax.set_xlabel(f"Performance lost without the input, with its {100 * confidence:g}% interval")
    ax.tick_params(axis="y", length=0)
    if len(shown) < len(names):
        ax.set_ylabel(f"The first {len(shown)} of {len(names):,} inputs", fontsize=9)
    tidy(ax, "x")
    return ax
