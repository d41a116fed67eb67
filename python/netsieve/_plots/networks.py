"""The network before and after shrinking, side by side."""

from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .._network import Network
from .._types import Floats, Indices
from .canvas import DROPPED, INK, KEPT, axes_for, counted, labels_for

if TYPE_CHECKING:
    from .._shrinking.result import ShrinkResult

NETWORKS_SIZE = (9.5, 5.2)
_MOST_NODES = 128  # of a wider layer, an even sample is drawn
_MOST_LABELS = 28
_LABEL_LENGTH = 22
# Each half is 1 wide: the inputs' names, then the layers between these two places.
_FIRST, _LAST = 0.38, 0.96


def plot_shrink(result: "ShrinkResult", ax: Any = None) -> Any:
    """Kept inputs are blue, and darker lines are larger weights."""
    ax = axes_for(ax, NETWORKS_SIZE)
    kept = set(result.network.input_names)
    halves = (("Before", result.full_network), ("After", result.network))
    for left, (title, network) in enumerate(halves):
        _draw(ax, network, left, kept)
        caption = f"{title}: {counted(network.n_parameters, 'parameter')}"
        ax.text(left + (_FIRST + _LAST) / 2, 0.55, caption, ha="center", weight="bold", color=INK)
    ax.set(xlim=(0, 2.05), ylim=(-0.64, 0.61))
    ax.set_axis_off()
    return ax


def _draw(ax: Any, network: Network, left: float, kept: Collection[str]) -> None:
    names = network.input_names
    sizes = [len(names), *(layer.units for layer in network._layers)]
    nouns = ["input", *["unit"] * len(network.hidden_layer_sizes), "output"]
    places = left + np.linspace(_FIRST, _LAST, len(sizes))
    nodes = [np.linspace(0, size - 1, min(size, _MOST_NODES)).round().astype(int) for size in sizes]
    heights = [_heights(len(shown)) for shown in nodes]
    for (a, b), strengths in zip(pairwise(range(len(sizes))), _strengths(network), strict=True):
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


def _strengths(network: Network) -> list[Floats]:
    """The size of each connection. A categorical column's features count together, and a radial
    unit sees all of its inputs alike."""
    first, *later = (
        layer.weights**2 if layer.centers is None else np.ones((len(layer.weights), layer.units))
        for layer in network._layers
    )
    starts: Indices = network._encoding.starts
    by_column = np.array([first[a:b].sum(axis=0) for a, b in pairwise(starts)])
    return [np.sqrt(s) for s in (by_column.reshape(len(starts) - 1, first.shape[1]), *later)]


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
