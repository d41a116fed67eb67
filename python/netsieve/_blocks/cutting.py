"""Variants of a model with fewer groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.types import Indices
from .backend import Backend
from .graph import Array, Axis
from .parts import Block, Map, Shape
from .repairing import Repair


def weights_of(backend: Backend, own: Map) -> Array:
    """(columns, outputs)."""
    tensor = backend.tensor(own.weight.tensor)
    return np.moveaxis(tensor, 1 - own.weight.axis, -1).reshape(own.columns, own.outputs)


def as_stored(backend: Backend, own: Map, weights: Array) -> Array:
    """The inverse of ``weights_of``."""
    shape = backend.tensor(own.weight.tensor).shape
    return np.moveaxis(weights.reshape(own.inputs, *shape[2:], -1), -1, 1 - own.weight.axis)


def staying(kept: Mapping[Block, Indices]) -> dict[Axis, Array]:
    """For each axis that is cut, which of its entries stay."""
    masks: dict[Axis, Array] = {}
    for block, groups in kept.items():
        stays = np.isin(np.r_[: block.width, -1], np.r_[groups, -1])
        for axis, places in block.axes.items():
            masks[axis] = stays[places] & masks.get(axis, True)
    return masks


def cut_tensors(
    backend: Backend, kept: Mapping[Block, Indices], repairs: Mapping[Map, Repair]
) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    for own, (columns, change, shift, _) in repairs.items():
        weights = weights_of(backend, own).copy()
        weights[columns] += change
        tensors[own.weight.tensor] = as_stored(backend, own, weights)
        if own.bias is not None and shift is not None:
            bias = backend.tensor(own.bias.tensor)
            tensors[own.bias.tensor] = bias + own.bias.sign * shift.reshape(bias.shape)
    # One block's reader may be the next one's first layer, so its outputs go after its repair.
    for (name, axis), stays in staying(kept).items():
        tensor = tensors[name] if name in tensors else backend.tensor(name)
        tensors[name] = tensor.compress(stays, axis)
    return tensors


def unrepaired_variant(backend: Backend, shape: Shape) -> Any:
    """As quick and as large as any other of this shape."""
    kept = {block: np.arange(width) for block, width in shape.cut.items()}
    return backend.variant(cut_tensors(backend, kept, {}), shape)


def muted_variant(backend: Backend, kept: Mapping[Block, Indices]) -> Any:
    """The model at its full size, with no weight on the groups that are not kept."""
    masks, tensors = staying(kept), {}
    for own in {reader for block in kept for reader in block.readers}:
        stays = masks[own.weight].repeat(own.taps)[:, None]
        tensors[own.weight.tensor] = as_stored(backend, own, weights_of(backend, own) * stays)
    return backend.variant(tensors, Shape({}))
