"""The memory that pruning will take, worked out before it starts, and the stages that fit it."""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._base.runtime import NoRoomError
from .backend import Backend
from .batches import PIECE_ROWS
from .graph import Trace
from .parts import Block, Map

# The sums of one stage take at most this share of the free memory. A further stage costs one pass,
# and a wrong estimate would cost the whole run.
_SUMS_SHARE = 0.25
_CACHE_SHARE = 0.25  # of that again, for repairs that a search may meet twice


class Staging(NamedTuple):
    stages: list[list[Map]]  # each takes a pass over the batches
    cached: int  # the repairs that there is room to keep


def staging_for(
    backend: Backend, trace: Trace, rows: int, blocks: Sequence[Block], widths: Mapping[Map, int]
) -> Staging:
    """``rows`` are those of the traced batch, and ``widths`` those of each map's sums. What cannot
    fit even one map at a time is refused."""
    algebras = {own: backend.algebra(own.weight.tensor) for own in widths}
    sums = {own: _bytes_of_sums(own, width) for own, width in widths.items()}
    passing, cutting = _passing(backend, trace, rows), _cutting(backend, blocks, widths)
    rooms: dict[str, float] = {}
    for place, algebra in {own.place: own for own in algebras.values()}.items():
        largest = max(size for own, size in sums.items() if algebras[own].place == place)
        free, need = algebra.free_bytes(), max(passing[place] + largest, cutting[place])
        if need > free:
            raise NoRoomError(
                f"pruning this model needs about {_size(need)} of {place} beside the model, and "
                f"{_size(free)} are free; make room, or prune fewer blocks with blocks="
            )
        rooms[place] = min(_SUMS_SHARE * free, free - max(passing[place], cutting[place]))

    stages, turns, loads = dict[int, list[Map]](), Counter[str](), Counter[str]()
    for own, size in sums.items():
        place = algebras[own].place
        if loads[place] and loads[place] + size > rooms[place]:
            turns[place], loads[place] = turns[place] + 1, 0
        loads[place] += size
        stages.setdefault(turns[place], []).append(own)
    if len(stages) > 1:
        _check_disk(sum(sums.values()) // 2)
    repair = max((4 * own.columns * own.outputs for own in widths), default=1)
    cached = min(2 * len(widths), int(_CACHE_SHARE * min(rooms.values(), default=0) / repair))
    return Staging([*stages.values()] or [[]], cached)


def _bytes_of_sums(own: Map, width: int) -> int:
    """Two triangles in float64: of the columns, and of the gradients on its narrower side."""
    return 4 * (width**2 + (own.outputs if own.window else min(own.columns, own.outputs)) ** 2)


def _passing(backend: Backend, trace: Trace, rows: int) -> Counter[str]:
    """What one piece leaves for the backward pass: each layer's outputs, as much again for the
    steps between layers, and as much for the gradients."""
    held, scale = Counter[str](), 3 * max(1, PIECE_ROWS // rows) * backend.has_gradients
    for step in trace.steps:
        if step.linear and (name := step.linear.stored[0].name):
            size = step.outputs[0].size * backend.stored(name).itemsize
            held[backend.algebra(name).place] += scale * size
    return held


def _cutting(backend: Backend, blocks: Sequence[Block], widths: Mapping[Map, int]) -> Counter[str]:
    """The copies of the tensors that change, and the matrices of the largest elimination."""
    held, most = Counter[str](), Counter[str]()
    for name in {name for block in blocks for name in block.tensors}:
        tensor = backend.stored(name)
        held[backend.algebra(name).place] += math.prod(tensor.shape) * tensor.itemsize
    for readers in [*(block.readers for block in blocks), *([own] for own in widths)]:
        algebra = backend.algebra(readers[0].weight.tensor)
        values = (widths[own] * (algebra.peak * widths[own] + 24 * own.outputs) for own in readers)
        most[algebra.place] = max(most[algebra.place], sum(values))
    return held + most


def _check_disk(need: int) -> None:
    if need > (free := shutil.disk_usage(folder := tempfile.gettempdir()).free):
        raise NoRoomError(
            f"this model's sums do not all fit in memory, and need {_size(need)} in {folder}, "
            f"where {_size(free)} are free; set TMPDIR, or prune fewer blocks with blocks="
        )


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
