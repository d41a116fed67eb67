"""Finds the layers that can leave as a whole, and the map that takes over from each."""

from collections.abc import Mapping

from .graph import Span, Step, Trace, ancestors
from .parts import Layer, Map


def find_layers(
    trace: Trace, maps: Mapping[Step, Map]
) -> tuple[list[Layer], dict[str, tuple[str, str]]]:
    """Also the reason for each that must stay."""
    order, needed = {step: at for at, step in enumerate(trace.steps)}, ancestors(trace.outputs)
    layers, skipped = [], {}
    for span in trace.spans:
        if not _is_residual(span):
            continue
        inner = (value for step in span.steps for value in step.outputs if value is not span.output)
        outside = (step for value in inner for step in value.readers if step not in span.steps)
        if reader := next(outside, None):
            skipped[span.name] = "layers", f"a tensor inside it is also read by {reader.label}"
        elif span.output not in needed:
            skipped[span.name] = "layers", "no output depends on it"
        else:
            read = (value for step in span.steps for value in step.inputs)
            own = {v.name: v.size for v in read if v.name and span.steps.issuperset(v.readers)}
            layers.append(Layer(span, _before(span, maps, order), own))
    return layers, skipped


def _is_residual(span: Span) -> bool:
    """Whether it has weights, and a way round them."""
    if span.input.shape != span.output.shape or not any(step.linear for step in span.steps):
        return False
    around = ancestors([span.output], lambda step: step in span.steps and _is_plain(step))
    return span.input in around


def _is_plain(step: Step) -> bool:
    return step.kind not in ("linear", "product", "opaque")


def _before(span: Span, maps: Mapping[Step, Map], order: Mapping[Step, int]) -> Map | None:
    stream = span.input
    added = [v.source for v in ancestors([stream], _is_plain) if v.source and v.source in maps]
    # Of a block's two ways, the one with more to learn from; a shortcut may well run last.
    latest = sorted(added, key=order.__getitem__)[-2:]
    for step in sorted(latest, key=lambda step: (maps[step].taps, order[step]), reverse=True):
        own = maps[step]
        assert step.linear is not None
        is_aligned = stream.shape[step.linear.axis_in(stream)] == own.outputs
        if len(own.steps) == 1 and step.outputs[0].size == stream.size and is_aligned:
            return own
    return None
