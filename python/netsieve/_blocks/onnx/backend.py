"""The backend for ONNX models."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ..._formats.onnx.files import constants_of, load_onnx, session_of
from ..algebra import Algebra, Host
from ..backend import Expressible, NoGradientsError, Run, Sight, Watch
from ..comparing import as_rows
from ..graph import Array, Trace
from ..parts import Block, Layer, Shape
from .feeds import feeds_of
from .resizing import resized
from .store import (
    Stored,
    constant_nodes,
    copy_of,
    inlined,
    is_real,
    nodes_in,
    put_together,
    take_apart,
)
from .tracing import Tracer, probed

_HOST = Host()


@dataclass(eq=False)
class _Variant:
    stored: Stored
    given: Stored | None = None  # the same as the user gave it, before its functions were inlined
    session: Any = None
    watched: frozenset[str] = frozenset()  # the tensors that the session can return as well


class OnnxBackend:
    has_gradients = False

    def __init__(self, source: Any, inplace: bool, threads: int) -> None:
        model = load_onnx(source)
        given, constants = take_apart(model)
        self._version, self._target = model.ir_version, model if inplace else None
        self.full = _Variant(inlined(given), given)
        self._graph, self._threads = self.full.stored.proto.graph, threads
        self._constants = constant_nodes(self._graph) | constants
        halves = any(array.dtype == np.float16 for array in constants.values())
        self.tolerance = float(np.finfo(np.float16 if halves else np.float32).eps ** 0.5)
        names = [value.name for value in self._graph.output]
        self.output_names: Sequence[str] = ["logits"] if "logits" in names else names
        self.stacks: Mapping[str, int] = {}

    def batches(self, given: Iterable[Any]) -> Iterator[Any]:
        return (feed for batch in given for feed in feeds_of(self._graph, batch))

    def trace(self, batch: Any) -> Trace:
        [self._tracer] = self._tracers(self.full.stored, self._constants, [batch])
        return self._tracer.trace(list(self.output_names))

    def _tracers(
        self, stored: Stored, constants: Mapping[str, Array], batches: Sequence[Any]
    ) -> Iterator[Tracer]:
        sessions: list[Any] = []
        for batch in batches:

            def run(probe: Stored, batch: Any = batch) -> list[Array]:
                sessions[:] = sessions or [session_of(probe.proto, self._threads, probe.apart)]
                return _evaluated(sessions[0], None, batch)

            own = {name: array for name, array in constants.items() if name not in batch}
            yield Tracer(stored.proto, own, probed(stored, own, run))

    def multiplications(self, variant: _Variant, batches: Sequence[Any]) -> int:
        graph, apart = variant.stored.proto.graph, variant.stored.apart
        inline = [tensor for tensor in graph.initializer if tensor.name not in apart]
        constants = constants_of(onnx.GraphProto(node=graph.node, initializer=inline)) | apart
        tracers = self._tracers(variant.stored, constants, batches)
        return sum(step.multiplications for tracer in tracers for step in tracer.steps)

    def stored(self, name: str) -> Array:
        return self._tracer.uses[name].array

    def algebra(self, name: str) -> Algebra:
        return _HOST

    def cut(self, name: str, values: Array | None, masks: Mapping[int, Array]) -> Array:
        tensor = _HOST.array(self.stored(name) if values is None else values)
        for axis, stays in masks.items():
            tensor = tensor.compress(stays, axis)
        return tensor

    def mendings(self, blocks: Sequence[Block]) -> Iterator[None]:
        return iter(())

    def expressible(self, blocks: Sequence[Block], layers: Sequence[Layer]) -> Expressible | None:
        return None

    def variant(self, tensors: Mapping[str, Array], shape: Shape) -> _Variant:
        return _Variant(resized(self.full.stored, self._tracer, tensors, shape))

    def bypassed(self, layer: Layer) -> _Variant:
        return self.variant({}, Shape({}, frozenset([layer])))

    def finished(self, variant: _Variant) -> _Variant:
        return variant if not variant.watched else _Variant(variant.stored, variant.given)

    def loads(self, variant: _Variant) -> bool:
        return True

    def _session(self, variant: _Variant, names: Sequence[str]) -> Any:
        is_stale = not variant.watched.issuperset(names) if names else variant.watched
        if variant.session is None or is_stale:
            proto, apart = copy_of(variant.stored if names else variant.given or variant.stored)
            own = {value.name for value in proto.graph.output}
            proto.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in own)
            variant.session = None
            variant.session = session_of(proto, self._threads, apart)
            variant.watched = frozenset(names)
        return variant.session

    def run(self, variant: _Variant, batch: Any, watch: Watch | None = None) -> Run:
        maps, layers, *_ = watch or Watch()
        read = [(own, s.linear.data) for own in maps for s in own.steps if s.linear]
        ends = [value for layer in layers for value in (layer.span.input, layer.span.output)]
        values = list(dict.fromkeys([*(value for _, value in read), *ends]))
        names = [self._tracer.names[value] for value in values]
        found = _evaluated(self._session(variant, names), [*names, *self.output_names], batch)
        arrays = {v: np.asarray(own, np.float32) for v, own in zip(values, found, strict=False)}
        mask = batch.get("attention_mask")
        sights = [
            Sight(own, arrays[v], None if own.window else _real(arrays[v], mask, flat=True))
            for own, v in read
        ]
        streams = {own: (arrays[own.span.input], arrays[own.span.output]) for own in layers}
        outputs = [as_rows(y, _real(y, mask, flat=False)) for y in _numbers(found[len(names) :])]
        logits = self.output_names == ["logits"] and outputs[0].shape[1] > 1
        return Run(outputs, logits, sights, streams)

    def runner(self, variant: _Variant) -> Callable[[Any], object]:
        session = self._session(variant, [])
        return lambda batch: session.run(None, batch)

    def differentiate(self, batch: Any, watch: Watch, rng: np.random.Generator) -> Run:
        raise NoGradientsError("onnxruntime gives none")

    def refined(
        self,
        block: Block,
        start: Mapping[str, Array],
        rows: tuple[Array, Array],
        known: tuple[Array, Array],
    ) -> dict[str, Array]:
        raise NoGradientsError("onnxruntime gives none")

    def model(self, variant: _Variant, *, to_score: bool = False) -> Any:
        model = put_together(variant.given or variant.stored, self._version)
        if self._target is None or to_score:
            return model
        self._target.CopyFrom(model)
        return self._target

    def n_parameters(self, variant: _Variant) -> int:
        graph = variant.stored.proto.graph
        attributes = [attribute for node in nodes_in(graph) for attribute in node.attribute]
        inner = (t for attribute in attributes for t in (attribute.t, *attribute.g.initializer))
        tensors = (tensor for tensor in (*graph.initializer, *inner) if tensor.dims)
        to_dtype = onnx.helper.tensor_dtype_to_np_dtype
        return sum(math.prod(t.dims) for t in tensors if is_real(to_dtype(t.data_type)))


def _evaluated(session: Any, names: list[str] | None, feed: Mapping[str, Array]) -> list[Any]:
    try:
        return list(session.run(names, feed))
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise ValueError(f"onnxruntime cannot run the model on a batch: {error}") from None


def _numbers(outputs: Sequence[Any]) -> list[Array]:
    """The real-valued outputs or, failing those, the whole numbers."""
    arrays = []
    for output in outputs:
        if isinstance(output, list) and output and isinstance(output[0], dict):
            output = np.array([list(row.values()) for row in output])  # skl2onnx's probabilities
        arrays += output if isinstance(output, list) else [output]
    for kinds in ("f", "iub"):
        if chosen := [array for array in arrays if array.dtype.kind in kinds]:
            return [a.astype(np.promote_types(a.dtype, np.float32), copy=False) for a in chosen]
    raise ValueError("the model has no numeric output to compare")


def _real(array: Array, mask: Array | None, *, flat: bool) -> Array | None:
    """``flat`` allows for tokens that were put on one axis, as a Gemm needs them."""
    fits = mask is not None and array.shape[:-1] in (mask.shape, (mask.size,) if flat else None)
    return mask.ravel() != 0 if mask is not None and fits else None
