"""Which blocks must keep to one width, and the widths that they may have."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .backend import Dial
from .parts import Block


def free_dials(blocks: Sequence[Block], tied: Sequence[Sequence[Block]]) -> list[Dial]:
    leaders = {block: own[0] for own in tied for block in own}
    sets = defaultdict[str, list[Block]](list)
    for block in blocks:
        sets[leaders.get(block, block).stack].append(block)
    return list(map(_one_share, sets.values()))


def uniform_dials(blocks: Sequence[Block]) -> list[Dial]:
    """One width for all units, and one for all heads. Channels keep one share instead, since each
    stage of a convolutional network has a width of its own."""
    parts = defaultdict[str, list[Block]](list)
    for block in blocks:
        parts[block.part].append(block)
    return [(_one_share if part == "channels" else _one_width)(own) for part, own in parts.items()]


def _one_width(blocks: Sequence[Block]) -> Dial:
    """A block that is narrower than that stays whole."""
    full = np.array([block.width for block in blocks])
    return Dial((*blocks,), np.minimum.outer(np.arange(full.max(), 0, -1), full))


def _one_share(blocks: Sequence[Block]) -> Dial:
    full = np.array([block.width for block in blocks])
    shares = np.arange(full.max(), 0, -1) / full.max()
    return Dial((*blocks,), np.rint(np.outer(shares, full)).clip(1).astype(np.intp))


def in_multiples(dial: Dial, multiple: int, *, least_width: int = 0) -> Dial:
    """Each width that is not the full one becomes a multiple; for heads, that of their columns.
    Blocks below ``least_width`` are left as they are."""
    full = dial.rungs[0]
    sizes = np.array([b.each(b.readers[0].weight) if b.part == "heads" else 1 for b in dial.blocks])
    steps = np.where(full < least_width, 1, multiple // np.gcd(multiple, sizes))
    if dial.is_exact:
        fits = ((dial.rungs % steps == 0) | (dial.rungs == full)).all(axis=1)
        return dial._replace(rungs=dial.rungs[fits])
    rounded = np.minimum(-(-dial.rungs // steps) * steps, full)
    return dial._replace(rungs=np.unique(rounded, axis=0)[::-1])


def at_share(dial: Dial, share: float) -> dict[Block, int]:
    """The widths that keep most nearly this share of its groups."""
    totals = dial.rungs[::-1].sum(axis=1)
    return widths_at(dial, len(totals) - 1 - int(np.abs(totals - share * totals[-1]).argmin()))


def widths_at(dial: Dial, rung: int) -> dict[Block, int]:
    return dict(zip(dial.blocks, dial.rungs[rung].tolist(), strict=True))
