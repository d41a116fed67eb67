"""The linear maps that can be refitted, each with the vector that can take up a constant."""

import math
from collections import defaultdict
from collections.abc import Sequence

from .graph import Axis, Linear, Step
from .parts import Bias, Map

_MEANS = {"batch_norm": 1, "BatchNormalization": 3}  # the place of the mean among the operands


def find_maps(steps: Sequence[Step]) -> dict[Step, Map]:
    uses = defaultdict[Axis, list[Step]](list)
    for step in steps:
        if step.linear and (not step.linear.window or step.linear.window.groups == 1):
            weight, unit_axis = step.linear.stored
            if weight.name is not None:
                uses[Axis(weight.name, 1 - unit_axis)].append(step)
    maps: dict[Step, Map] = {}
    for axis, own in uses.items():
        linear = own[0].linear
        assert linear is not None
        shape, bias = linear.stored[0].shape, _bias(own, linear)
        sizes = shape[axis.axis], math.prod(shape[2:]), shape[1 - axis.axis]
        maps |= dict.fromkeys(own, Map(own[0].place, axis, bias, linear.window, (*own,), *sizes))
    return maps


def _bias(steps: Sequence[Step], linear: Linear) -> Bias | None:
    """The layer's own, or else a stored vector that is added to its outputs or taken off next."""
    output, sign = steps[0].outputs[0], 1
    outputs = output.shape[linear.axis_in(output)]
    candidates = [] if linear.bias is None else [linear.bias]
    while not candidates and len(output.readers) == 1:
        step, after = output.readers[0], len(output.shape) - 1 - linear.axis_in(output)
        if step.kind == "add":
            candidates = [v for v in step.inputs if v.shape[::-1][after : after + 1] == (outputs,)]
        elif step.label in _MEANS and linear.axis_in(output) == 1:
            candidates, sign = [*step.operands[_MEANS[step.label] :][:1]], -1
        elif step.kind == "reshape" and not after and step.outputs[0].shape[-1:] == (outputs,):
            output = step.outputs[0]
            continue
        break
    for value in candidates:
        if value.name is not None and len(value.readers) == len(steps) and value.size == outputs:
            return Bias(value.name, sign)
    return None
