"""The proof that blocks were understood: a trial cut.

Some units are removed from all of a block's tensors, and the rest are shuffled. The units that
are left, and the model's outputs, must then be those of the full model without weight on the
removed ones. Shuffling alone would miss a width that is written into the model's code.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .backend import Backend
from .comparing import agree, comparable
from .cutting import Cut, cut_variant, muted_variant
from .graph import Block


def unproven(backend: Backend, blocks: Sequence[Block], batch: Any) -> dict[Block, str]:
    """The reason for each block that fails. Halving finds a few among many in few trials."""
    reason = _failure(backend, blocks, batch) if blocks else None
    if reason is None:
        return {}
    if len(blocks) == 1:
        return {blocks[0]: reason}
    half = len(blocks) // 2
    return unproven(backend, blocks[:half], batch) | unproven(backend, blocks[half:], batch)


def _failure(backend: Backend, blocks: Sequence[Block], batch: Any) -> str | None:
    rng = np.random.default_rng(0)
    kept = {block: rng.permutation(block.width)[: 3 * block.width // 4] for block in blocks}
    cuts = [Cut(*item) for item in kept.items()]
    expected = backend.run(muted_variant(backend, cuts), batch, blocks)
    if not all(np.isfinite(output).all() for output in comparable(expected)):
        raise ValueError("the model's outputs on the first batch hold NaN or inf")
    try:
        found = backend.run(cut_variant(backend, cuts), batch, blocks)
    except MemoryError:
        raise
    except Exception as error:  # whatever the model's own code raises
        first_line = str(error).strip().partition("\n")[0]
        return f"the model does not run with fewer units in it ({first_line})"
    ours = [*comparable(found), *(activity.units for activity in found.activities)]
    theirs = [*comparable(expected), *(a.units[:, kept[a.block]] for a in expected.activities)]
    pairs = zip(ours, theirs, strict=False)
    if len(ours) != len(theirs) or not all(agree(*pair, backend.tolerance) for pair in pairs):
        return "its units depend on each other, or on their places: a trial cut changed the rest"
    return None
