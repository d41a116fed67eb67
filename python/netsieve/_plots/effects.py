"""A panel for each input's effect on the predictions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import optional_module
from .._base.pickling import part
from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, MARK, Inches, labels_for, tidy

MOST_PANELS = 12
_MOST_LEVELS = 12
_ACROSS = 3
_COLOURS = (KEPT, MARK, "#2e8b57", "#8250b5", "#b5323c", "#6b7280", "#b08a00", "#17a2b8")


@part
class Curve(NamedTuple):
    """One input's effect at some points: first its ``values``, and then its ``levels``."""

    name: str
    values: Floats  # ascending numbers, in raw units
    levels: tuple[str, ...]  # categories, and the gap
    effects: Floats  # (points, outputs)
    shares: Floats  # (points,): the share of the rows at a level, or since the value before
    spread: Floats  # (outputs,): the effect's standard deviation over the rows


def effects_size(count: int) -> Inches:
    down, across = _grid(count)
    return max(4.5, 3.0 * across), 0.4 + 2.3 * down


def effects_axes(figure: Any, count: int) -> Any:
    """A flat array of ``count`` new axes that share their vertical scale."""
    axes = figure.subplots(*_grid(count), sharey=True, squeeze=False).ravel()
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def plot_effects(curves: Sequence[Curve], outputs: Sequence[str], ax: Any = None) -> Any:
    """The curves in turn, on as many axes as ``ax`` holds. ``outputs`` names the lines."""
    if not curves:
        raise ValueError("the network takes no input, so there is no effect to draw")
    if ax is None:
        count = min(len(curves), MOST_PANELS)
        pyplot = optional_module("matplotlib.pyplot", "plotting")
        ax = effects_axes(pyplot.figure(figsize=effects_size(count), layout="constrained"), count)
    panels, lines = np.ravel(ax), labels_for(outputs, 24)
    # More lines than colours could not be told apart.
    drawn = np.sort(np.argsort(-sum(c.spread for c in curves), kind="stable")[: len(_COLOURS)])
    titles = labels_for([curve.name for curve in curves])
    for panel, curve, title in zip(panels, curves, titles, strict=False):
        marks = _draw(panel, curve._replace(effects=curve.effects[:, drawn]))
        panel.set_xlabel(title, parse_math=False)
        if (place := panel.get_subplotspec()) is None or place.is_first_col():
            subject = lines[0] if len(lines) == 1 else "the prediction"
            panel.set_ylabel(f"Effect on\n{subject}", parse_math=False, fontsize=9)
        if panel is panels[0] and len(lines) > 1:
            note = f"The strongest {len(drawn)} of {len(lines)}" if len(lines) > len(drawn) else ""
            legend = panel.legend(marks, [" "] * len(drawn), title=note, fontsize=8, frameon=False)
            for text, index in zip(legend.get_texts(), drawn, strict=True):
                text.set(text=lines[index], parse_math=False)
    if 1 < len(panels) < len(curves):
        note = f"the first {len(panels)} of {len(curves):,} inputs"
        panels[-1].set_xlabel(f"{panels[-1].get_xlabel()}\n({note})", parse_math=False)
    return ax


def _grid(count: int) -> tuple[int, int]:
    across = 2 if count == 4 else min(count, _ACROSS)
    return math.ceil(count / across), across


def _draw(ax: Any, curve: Curve) -> list[Any]:
    """Gives a mark of each output, for a legend."""
    ax.axhline(0, color=DROPPED, linewidth=0.8)
    ax.tick_params(labelsize=8)
    tidy(ax, "y")
    return _draw_numbers(ax, curve) if len(curve.values) else _draw_levels(ax, curve)


def _draw_numbers(ax: Any, curve: Curve) -> list[Any]:
    """The ticks along the foot are the data's quantiles. A gap's effect is a dashed line."""
    count, values, marks, notes = len(curve.values), curve.values, [], []
    if count > _MOST_LEVELS:  # a few far rows must not squeeze the rest into a corner
        reach = (values[-2] - values[1]) / 2
        values = values.clip(values[1] - reach, values[-2] + reach)
        if (values != curve.values).any():
            notes.append(f"rows span {curve.values[0]:.5g} to {curve.values[-1]:.5g}")
    for effects, colour in zip(curve.effects.T, _COLOURS, strict=False):
        heights = np.interp(values, curve.values, effects[:count])
        marker = "o" if count <= _MOST_LEVELS else None
        marks += ax.plot(values, heights, color=colour, marker=marker, markersize=4)
        if curve.levels:
            ax.axhline(effects[count], color=colour, linestyle="--", linewidth=1)
    if curve.levels:
        notes.append(f"dashed: missing, {curve.shares[count]:.1%} of rows")
    ax.set_title("\n".join(notes), loc="right", fontsize=8)
    ticks, foot = values[values == curve.values], ax.get_xaxis_transform()
    ax.vlines(ticks, 0, 0.035, transform=foot, color=INK, linewidth=0.6)
    ax.locator_params(axis="x", nbins=5)
    return marks


def _draw_levels(ax: Any, curve: Curve) -> list[Any]:
    """The commonest categories, by rising effect, each with its share of the rows."""
    shown = np.argsort(-curve.shares, kind="stable")[:_MOST_LEVELS]
    shown = shown[np.argsort(curve.effects[shown, 0], kind="stable")]
    places, width = np.arange(len(shown)), 0.8 / curve.effects.shape[1]
    marks = [
        ax.bar(places - 0.4 + (index + 0.5) * width, effects, width, color=_COLOURS[index])
        for index, effects in enumerate(curve.effects[shown].T)
    ]
    names = labels_for(curve.levels, 14)
    labels = [f"{names[index]} ({curve.shares[index]:.0%})" for index in shown]
    slant = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 30 else {}
    ax.set_xticks(places, labels, parse_math=False, **slant)
    if len(shown) < len(names):
        ax.set_title(f"the commonest {len(shown)} of {len(names)}", loc="right", fontsize=8)
    return marks
