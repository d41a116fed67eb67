"""Performance or error against size."""

from collections.abc import Mapping
from typing import Any

from .._base.printing import counted
from .canvas import KEPT, MARK, axes_for, tidy

CURVE_SIZE = (7.5, 4.0)
_MOST_MARKERS = 40
_COLOURS = (KEPT, MARK, "#2e8b57", "#8250b5", "#b5323c", "#6b7280", "#b08a00")


def plot_elimination(
    performances: Mapping[int, float], label: str, ax: Any = None, chosen: int | None = None
) -> Any:
    """The performance at each number of inputs. Labels tell several curves on one axes apart."""
    ax = axes_for(ax, CURVE_SIZE)
    sizes = sorted(performances, reverse=True)
    _curve(ax, sizes, [performances[size] for size in sizes], label)
    if chosen is not None:
        level = performances[chosen]
        _ring(ax, chosen, level, f"chosen: {counted(chosen, 'input')}, {level:.3f}")
    if sizes[0] > _MOST_MARKERS and sizes[-1] > 0:  # the bend is usually among the last few
        ticks = [step * 10**power for power in range(7) for step in (1, 2, 5)]
        ticks = [tick for tick in ticks if sizes[-1] <= tick <= sizes[0]]
        if len(ticks) > 3:
            ax.set_xscale("log")
            ax.set_xticks(ticks, map(str, ticks))
            ax.minorticks_off()
    ax.set(xlabel="Inputs kept", ylabel="Performance")
    ax.legend(loc="lower right", frameon=False)
    return ax


def plot_search(
    sse: Mapping[int, float], label: str, ax: Any = None, chosen: int | None = None
) -> Any:
    """The error at each number of neurons. Labels tell several curves on one axes apart."""
    ax = axes_for(ax, CURVE_SIZE)
    sizes = sorted(sse)
    _curve(ax, sizes, [sse[size] for size in sizes], label)
    if chosen is not None and chosen in sizes:
        _ring(ax, chosen, sse[chosen], f"chosen: {counted(chosen, 'neuron')}")
    # Errors fall by orders of magnitude, but a logarithmic axis cannot show an exact fit.
    errors = [error for line in ax.lines for error in line.get_ydata()]
    is_steep = bool(errors) and 0 < 10 * min(errors) < max(errors)
    ax.set(xlabel="Neurons", ylabel="Sum of squared errors", yscale="log" if is_steep else "linear")
    ax.legend(loc="upper right", frameon=False)
    return ax


def _curve(ax: Any, sizes: list[int], values: list[float], label: str) -> None:
    colour = _COLOURS[len(ax.lines) % len(_COLOURS)]
    marker = "o" if len(sizes) <= _MOST_MARKERS else None
    ax.plot(sizes, values, color=colour, marker=marker, markersize=4, label=label)
    if len(ax.lines) == 1 and ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    tidy(ax, "both")


def _ring(ax: Any, size: int, value: float, label: str) -> None:
    ax.scatter(size, value, s=110, c="none", edgecolors=MARK, lw=2, zorder=3, label=label)
