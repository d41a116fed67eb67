"""A bar for each input."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, Inches, axes_for, labels_for, tidy

_MOST_BARS = 40


def plot_relevance(
    names: Sequence[str],
    scores: Floats,
    stderr: Floats | None,
    unit: str,
    ax: Any = None,
    kept: Collection[str] | None = None,
) -> Any:
    """Inputs outside ``kept``, if it is given, are grey."""
    ax = _bars(ax, names, scores, stderr, kept)
    label = "Performance lost without the input" if unit == "performance" else f"Relevance ({unit})"
    ax.set_xlabel(label if stderr is None else f"{label}, ± standard error")
    return ax


def plot_stability(names: Sequence[str], frequencies: Floats, networks: int, ax: Any = None) -> Any:
    ax = _bars(ax, names, frequencies, None, None)
    ax.set(xlim=(0, 1), xlabel=f"Share of the {networks} networks that kept the input")
    return ax


def bars_size(count: int) -> Inches:
    return 7.5, 1.2 + 0.22 * min(count, _MOST_BARS)


def _bars(
    ax: Any,
    names: Sequence[str],
    values: Floats,
    errors: Floats | None,
    kept: Collection[str] | None,
) -> Any:
    ax = axes_for(ax, bars_size(len(names)))
    order = np.argsort(-values, kind="stable")
    shown, places = order[:_MOST_BARS], np.arange(min(len(order), _MOST_BARS))
    ax.barh(
        places,
        values[shown],
        xerr=None if errors is None else errors[shown],
        color=[KEPT if kept is None or names[index] in kept else DROPPED for index in shown],
        error_kw={"ecolor": INK, "elinewidth": 1, "capsize": 2},
    )
    labels = labels_for(names)
    ax.set_yticks(places, [labels[index] for index in shown], parse_math=False, fontsize=9)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    if len(order) > len(shown):
        rest = f"The other {len(order) - len(shown):,} have {values[order[len(shown)]]:.2g} or less"
        ax.set_ylabel(f"The first {len(shown)} of {len(order):,} inputs. {rest}", fontsize=9)
    tidy(ax, "x")
    return ax
