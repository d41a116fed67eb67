"""Signals over time: a run, the lags that are kept, the error by horizon, and correlations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, Inches, axes_for, labels_for, tidy

WIDE = 8.0, 3.0
_MOST_TARGETS, _MOST_SIGNALS = 4, 40


def run_size(targets: int) -> Inches:
    return WIDE[0], 2.6 * min(targets, _MOST_TARGETS)


def lags_size(signals: int) -> Inches:
    return WIDE[0], 1.0 + 0.28 * min(signals, _MOST_SIGNALS)


def plot_run(
    measured: Floats,
    predicted: Floats,
    names: Sequence[str],
    classes: Sequence[str] | None,
    figure: Any,
) -> None:
    panels = figure.subplots(min(len(names), _MOST_TARGETS), squeeze=False, sharex=True)[:, 0]
    for at, (ax, name) in enumerate(zip(panels, labels_for(names), strict=False)):
        ax.plot(measured[:, at], ".", color=DROPPED, ms=4, label="Measured")
        ax.plot(predicted[:, at], color=KEPT, lw=1, label="The network")
        ax.set_ylabel(name, parse_math=False)
        if classes:
            ax.set_yticks(range(len(classes)), labels_for(classes), parse_math=False)
        tidy(ax, "y")
    panels[0].legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    panels[-1].set_xlabel("Validation row")


def plot_lags(
    offered: Mapping[str, list[int]], kept: Mapping[str, Mapping[int, float]], ax: Any = None
) -> Any:
    """A kept lag's area grows with the root of its relevance. The kept signals come first."""
    ax, names = (
        axes_for(ax, lags_size(len(offered))),
        sorted(offered, key=lambda x: x not in kept)[:_MOST_SIGNALS],
    )
    most = max((value for own in kept.values() for value in own.values()), default=0.0) or 1.0
    for row, name in enumerate(names):
        ax.scatter(offered[name], [row] * len(offered[name]), 8, DROPPED, linewidths=0)
        if own := kept.get(name):
            areas = 30 + 170 * np.sqrt(np.clip(list(own.values()), 0, None) / most)
            ax.scatter(list(own), [row] * len(own), areas, KEPT, linewidths=0)
    ax.set_yticks(range(len(names)), labels_for(names), parse_math=False)
    ax.set(xlabel="Lag, in steps", ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.get_major_locator().set_params(integer=True)
    tidy(ax, "y")
    return ax


def plot_horizons(
    errors: Mapping[int, Floats], names: Sequence[str], measure: str, ax: Any
) -> None:
    """The horizon 0 is a free run."""
    for at, name in enumerate(labels_for(names)[:_MOST_TARGETS]):
        ax.plot([own[at] for own in errors.values()], "o-", color=None if at else KEPT, label=name)
    ax.set_xticks(range(len(errors)), [f"{steps:,}" if steps else "free" for steps in errors])
    ax.set(xlabel="Steps on its own predictions", ylabel=measure.capitalize(), ylim=(0, None))
    _legend(ax)


def plot_correlations(correlations: Mapping[str, Floats], rows: int, ax: Any) -> None:
    """The first are those with the residuals' own past."""
    ax.axhspan(-2 / rows**0.5, 2 / rows**0.5, color="#e4e7ea")
    names = ["their own past", *labels_for(list(correlations)[1:])]
    for at, (name, values) in enumerate(zip(names, correlations.values(), strict=True)):
        ax.plot(values, ".-", color=None if at else INK, lw=1, label=name)
    ax.set(xlabel="Lag, in steps", ylabel="Correlation", ylim=(-1.05, 1.05))
    _legend(ax)


def _legend(ax: Any) -> None:
    """With the labels as they are: matplotlib would hide one that starts with _, and parse a $."""
    labels = [line.get_label() for line in ax.lines]
    legend = ax.legend(
        ax.lines, [f" {x}" for x in labels], frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    tidy(ax, "y")
