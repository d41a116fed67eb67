"""A layer on integers, and the bound that keeps its sums within 32 bits."""

from typing import NamedTuple

import numpy as np

from ..._base.pickling import part
from .activations import INT32_MAX, FixedActivation, Integers


class Interval(NamedTuple):
    """Bounds that hold for any input."""

    low: Integers
    high: Integers

    @property
    def magnitude(self) -> Integers:
        return np.maximum(-self.low, self.high)


@part
class FixedLayer(NamedTuple):
    """``activation((x @ weights + bias) >> shifts)``. The bias holds the half that rounds."""

    weights: Integers  # (inputs, units)
    bias: Integers
    shifts: Integers
    activation: FixedActivation

    def __call__(self, values: Integers) -> Integers:
        # Sums below 2⁵³ are exact in float64, in any order, and its product is far quicker.
        sums = values.astype(np.float64) @ self.weights.astype(np.float64)
        return self.activation((sums.astype(np.int64) + self.bias) >> self.shifts)

    def may_overflow(self, inputs: Interval) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        """For each unit: |bias| + Σ|w|·max|x| bounds every partial sum, in any order."""
        return np.asarray(np.abs(self.bias) + inputs.magnitude @ np.abs(self.weights) > INT32_MAX)

    def activities(self, inputs: Interval) -> Interval:
        """Bounds on what enters the activation."""
        up, down = np.maximum(self.weights, 0), np.minimum(self.weights, 0)
        low, high = inputs.low @ up + inputs.high @ down, inputs.high @ up + inputs.low @ down
        return Interval((low + self.bias) >> self.shifts, (high + self.bias) >> self.shifts)

    def outputs(self, inputs: Interval) -> Interval:
        return Interval(*self.activation.bounds(*self.activities(inputs)))
