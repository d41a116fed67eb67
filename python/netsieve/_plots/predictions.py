"""Predicted values against the actual ones."""

from collections.abc import Sequence
from typing import Any

from .._base.types import Floats
from .canvas import INK, KEPT, Inches, labels_for, tidy

MOST_TARGETS = 3
_MOST_POINTS = 2000


def predictions_size(targets: int) -> Inches:
    side = min(4.4, 9 / targets)
    return side * targets, side


def plot_predictions(actual: Floats, predicted: Floats, names: Sequence[str], figure: Any) -> None:
    """A square for each name, from the columns of two (rows, targets) arrays."""
    shown = slice(None, None, -(-len(actual) // _MOST_POINTS))
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for column, (ax, name) in enumerate(zip(panels, labels_for(names), strict=True)):
        x, y = actual[shown, column], predicted[shown, column]
        ends = [min(x.min(), y.min()), max(x.max(), y.max())]
        ax.plot(ends, ends, color=INK, lw=0.8)
        ax.plot(x, y, ".", color=KEPT, markeredgewidth=0, alpha=min(0.8, 15 / len(x) ** 0.5))
        ax.set_xlabel(f"Actual {name}", parse_math=False)
        ax.set_ylabel("Predicted")
        ax.set_box_aspect(1)
        tidy(ax, "both")
