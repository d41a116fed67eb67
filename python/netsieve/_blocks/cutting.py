"""Variants of a model with fewer units."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Indices
from .backend import Array, Backend
from .graph import Block


class Cut(NamedTuple):
    """The units that a block keeps, and the repair of its last layer."""

    block: Block
    kept: Indices
    change: Floats | None = None  # (kept, outputs), added to the weights
    shift: Floats | None = None  # (outputs), added to the bias
    refined: Mapping[str, Array] | None = None  # cut tensors that replace those made from the above


def last_weights(backend: Backend, block: Block) -> Array:
    """(width, outputs)."""
    return np.moveaxis(backend.tensor(block.weight.tensor), block.weight.axis, 0)


def cut_variant(backend: Backend, cuts: Sequence[Cut]) -> Any:
    widths = {cut.block: len(cut.kept) for cut in cuts}
    return backend.variant(cut_tensors(backend, cuts), widths)


def cut_tensors(backend: Backend, cuts: Sequence[Cut]) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    for block, kept, change, shift, _ in cuts:
        weights = backend.tensor(block.weight.tensor).take(kept, block.weight.axis)
        if change is not None:
            weights += np.moveaxis(change, 0, block.weight.axis)
        tensors[block.weight.tensor] = weights
        if block.bias is not None and shift is not None:
            tensors[block.bias] = backend.tensor(block.bias) + shift
    # One block's last layer may be the next one's first, so its outputs go after its repair.
    for block, kept, *_ in cuts:
        for name, axis in block.sliced:
            tensor = tensors[name] if name in tensors else backend.tensor(name)
            starts = np.arange(0, tensor.shape[axis], block.width)
            tensors[name] = tensor.take(np.add.outer(starts, kept).ravel(), axis)
    for cut in cuts:
        tensors |= cut.refined or {}
    return tensors


def muted_variant(backend: Backend, cuts: Sequence[Cut]) -> Any:
    """The model at its full size, with no weight on the units that the cuts remove."""
    tensors = {}
    for block, kept, *_ in cuts:
        stays = np.isin(np.arange(block.width), kept)
        along = np.expand_dims(stays, 1 - block.weight.axis)
        tensors[block.weight.tensor] = backend.tensor(block.weight.tensor) * along
    return backend.variant(tensors, {})
