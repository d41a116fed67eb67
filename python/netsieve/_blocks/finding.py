"""Finds blocks by walking back from each linear layer to the layers whose units it reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .graph import Axis, Block, Linear, Step, Value


class _UnsafeError(Exception):
    """Why a block must stay as it is."""


class _Region(NamedTuple):
    """What lies between a linear layer and the ones before it."""

    values: list[Value]
    steps: list[Step]  # in the order of their use, with the first layers and without the last


def find_blocks(
    steps: Sequence[Step], name_of: Callable[[Step], str]
) -> tuple[list[Block], dict[str, str]]:
    """The blocks, and the reason for each that is left alone. ``name_of`` names a linear step."""
    places = {step: place for place, step in enumerate(steps)}
    streams = _residual_streams(steps)
    blocks, skipped = [], dict[str, str]()
    for last in steps:
        if last.linear is None or last.linear.data.width < 2:
            continue
        region = _region_before(last.linear.data)
        region.steps.sort(key=places.__getitem__)
        layers = [name_of(step) for step in (*region.steps, last) if step.linear]
        if len(layers) == 1:
            continue
        try:
            blocks.append(_block(region, last, last.linear, tuple(layers)))
        except _UnsafeError as reason:
            # Nobody expects a residual stream to be a block.
            if last.linear.data not in streams:
                skipped.setdefault(layers[0], str(reason))
    return blocks, skipped


def _carriers(step: Step, width: int) -> list[Value]:
    """The inputs from which a step's output of this width may have its units."""
    if step.kind in ("linear", "opaque") or width < 2:
        return []
    if step.kind == "part":
        return [value for value in step.inputs if value.width and value.width % width == 0]
    return [value for value in step.inputs if value.width == width]


def _residual_streams(steps: Sequence[Step]) -> set[Value]:
    """The values that come of a sum of different layers' units."""
    origins: dict[Value, frozenset[Value]] = {}
    streams: set[Value] = set()

    def origin(value: Value) -> frozenset[Value]:
        return origins.get(value, frozenset() if value.name else frozenset([value]))

    for step in steps:
        for output in step.outputs:
            if carriers := _carriers(step, output.width):
                parts = set(filter(None, map(origin, carriers)))
                origins[output] = frozenset().union(*parts)
                if (step.kind == "add" and len(parts) > 1) or not streams.isdisjoint(carriers):
                    streams.add(output)
    return streams


def _region_before(end: Value) -> _Region:
    values, steps = [end], dict[Step, None]()
    seen = {end}
    for value in values:
        if value.source is not None:
            steps[value.source] = None
            new = [v for v in dict.fromkeys(_carriers(value.source, value.width)) if v not in seen]
            values += new
            seen.update(new)
    return _Region(values, list(steps))


def _block(region: _Region, last: Step, linear: Linear, layers: tuple[str, ...]) -> Block:
    for step in region.steps:
        if step.kind == "mix":
            raise _UnsafeError(f"{step.label} works across its units")
    weight = _stored_weight(linear)
    inside = {step for step in region.steps if not step.linear} | {last}
    sliced = []
    made = [value for step in region.steps for value in step.outputs if value.readers]
    for value in dict.fromkeys(region.values + made):
        if value.source and (first := value.source.linear):
            sliced += _unit_axes(first)
        elif value.name is not None:
            sliced.append(Axis(value.name, -1))
        elif value.source is None or not _carriers(value.source, value.width):
            raise _UnsafeError("its units meet a tensor of their width that cannot be cut")
        if other := next((step for step in value.readers if step not in inside), None):
            what = "a tensor in it is" if value.name else "its units are"
            raise _UnsafeError(f"{what} also read by {_described(other)}")
    return Block(
        layers=layers,
        width=linear.data.width,
        weight=Axis(weight.tensor, 1 - weight.axis),
        bias=_own_bias(last, linear),
        sliced=tuple(dict.fromkeys(sliced)),
        steps=(*region.steps, last),
    )


def _described(step: Step) -> str:
    return "a second layer" if step.linear else step.label


def _stored_weight(linear: Linear) -> Axis:
    """The stored matrix, with the axis of the layer's own units."""
    weight, axis = linear.weight, linear.unit_axis
    while len(weight.readers) == 1:
        if weight.name is not None:
            return Axis(weight.name, axis)
        if weight.source is None or weight.source.kind != "transpose":
            raise _UnsafeError("a layer's weights are computed, masked or quantised, not stored")
        weight, axis = weight.source.inputs[0], 1 - axis
    raise _UnsafeError("a layer's weights are shared, or it runs more than once")


def _unit_axes(first: Linear) -> list[Axis]:
    weight, bias = _stored_weight(first), first.bias
    if bias is None or bias.width == 1:
        return [weight]
    if bias.name is None or len(bias.readers) > 1:
        raise _UnsafeError("a layer's bias is shared or computed")
    return [weight, Axis(bias.name, -1)]


def _own_bias(last: Step, linear: Linear) -> str | None:
    """The layer's bias, or else a stored vector that is added to its outputs next."""
    output = last.outputs[0]
    outputs, candidates = output.width, [] if linear.bias is None else [linear.bias]
    while not candidates and len(output.readers) == 1:
        step = output.readers[0]
        if step.kind == "add":
            candidates = step.inputs
        elif step.kind == "reshape" and step.outputs[0].width == outputs:
            output = step.outputs[0]
        else:
            break
    for value in candidates:
        is_vector = value.width == outputs and set(value.shape[:-1]) <= {1}
        if value.name is not None and len(value.readers) == 1 and is_vector:
            return value.name
    return None
