"""How a number of units is shared among blocks, and how few a score allows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._base.types import Floats
from .graph import Block

# The search for the smallest model ends when it knows the number of units to within this share.
_PRECISION = 0.02


def equal_widths(groups: Sequence[Sequence[Block]], share: float) -> dict[Block, int]:
    """Each group keeps about this share of its units, in blocks of one width. A block that is
    narrower than that stays whole."""
    widths: dict[Block, int] = {}
    for group in groups:
        full = np.array([block.width for block in group])
        totals = np.minimum.outer(np.arange(1, full.max() + 1), full).sum(axis=1)
        width = 1 + int(np.abs(totals - share * full.sum()).argmin())
        widths |= {block: min(width, block.width) for block in group}
    return widths


def competing_widths(costs: Mapping[Block, Floats], share: float) -> dict[Block, int]:
    """The cheapest removals of all blocks are made, until this share of the units is left.
    ``costs`` are those of each block's removals in their order, down to one unit."""
    total = sum(block.width for block in costs)
    # A removal cannot be made before those that precede it in its block.
    prices = np.concatenate([np.maximum.accumulate(each) for each in costs.values()])
    owners = np.repeat(np.arange(len(costs)), [len(each) for each in costs.values()])
    made = np.argsort(prices, kind="stable")[: total - round(share * total)]
    removed = np.bincount(owners[made], minlength=len(costs))
    return {block: block.width - int(count) for block, count in zip(costs, removed, strict=True)}


def least_share(holds: Callable[[float], bool], total: int) -> float:
    """The least share of ``total`` units that holds, by bisection. All of them are known to."""
    fails, enough = 0, total
    while enough - fails > max(1, _PRECISION * enough):
        middle = (fails + enough) // 2
        if holds(middle / total):
            enough = middle
        else:
            fails = middle
    return enough / total
