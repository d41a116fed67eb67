"""The proof that a model's parts were understood: a trial cut.

Some groups are removed from all of a block's tensors. What its readers are then given, and the
model's outputs, must be those of the full model without weight on the removed ones. Without a
layer, the outputs must be those of the full model in which that layer does nothing.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .backend import Backend, Run, Watch
from .comparing import agree, comparable
from .cutting import cut_tensors, muted_variant, staying
from .graph import Array
from .parts import Block, Layer, Shape
from .rows import channel_rows

_Stack: TypeAlias = Sequence[Block]  # blocks that can only be cut together


class Proof(NamedTuple):
    failed: dict[Block, str]  # with the reason for each
    tied: list[list[Block]]  # those that hold only if they are cut alike


def prove_blocks(backend: Backend, blocks: Sequence[Block], batch: Any) -> Proof:
    def failure(stacks: Sequence[_Stack]) -> str | None:
        own = [block for stack in stacks for block in stack]
        return _cut_failure(backend, own, batch) if own else None

    failed: dict[Block, str] = {}
    for stacks in _alike(blocks) if failure([blocks]) else ():
        members = [block for stack in stacks for block in stack]
        if (reason := failure(stacks)) is None:
            continue
        if any(failure(stacks) is None for _ in backend.mendings(members)):
            continue
        if all(failure([stack]) for stack in (stacks[0], stacks[-1])):
            failed |= dict.fromkeys(members, reason)
        else:
            failed |= _halving(stacks, failure)
    # Alike blocks may share a tensor that the first of them makes, by its own size.
    kinds = [own for own in _alike([b for b in blocks if b not in failed]) if len(own) > 1]
    doubtful = kinds if failure([stack for own in kinds for stack in own[::2]]) else []
    return Proof(failed, [[b for s in own for b in s] for own in doubtful if failure(own[::2])])


def _alike(blocks: Sequence[Block]) -> list[list[_Stack]]:
    """Those whose names differ only in their numbers."""
    kinds = defaultdict[str, dict[str, list[Block]]](dict)
    for block in blocks:
        kinds[re.sub(r"\d+", "", block.name) + block.part].setdefault(block.stack, []).append(block)
    return [list(own.values()) for own in kinds.values()]


def _halving(
    stacks: Sequence[_Stack], failure: Callable[[Sequence[_Stack]], str | None]
) -> dict[Block, str]:
    if (reason := failure(stacks)) is None:
        return {}
    if len(stacks) == 1:
        return dict.fromkeys(stacks[0], reason)
    half = len(stacks) // 2
    return _halving(stacks[:half], failure) | _halving(stacks[half:], failure)


def _cut_failure(backend: Backend, blocks: Sequence[Block], batch: Any) -> str | None:
    rng, part = np.random.default_rng(0), blocks[0].part
    # The first group always goes, so that all the others change places.
    kept = {b: np.sort(1 + rng.permutation(b.width - 1)[: 3 * b.width // 4]) for b in blocks}
    watch = Watch(list(dict.fromkeys(reader for block in blocks for reader in block.readers)))
    expected, masks = backend.run(muted_variant(backend, kept), batch, watch), staying(kept)
    shape = Shape({block: len(groups) for block, groups in kept.items()})
    variant = partial(backend.variant, cut_tensors(backend, kept), shape)
    found = _attempt(lambda: backend.run(variant(), batch, watch))
    if isinstance(found, str):
        return f"the model does not run with fewer {part} in it ({found})"
    ours = [channel_rows(sight) for sight in found.sights]
    theirs = [channel_rows(sight)[:, masks[sight.map.weight]] for sight in expected.sights]
    if not _all_agree(comparable(found) + ours, _checked(expected) + theirs, backend.tolerance):
        return f"its {part} depend on each other, or on their places: a trial cut changed the rest"
    return None


def unproven_layers(backend: Backend, layers: Sequence[Layer], batch: Any) -> dict[Layer, str]:
    """Removing a family's first layer moves all the others. If that holds, any removal does."""
    failed, proven = {}, set()
    for layer in layers:
        if layer.span.family in proven:
            continue
        found = _attempt(partial(_run_without, backend, layer, batch))
        expected = _checked(backend.run(backend.bypassed(layer), batch))
        if isinstance(found, str):
            failed[layer] = f"the model does not run without it ({found})"
        elif not _all_agree(comparable(found), expected, backend.tolerance):
            failed[layer] = "the layers after it depend on their places"
        else:
            proven.add(layer.span.family)
    return failed


def _run_without(backend: Backend, layer: Layer, batch: Any) -> Run:
    return backend.run(backend.variant({}, Shape({}, frozenset([layer]))), batch)


def stays_the_same(backend: Backend, variant: Any, batch: Any) -> bool:
    """Whether a variant gives the same outputs once it is finished."""
    found = _attempt(lambda: backend.run(backend.finished(variant), batch))
    expected = comparable(backend.run(variant, batch))
    return isinstance(found, Run) and _all_agree(comparable(found), expected, backend.tolerance)


def _attempt(run: Callable[[], Run]) -> Run | str:
    try:
        return run()
    except MemoryError:
        raise
    except Exception as error:  # whatever the model's own code raises
        return str(error).strip().partition("\n")[0] or type(error).__name__


def _checked(run: Run) -> list[Array]:
    outputs = comparable(run)
    if not all(np.isfinite(output).all() for output in outputs):
        raise ValueError("the model's outputs on the first batch hold NaN or inf")
    return outputs


def _all_agree(ours: Sequence[Array], theirs: Sequence[Array], tolerance: float) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(agree(*pair, tolerance) for pair in pairs)
