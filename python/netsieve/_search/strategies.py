"""The ways to move through subsets."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from .._base.checks import check_count
from .._base.pickling import public


@public
@dataclass(frozen=True)
class PTA:
    """Plus l and take away r: ``add`` best additions, then ``remove`` best removals, repeated.

    With ``add > remove`` the subset grows from nothing. With ``add < remove`` it is pruned from
    a subset of full rank.
    """

    add: int
    remove: int

    def __post_init__(self) -> None:
        if check_count("add", self.add, 0) == check_count("remove", self.remove, 0):
            raise ValueError(f"add and remove must differ, but both are {self.add}")


@public
@dataclass(frozen=True)
class Swap:
    """SFFS, then best exchanges of a selected column for another, for as long as they help.

    ``effort`` times after that, a few random columns of the best subset are replaced, and the
    exchanges start again. The work grows with ``effort``, and does not depend on a clock.
    """

    effort: int = 200

    def __post_init__(self) -> None:
        check_count("effort", self.effort, 0)


Strategy: TypeAlias = str | PTA | Swap

_NAMED: dict[str, Strategy] = {
    "forward": PTA(1, 0),
    "backward": PTA(0, 1),
    "sffs": "sffs",
    "swap": Swap(),
}


def check_strategy(strategy: Any) -> Strategy:
    """A PTA, a Swap, or "sffs"."""
    if isinstance(strategy, PTA | Swap):
        return strategy
    if isinstance(strategy, str) and strategy in _NAMED:
        return _NAMED[strategy]
    raise ValueError(
        f"strategy must be one of {', '.join(map(repr, _NAMED))}, PTA(add, remove) or "
        f"Swap(effort); got {strategy!r}"
    )


def label_of(strategy: Strategy) -> str:
    if isinstance(strategy, PTA):
        names = {(1, 0): "forward", (0, 1): "backward"}
        return names.get((strategy.add, strategy.remove), f"PTA({strategy.add}, {strategy.remove})")
    return "swap" if isinstance(strategy, Swap) else "SFFS"
