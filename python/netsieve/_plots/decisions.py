"""How well a class is found: precision against recall, and calibration."""

from typing import Any, NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, MARK, labels_for, tidy

DECISIONS_SIZE = (8.4, 4.0)
_Z = 1.645


@part
class Decisions(NamedTuple):
    name: str  # of the class
    share: float  # of the rows
    mean: float  # its mean probability
    curve: Floats  # (2, thresholds): recall and precision
    chosen: tuple[float, float]  # the same at the model's own threshold
    calibration: Floats  # (3, bins): the mean probability, the class's share, and the rows


def plot_decisions(found: Decisions, figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    [name] = labels_for([found.name])
    left.axhline(found.share, color=DROPPED, lw=1)
    left.plot(*found.curve, color=KEPT)
    left.plot(*found.chosen, "o", mfc="none", mec=MARK, ms=11, mew=2, clip_on=False)
    left.set(xlim=(0, 1), ylim=(0, 1.02), ylabel="Precision")
    left.set_xlabel(f"Recall of {name}", parse_math=False)

    claimed, actual, rows = found.calibration
    # Wilson's interval, which also holds for a bin without a case.
    centre = (actual + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
    half = _Z * np.sqrt(actual * (1 - actual) / rows + (_Z / (2 * rows)) ** 2) / (1 + _Z**2 / rows)
    top = min(1.0, 1.1 * max(claimed.max(), (centre + half).max()))
    right.plot([0, top], [0, top], color=INK, lw=0.8)
    right.vlines(claimed, centre - half, centre + half, color=KEPT, lw=1)
    right.plot(claimed, actual, "o", color=KEPT, ms=5, clip_on=False)
    right.set(xlim=(0, top), ylim=(0, top), ylabel="Actual share")
    right.set_xlabel(f"Predicted probability of {name}", parse_math=False)
    for ax in (left, right):
        ax.set_box_aspect(1)
        tidy(ax, "both")
