"""A graph's layers, which it does not mark: each is a residual branch, or attention with the
branch after it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..graph import Span, Step, Value, ancestors, common_start


class _Branch(NamedTuple):
    input: Value
    output: Value


def spans_of(steps: Sequence[Step]) -> list[Span]:
    order = {step: at for at, step in enumerate(steps)}
    found = [branch for step in steps if (branch := _branch(step, order))]
    # A normalisation or an activation may follow the sum.
    for at, (branch, after) in enumerate(pairwise(found)):
        plain = ancestors([after.input], lambda step: not step.multiplications)
        if branch.output in plain and after.input.shape == branch.output.shape:
            found[at] = branch._replace(output=after.input)
    layers: list[_Branch] = []
    for branch in found:
        follows = layers and layers[-1].output is branch.input and layers[-1] in found
        if follows and "product" in _parts(layers[-1], order) - _parts(branch, order):
            layers[-1] = layers[-1]._replace(output=branch.output)
        else:
            layers.append(branch)
    spans: list[Span] = []
    for layer in layers:
        own = _between(layer, order)
        places = [step.place for step in sorted(own, key=order.__getitem__) if step.linear]
        name = "/".join(common_start([place.split("/")[:-1] for place in places]))
        if not name or any(span.name == name for span in spans):
            name = f"the layer from {places[0]}"
        spans.append(Span(name, *layer, frozenset(own), "", len(layers) - 1))
    return spans if len(spans) > 1 else []


def _branch(step: Step, order: dict[Step, int]) -> _Branch | None:
    if step.kind != "add" or len(step.inputs) != 2:
        return None
    first = min(step.inputs, key=lambda value: order[value.source] if value.source else -1)
    branch = _Branch(first, step.outputs[0])
    is_residual = first.name is None and first.shape == step.outputs[0].shape
    return branch if is_residual and "linear" in _parts(branch, order) else None


def _parts(branch: _Branch, order: dict[Step, int]) -> set[str]:
    return {step.kind for step in _between(branch, order) if step.multiplications}


def _between(branch: _Branch, order: dict[Step, int]) -> set[Step]:
    """The steps that come of its input and lead to its output."""
    start = order[branch.input.source] if branch.input.source else -1
    earlier = ancestors([branch.output], lambda step: order[step] > start)
    sources = {value.source for value in earlier if value.source and order[value.source] > start}
    reached, own = {branch.input}, set()
    for step in sorted(sources, key=order.__getitem__):
        if not reached.isdisjoint(step.inputs):
            reached.update(step.outputs)
            own.add(step)
    return own
