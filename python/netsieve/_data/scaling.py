"""Clipping and standardising a whole matrix of numbers at once."""

from typing import NamedTuple

import numpy as np

from .._base.checks import is_moderate
from .._base.types import Floats

_CACHED_VALUES = 2**14


class PlainNumbers(NamedTuple):
    """Each column's feature is ``(clip(x, low, high) - offset) / scale``."""

    offsets: Floats
    scales: Floats
    lows: Floats
    highs: Floats

    def apply(self, matrix: Floats) -> Floats | None:
        """The features, or None if a value is a gap or past the limit."""
        features, height = np.empty(matrix.shape), max(1, _CACHED_VALUES // matrix.shape[1])
        # A block stays in the cache for all passes, and repeated vectors spare NumPy a short
        # inner loop for each row.
        vectors = [np.tile(v, (height, 1)) for v in self] if len(matrix) > 4 * height else None
        height = height if vectors else len(matrix)
        for start in range(0, len(matrix), height):
            block, out = matrix[start : start + height], features[start : start + height]
            offsets, scales, lows, highs = (v[: len(block)] for v in vectors) if vectors else self
            if not is_moderate(block):
                return None
            np.minimum(np.maximum(block, lows, out=out), highs, out=out)
            out -= offsets
            out /= scales
        return features
