"""What a map was given, as the rows of a least-squares problem."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .backend import Sight
from .comparing import as_rows
from .graph import Array, Window

# Neighbouring pixels tell little more than one of them, so an image gives a sample.
_MOST_POSITIONS = 256


class Activity(NamedTuple):
    """Without the rows of padding, and in float32."""

    columns: Array  # (rows, the map's columns), and then those of each tensor beside them
    output_gradients: Array | None
    column_gradients: Array | None
    inputs: Array | None


def channel_rows(sight: Sight) -> Array:
    """(rows, the map's inputs)."""
    return as_rows(np.moveaxis(sight.data, 1, -1) if sight.map.window else sight.data, sight.real)


def activity_of(
    sight: Sight, beside: Sequence[Array], rng: np.random.Generator, xp: Any = np
) -> Activity:
    """``beside`` holds tensors that are laid out as the map's outputs are. A dense map's may be
    those of ``xp``."""
    if sight.map.window is None:
        columns = [as_rows(each, sight.real) for each in (sight.data, *beside)]
        others = (None if each is None else as_rows(each, sight.real) for each in sight[3:])
        return Activity(xp.hstack(columns) if beside else columns[0], *others)
    patches = _patches(sight.data, sight.map.window)
    grid = patches.shape[1 : sight.data.ndim - 1]
    total = int(np.prod(grid))
    count = min(total, _MOST_POSITIONS)
    chosen = np.sort([rng.choice(total, count, replace=False) for _ in patches]).ravel()
    at = (np.arange(len(patches)).repeat(count), *np.unravel_index(chosen, grid))
    columns = [patches[at].reshape(len(chosen), -1), *(np.moveaxis(b, 1, -1)[at] for b in beside)]
    gradients = sight.output_gradients
    if gradients is not None:  # scaled to stand for all positions
        gradients = np.moveaxis(gradients, 1, -1)[at] * np.float32(np.sqrt(total / count))
    return Activity(np.hstack(columns) if beside else columns[0], gradients, None, None)


def _patches(data: Array, window: Window) -> Array:
    """A view of shape (examples, *positions, channels, *kernel)."""
    axes: Any = tuple(range(2, data.ndim))  # older NumPy's types allow only one
    reach = [(k - 1) * d + 1 for k, d in zip(window.kernel, window.dilations, strict=True)]
    views = sliding_window_view(np.pad(data, [(0, 0), (0, 0), *window.pads]), reach, axes)
    steps = (slice(None, None, step) for step in (1, 1, *window.strides, *window.dilations))
    return np.moveaxis(views[tuple(steps)], 1, data.ndim - 1)
