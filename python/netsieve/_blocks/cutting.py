"""Variants of a model with fewer groups."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.types import Indices
from .algebra import Placed
from .backend import Backend
from .graph import Array, Axis
from .parts import Block, Map, Shape
from .repairing import Repair


def weights_of(backend: Backend, own: Map) -> Placed:
    """(columns, outputs), not to be written to."""
    algebra = backend.algebra(own.weight.tensor)
    tensor = algebra.array(backend.stored(own.weight.tensor))
    return algebra.xp.moveaxis(tensor, 1 - own.weight.axis, -1).reshape(own.columns, own.outputs)


def as_stored(backend: Backend, own: Map, weights: Placed) -> Placed:
    """The inverse of ``weights_of``."""
    xp, shape = backend.algebra(own.weight.tensor).xp, backend.stored(own.weight.tensor).shape
    return xp.moveaxis(weights.reshape(own.inputs, *shape[2:], -1), -1, 1 - own.weight.axis)


def staying(kept: Mapping[Block, Indices]) -> dict[Axis, Array]:
    """For each axis that is cut, which of its entries stay."""
    masks: dict[Axis, Array] = {}
    for block, groups in kept.items():
        stays = np.isin(np.r_[: block.width, -1], np.r_[groups, -1])
        for axis, places in block.axes.items():
            masks[axis] = stays[places] & masks.get(axis, True)
    return masks


def cut_tensors(
    backend: Backend, kept: Mapping[Block, Indices], repairs: Iterable[tuple[Map, Repair]] = ()
) -> dict[str, Any]:
    """Each repair is done with before the next is asked for."""
    tensors, masks = dict[str, Any](), dict[str, dict[int, Array]]()
    for (name, axis), stays in staying(kept).items():
        masks.setdefault(name, {})[axis] = stays
    # One block's reader may be the next one's first layer, so its outputs go after its repair.
    for own, (columns, change, shift, _) in repairs:
        algebra = backend.algebra(own.weight.tensor)
        weights = algebra.array(weights_of(backend, own), copy=True)
        weights[columns] += change
        repaired = {own.weight.tensor: as_stored(backend, own, weights)}
        if own.bias is not None and shift is not None:
            bias = algebra.array(backend.stored(own.bias.tensor))
            repaired[own.bias.tensor] = bias + own.bias.sign * shift.reshape(bias.shape)
        tensors |= {n: backend.cut(n, values, masks.get(n, {})) for n, values in repaired.items()}
    return tensors | {n: backend.cut(n, None, own) for n, own in masks.items() if n not in tensors}


def unrepaired_variant(backend: Backend, shape: Shape) -> Any:
    """As quick and as large as any other of this shape."""
    kept = {block: np.arange(width) for block, width in shape.cut.items()}
    return backend.variant(cut_tensors(backend, kept), shape)


def muted_variant(backend: Backend, kept: Mapping[Block, Indices]) -> Any:
    """The model at its full size, with no weight on the groups that are not kept."""
    masks, tensors = staying(kept), {}
    for own in {reader for block in kept for reader in block.readers}:
        name, stays = own.weight.tensor, masks[own.weight].repeat(own.taps)[:, None]
        weights = weights_of(backend, own) * backend.algebra(name).array(stays)
        tensors[name] = backend.cut(name, as_stored(backend, own, weights), {})
    return backend.variant(tensors, Shape({}))
