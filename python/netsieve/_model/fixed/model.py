"""A quantized network as plain data. Making one proves that it cannot overflow."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._base.pickling import part
from ..._base.types import Floats, Runtime
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..readings import readings_of
from .inputs import Corners, FixedInputs, Integers, Scaling

# The largest weight of each type. Values between layers are int16 in both.
WEIGHT_LIMITS = {"int16": 2**15 - 1, "int8": 127}


@part
@dataclass(frozen=True)
class FixedActivation:
    """A transfer function on integers, as the core's ``fixed::FixedActivation`` defines it."""

    form: str
    limit: int
    table: tuple[int, ...]
    bits: int


@part
class FixedLayer(NamedTuple):
    """``activation((x @ weights + bias) >> shifts)``. The bias holds the half that rounds."""

    weights: Integers  # (inputs, units)
    bias: Integers
    shifts: Integers
    activation: FixedActivation

    @property
    def units(self) -> int:
        return len(self.bias)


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
    curves: tuple[Corners, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.encoding.names)) != len(self.encoding.names):
            raise ValueError("input_names must all differ")
        if not self.layers or not 0 < self.layers[-1].units == self.target.width:
            raise ValueError(f"the last layer must have {self.target.width or 'some'} outputs")
        self._check_scalings()
        self.activity_bounds()

    @property
    def n_parameters(self) -> int:
        layers = sum(layer.weights.size + layer.units for layer in self.layers)
        return layers + self.encoding.n_parameters

    @property
    def inputs(self) -> FixedInputs:
        return FixedInputs(self.encoding, self.input_scaling, self.curves)

    @property
    def margin(self) -> int:
        """The amount by which the second of two logits must exceed the first."""
        margin = self.target.margin if isinstance(self.target, Labels) else 0.0
        return int(np.floor(margin / self.output_scaling.steps[0]).clip(-(2**31 - 1), 2**31 - 1))

    def activity_bounds(self) -> list[list[tuple[int, int]]]:
        """What can enter each unit's activation, layer by layer. Refuses an overflow."""
        return _core.prove_fixed(self.layers, self.inputs.bounds(), WEIGHT_LIMITS[self.dtype])

    def fixed_outputs(self, inputs: Integers) -> Integers:
        """(rows, outputs or classes). The first of two classes that share a logit gets 0."""
        values = _core.predict_fixed(self.layers, self.inputs.features(inputs), Runtime(1))
        return np.hstack([0 * values, values]) if self.target.link == "logistic" else values

    def fixed_inputs(self, X: Any) -> Integers:
        return self.inputs.of_readings(readings_of(self.encoding, X))

    def outputs(self, readings: Floats) -> Floats:
        """(rows, the target's width): the last layer's values as real numbers."""
        fixed = self.fixed_outputs(self.inputs.of_readings(readings))
        return self.output_scaling.real(fixed[:, -self.target.width :])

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
