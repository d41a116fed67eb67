"""A quantized network as plain data. Making one proves that it cannot overflow."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._base.pickling import part
from ..._base.types import Floats
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..readings import readings_of
from .activations import INT16_MAX, INT32_MAX, FixedActivation, Integers
from .inputs import FixedInputs, Scaling
from .layers import FixedLayer, Interval

# The largest weight of each type. Values between layers are int16 in both.
WEIGHT_LIMITS = {"int16": INT16_MAX, "int8": 127}
MOST_SHIFT = 30


@part
@dataclass(frozen=True, eq=False)
class FixedModel:
    """``encoding`` gives the columns, their bounds and their fills, and ``input_scaling`` turns
    raw features into integers. ``output_scaling`` gives logits, or values in raw units with the
    target's transform still to be undone; the two stand in for every other offset and scale."""

    dtype: str
    encoding: Encoding
    input_scaling: Scaling
    layers: tuple[FixedLayer, ...]
    output_scaling: Scaling
    target: Target
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._check_shapes()
        self._check_scalings()
        for index, (layer, inputs) in enumerate(zip(self.layers, self.intervals(), strict=True)):
            if (
                (inputs.magnitude > INT16_MAX).any()
                or (np.abs(layer.weights) > WEIGHT_LIMITS[self.dtype]).any()
                or ((layer.shifts < 0) | (layer.shifts > MOST_SHIFT)).any()
                or layer.may_overflow(inputs).any()
            ):
                raise ValueError(f"layer {index} could overflow its integers")

    @property
    def inputs(self) -> FixedInputs:
        return FixedInputs(self.encoding, self.input_scaling)

    def intervals(self) -> list[Interval]:
        """Bounds on what enters each layer."""
        intervals = [self.inputs.interval()]
        for layer in self.layers[:-1]:
            intervals.append(layer.outputs(intervals[-1]))
        return intervals

    def fixed_inputs(self, X: Any) -> Integers:
        return self.inputs.of_readings(readings_of(self.encoding, X))

    def fixed_outputs(self, inputs: Integers) -> Integers:
        """(rows, outputs or classes). The first of two classes that share a logit gets 0."""
        values = self.inputs.features(inputs)
        for layer in self.layers:
            values = layer(values)
        return np.hstack([0 * values, values]) if self.target.link == "logistic" else values

    def outputs(self, readings: Floats) -> Floats:
        """(rows, the target's width): the last layer's values as real numbers."""
        fixed = self.fixed_outputs(self.inputs.of_readings(readings))
        return self.output_scaling.real(fixed[:, -self.target.width :])

    def _check_shapes(self) -> None:
        if len(set(self.encoding.names)) != len(self.encoding.names):
            raise ValueError("input_names must all differ")
        sizes = [self.encoding.width, *(len(layer.bias) for layer in self.layers)]
        for index, layer in enumerate(self.layers):
            expected = (sizes[index], sizes[index + 1])
            if layer.weights.shape != expected or layer.shifts.shape != expected[1:]:
                raise ValueError(f"layer {index} must have weights of shape {expected}")
        if not self.layers or not 0 < sizes[-1] == self.target.width:
            raise ValueError(f"the last layer must have {self.target.width or 'some'} outputs")
        if self.layers[-1].activation != FixedActivation("identity", INT32_MAX):
            raise ValueError("a network's last layer must be linear")

    def _check_scalings(self) -> None:
        """The C code keeps one exponent for a column's categories, and one for all logits."""
        inputs, outputs = self.input_scaling, self.output_scaling
        for scaling, size in ((inputs, self.encoding.width), (outputs, self.target.width)):
            if not scaling.offsets.shape == scaling.exponents.shape == (size,):
                raise ValueError(f"a scaling must have {size} offsets and exponents")
        shared = [(outputs, slice(None))] * isinstance(self.target, Labels)
        for column, start in zip(self.encoding.columns, self.encoding.starts, strict=False):
            if isinstance(column, CategoricalColumn | NumericColumn):
                own = slice(start + isinstance(column, NumericColumn), start + column.width)
                shared.append((inputs, own))
        if any(s.offsets[own].any() or len(set(s.exponents[own])) > 1 for s, own in shared):
            raise ValueError("logits, and a column's indicators, need one exponent and no offset")
