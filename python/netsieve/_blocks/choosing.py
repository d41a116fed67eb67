"""Which blocks the user's names stand for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._base.checks import check_count, suggestion
from .parts import Block, Layer


def blocks_named(name: Any, blocks: Sequence[Block], skipped: Mapping[str, str]) -> list[Block]:
    """The block with this first layer, or else this last layer, or else all inside this module."""
    if not isinstance(name, str):
        raise TypeError(f"a block is given by its name, such as 'layers.0.linear1'; got {name!r}")
    found = [block for block in blocks if name in block.layers[:-1]]
    if not found and name in skipped:
        raise ValueError(f"{name!r} cannot be pruned: {skipped[name]}")
    inside = (f"{name}.", f"{name.rstrip('/')}/")
    found = (
        found
        or [block for block in blocks if name == block.layers[-1]]
        or [block for block in blocks if block.name.startswith(inside)]
    )
    if not found:
        names = [block.name for block in blocks]
        listed = ", ".join(map(repr, names[:6])) + (", ..." if len(names) > 6 else "")
        hint = suggestion(name, names) or f"; the blocks are {listed}"
        raise ValueError(f"there is no block {name!r}{hint}")
    return found


def chosen(
    names: Collection[str],
    blocks: Sequence[Block],
    layers: Sequence[Layer],
    skipped: Mapping[str, str],
) -> tuple[list[Block], list[Layer]]:
    stacks, inside = set[str](), set[Layer]()
    for name in names:
        own = {layer for layer in layers if f"{layer.name}.".startswith(f"{name}.")}
        if not own or any(block.name.startswith(f"{name}.") for block in blocks):
            stacks.update(block.stack for block in blocks_named(name, blocks, skipped))
        inside |= own
    return [b for b in blocks if b.stack in stacks], [own for own in layers if own in inside]


def named_widths(
    sizes: Mapping[str, int], blocks: Sequence[Block], skipped: Mapping[str, str]
) -> dict[Block, int]:
    widths = {
        block: check_count(f"keep[{name!r}]", size, 1, block.width)
        for name, size in sizes.items()
        for block in blocks_named(name, blocks, skipped)
    }
    stacks = {block.stack: width for block, width in widths.items()}
    return {block: stacks[block.stack] for block in blocks if block.stack in stacks}
