"""Predicted values against the actual ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.pickling import part
from .canvas import INK, KEPT, Inches, labels_for, tidy

MOST_TARGETS = 3


@part
class Density(NamedTuple):
    """The rows in each cell of a square grid that runs from ``low`` to ``high``."""

    low: float
    high: float
    counts: NDArray[np.int32]  # (predicted, actual)


def predictions_size(targets: int) -> Inches:
    side = min(4.4, 9 / targets)
    return side * targets, side


def plot_predictions(densities: Sequence[Density], names: Sequence[str], figure: Any) -> None:
    """A square for each target, in which a dot's area grows with its cell's count."""
    panels = figure.subplots(1, len(densities), squeeze=False)[0]
    for ax, (low, high, counts), name in zip(panels, densities, labels_for(names), strict=False):
        cells = np.array(np.nonzero(counts))
        predicted, actual = low + (cells + 0.5) * (high - low) / len(counts)
        areas = (4 + 36 * counts[counts > 0] / counts.max()) / len(panels)
        ax.plot([low, high], [low, high], color=INK, lw=0.8)
        ax.scatter(actual, predicted, areas, KEPT, linewidths=0)
        ax.set_xlabel(f"Actual {name}", parse_math=False)
        ax.set_ylabel("Predicted")
        ax.set_box_aspect(1)
        tidy(ax, "both")
