"""Which of a model's blocks are to be pruned, and which of them must share a width."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .backend import Backend
from .choosing import chosen_blocks, named_widths
from .finding import find_blocks
from .graph import Block
from .proof import unproven

_MOST_REASONS_SHOWN = 5
_MOST_REFINED_WEIGHTS = 2**19


class Plan(NamedTuple):
    blocks: list[Block]
    skipped: dict[str, str]
    groups: list[list[Block]] | None  # each keeps one width; None if the blocks compete
    widths: dict[Block, int] | None  # if the user gave them
    refined: list[Block]  # whose first layers are refitted too


def make_plan(
    backend: Backend,
    probe: Any,
    names: Collection[str] | None,
    sizes: Mapping[str, int] | None,
    uniform: bool | str,
    refine: bool | str,
) -> Plan:
    steps, idle = backend.trace(probe)
    found, skipped = find_blocks(steps, backend.layer_name)
    skipped = idle | skipped
    if not found:
        raise ValueError(_no_block(skipped))
    widths = None if sizes is None else named_widths(sizes, found, skipped)
    blocks = found if names is None else chosen_blocks(names, found, skipped)
    if widths is not None:
        blocks = [block for block in blocks if block in widths]
    configured = backend.one_width_groups(found)
    if uniform and configured and names is None and widths is None:
        governed = {block for group in configured for block in group}
        reason = "the configuration has no width of its own for it; pass uniform=False to prune it"
        skipped |= {block.name: reason for block in blocks if block not in governed}
        blocks = [block for block in blocks if block in governed]
    failed = unproven(backend, blocks, probe)
    skipped |= {block.name: reason for block, reason in failed.items()}
    blocks = [block for block in blocks if block not in failed]
    if not blocks:
        raise ValueError(_no_block(skipped))
    groups = _groups(blocks, configured, uniform)
    return Plan(blocks, skipped, groups, widths, _refined(blocks, refine))


def _refined(blocks: list[Block], refine: bool | str) -> list[Block]:
    """Not those in a chain, where one's first layer is another's last."""
    uses = Counter(name for block in blocks for name in block.tensors)

    def weights(block: Block) -> int:
        return sum(math.prod(step.linear.weight.shape) for step in block.steps if step.linear)

    alone = [block for block in blocks if refine and all(uses[n] == 1 for n in block.tensors)]
    return [block for block in alone if refine is True or weights(block) <= _MOST_REFINED_WEIGHTS]


def _groups(
    blocks: list[Block], configured: list[list[Block]], uniform: bool | str
) -> list[list[Block]] | None:
    if uniform is True:
        return [blocks]
    if not (uniform and configured):
        return None
    groups = [[block for block in group if block in blocks] for group in configured]
    others = [[block] for block in blocks if not any(block in group for group in groups)]
    return [group for group in groups + others if group]


def _no_block(skipped: Mapping[str, str]) -> str:
    reasons = [f"{name}: {reason}" for name, reason in skipped.items()]
    if len(reasons) > _MOST_REASONS_SHOWN:
        reasons[_MOST_REASONS_SHOWN:] = [f"and {len(reasons) - _MOST_REASONS_SHOWN} more"]
    return (
        "found no feed-forward block that can be pruned. A block is a linear layer, element-wise "
        "work, and one linear layer that alone reads the result"
    ) + "".join(f". {reason}" for reason in reasons)
