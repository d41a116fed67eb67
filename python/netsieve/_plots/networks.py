"""The network before and after shrinking, side by side."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.printing import counted
from .._base.types import Floats
from .canvas import DROPPED, INK, KEPT, axes_for, labels_for

NETWORKS_SIZE = (9.5, 5.2)
_MOST_NODES = 128  # of a wider layer, an even sample is drawn
_MOST_LABELS = 28
_LABEL_LENGTH = 22
# Each half is 1 wide: the inputs' names, then the layers between these two places.
_FIRST, _LAST = 0.38, 0.96


class Wiring(NamedTuple):
    input_names: tuple[str, ...]
    strengths: list[Floats]  # for each layer, the size of each connection: (inputs, units)
    n_parameters: int


def plot_shrink(before: Wiring, after: Wiring, ax: Any = None) -> Any:
    """Kept inputs are blue, and darker lines are larger weights."""
    ax = axes_for(ax, NETWORKS_SIZE)
    kept = set(after.input_names)
    halves = (("Before", before), ("After", after))
    for left, (title, network) in enumerate(halves):
        _draw(ax, network, left, kept)
        caption = f"{title}: {counted(network.n_parameters, 'parameter')}"
        ax.text(left + (_FIRST + _LAST) / 2, 0.55, caption, ha="center", weight="bold", color=INK)
    ax.set(xlim=(0, 2.05), ylim=(-0.64, 0.61))
    ax.set_axis_off()
    return ax


def _draw(ax: Any, network: Wiring, left: float, kept: Collection[str]) -> None:
    names = network.input_names
    sizes = [len(names), *(layer.shape[1] for layer in network.strengths)]
    nouns = ["input", *["unit"] * (len(sizes) - 2), "output"]
    places = left + np.linspace(_FIRST, _LAST, len(sizes))
    nodes = [np.linspace(0, size - 1, min(size, _MOST_NODES)).round().astype(int) for size in sizes]
    heights = [_heights(len(shown)) for shown in nodes]
    for (a, b), strengths in zip(pairwise(range(len(sizes))), network.strengths, strict=True):
        _connect(ax, places[[a, b]], heights[a], heights[b], strengths[np.ix_(nodes[a], nodes[b])])
    first = [KEPT if names[index] in kept else DROPPED for index in nodes[0]]
    for depth, (x, y) in enumerate(zip(places, heights, strict=True)):
        area = min(40, (200 / max(len(y), 1)) ** 2)
        ax.scatter(np.full(len(y), x), y, s=area, c=INK if depth else first, lw=0, zorder=3)
        caption = counted(sizes[depth], nouns[depth]).replace(" ", "\n")
        ax.text(x, -0.54, caption, ha="center", va="top", fontsize=9, color=INK)
    if len(names) <= _MOST_LABELS:
        style = {"ha": "right", "va": "center", "fontsize": 8, "parse_math": False}
        for name, label, y in zip(names, labels_for(names, _LABEL_LENGTH), heights[0], strict=True):
            ax.text(places[0] - 0.02, y, label, color=KEPT if name in kept else "#7b848e", **style)


def _heights(count: int) -> Floats:
    """Centred on 0, the first on top, and never more than 1 in all."""
    gap = min(0.08, 1 / max(count - 1, 1))
    return gap * ((count - 1) / 2 - np.arange(count, dtype=np.float64))


def _connect(ax: Any, x: Floats, sources: Floats, ends: Floats, strengths: Floats) -> None:
    """One broken line for each of a few shades, which keeps a vector picture small."""
    if not strengths.any():
        return
    shades = np.ceil(4 * strengths / strengths.max())
    darkest = min(0.7, 9 / np.sqrt(strengths.size))
    for shade in range(1, 5):
        source, end = np.nonzero(shades == shade)
        y = np.column_stack([sources[source], ends[end], np.full(len(end), np.nan)])
        alpha = darkest * (shade / 4) ** 1.5
        ax.plot(np.tile([*x, np.nan], len(end)), y.ravel(), color=INK, lw=0.5, alpha=alpha)
