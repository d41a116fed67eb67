"""Gives each channel of a pruned convolutional network its original mean and spread.

Least squares shrinks what it cannot explain, and ReLU then passes on less than it did, layer after
layer. So the layers are rescaled in their order, each as the earlier ones now feed it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.types import Floats
from .backend import Backend, Watch
from .graph import Array, Axis
from .parts import Map, Shape
from .rows import activity_of

_MOST_STAGES = 8  # each takes a pass over the sample
_MOST_SCALE = 2.0


def matched(
    backend: Backend,
    maps: Sequence[Map],
    given: Mapping[str, Array],
    shape: Shape,
    masks: Mapping[Axis, Array],
    sample: Sequence[Any],
) -> dict[str, Array]:
    """``given`` holds the tensors that the cut changed, and ``masks`` the entries that stayed."""
    tensors, wanted = dict(given), _moments(backend, backend.full, maps, {}, sample)
    size = -(-len(maps) // _MOST_STAGES)
    for stage in (maps[start : start + size] for start in range(0, len(maps), size)):
        found = _moments(backend, backend.variant(tensors, shape), stage, tensors, sample)
        for own, (mean, spread) in found.items():
            name, axis = own.weight.tensor, 1 - own.weight.axis
            old_mean, old_spread = wanted[own][:, masks.get(Axis(name, axis), slice(None))]
            scale = (old_spread / spread.clip(1e-30)).clip(1 / _MOST_SCALE, _MOST_SCALE)
            weights = np.moveaxis(_tensor(backend, tensors, name), axis, -1)
            tensors[name] = np.moveaxis(weights * scale.astype(weights.dtype), -1, axis)
            if own.bias is not None:
                bias = _tensor(backend, tensors, own.bias.tensor)
                shift = own.bias.sign * (old_mean - scale * mean).reshape(bias.shape)
                # The repair's own shift is replaced, so it starts from the original's entries.
                full = _tensor(backend, {}, own.bias.tensor).ravel()[
                    masks.get(Axis(name, axis), slice(None))
                ]
                tensors[own.bias.tensor] = full.reshape(bias.shape) + shift
    return tensors


def _tensor(backend: Backend, tensors: Mapping[str, Array], name: str) -> Array:
    return backend.algebra(name).host(tensors[name] if name in tensors else backend.stored(name))


def _moments(
    backend: Backend,
    variant: Any,
    maps: Sequence[Map],
    tensors: Mapping[str, Array],
    sample: Sequence[Any],
) -> dict[Map, Floats]:
    """(2, outputs) for each map's product: the mean, if a bias can move it, and the spread."""
    products: dict[Map, list[Array]] = {}
    for batch in sample:
        for sight in backend.run(variant, batch, Watch(maps)).sights:
            own = sight.map
            weights = np.moveaxis(
                _tensor(backend, tensors, own.weight.tensor), 1 - own.weight.axis, -1
            )
            columns = activity_of(sight, [], np.random.default_rng(0)).columns
            products.setdefault(own, []).append(columns @ weights.reshape(columns.shape[1], -1))
    moments = {}
    for own, parts in products.items():
        rows = np.concatenate(parts).astype(np.float64)
        mean = rows.mean(axis=0) * (own.bias is not None)
        moments[own] = np.array([mean, np.sqrt(np.square(rows - mean).mean(axis=0))])
    return moments
