"""The backend for ONNX models."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ..._formats.onnx.files import load_onnx, session_of
from ..backend import Activity, Array, Run
from ..comparing import as_rows
from ..graph import Block, Step
from .feeds import feeds_of
from .resizing import resized
from .store import Stored, copy_of, put_together, take_apart
from .tracing import Trace, shapes_of

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)


@dataclass(eq=False)
class _Variant:
    stored: Stored
    session: Any = None
    watched: frozenset[str] = frozenset()  # the tensors that the session can return as well


class OnnxBackend:
    def __init__(self, source: Any, threads: int) -> None:
        stored, self._constants = take_apart(load_onnx(source))
        self.full = _Variant(stored)
        self._graph, self._threads = stored.proto.graph, threads
        halves = any(array.dtype == np.float16 for array in self._constants.values())
        self.tolerance = float(np.finfo(np.float16 if halves else np.float32).eps ** 0.5)
        self._outputs = [value.name for value in self._graph.output]
        if "logits" in self._outputs:
            self._outputs = ["logits"]

    def batches(self, given: Iterable[Any]) -> Iterator[Any]:
        return (feed for batch in given for feed in feeds_of(self._graph, batch))

    def trace(self, batch: Any) -> tuple[list[Step], dict[str, str]]:
        def run(probe: Stored) -> list[Array]:
            return _evaluated(session_of(probe.proto, self._threads, probe.apart), None, batch)

        self._trace = Trace(self._graph, self._constants, shapes_of(self.full.stored, run))
        return self._trace.steps, {}

    def layer_name(self, step: Step) -> str:
        node = self._graph.node[step.node]
        return str(node.name or node.output[0])

    def tensor(self, name: str) -> Array:
        array = self._trace.uses[name].array
        return array.astype(np.promote_types(array.dtype, np.float32), copy=False)

    def one_width_groups(self, blocks: Sequence[Block]) -> list[list[Block]]:
        return []

    def variant(self, tensors: Mapping[str, Array], widths: Mapping[Block, int]) -> _Variant:
        return _Variant(resized(self.full.stored, self._trace, tensors, widths))

    def run(self, variant: _Variant, batch: Any, watched: Sequence[Block] = ()) -> Run:
        names = [self._graph.node[block.steps[-1].node].input[0] for block in watched]
        if variant.session is None or not variant.watched.issuperset(names):
            proto, apart = copy_of(variant.stored)
            proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
            variant.session = None
            variant.session = session_of(proto, self._threads, apart)
            variant.watched = frozenset(names)
        found = _evaluated(variant.session, names + self._outputs, batch)
        mask = batch.get("attention_mask")
        activities = [
            Activity(block, _real_rows(units.astype(np.float32, copy=False), mask, flat=True))
            for block, units in zip(watched, found, strict=False)
        ]
        outputs = [_real_rows(output, mask, flat=False) for output in _numbers(found[len(names) :])]
        return Run(outputs, activities, self._outputs == ["logits"] and outputs[0].shape[1] > 1)

    def differentiate(
        self, batch: Any, watched: Sequence[Block], rng: np.random.Generator
    ) -> list[Activity]:
        raise NotImplementedError("onnxruntime gives no gradients")

    def refined(
        self,
        block: Block,
        start: Mapping[str, Array],
        rows: tuple[Array, Array],
        known: tuple[Array, Array],
    ) -> dict[str, Array]:
        raise NotImplementedError("onnxruntime gives no gradients")

    def model(self, variant: _Variant, *, to_score: bool = False) -> Any:
        return put_together(variant.stored)

    def n_parameters(self, variant: _Variant) -> int:
        graph = variant.stored.proto.graph
        inline = (node.attribute[0].t for node in graph.node if node.op_type == "Constant")
        tensors = (*graph.initializer, *inline)
        return sum(math.prod(t.dims) for t in tensors if t.dims and t.data_type in _FLOATS)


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


def _real_rows(array: Array, mask: Array | None, *, flat: bool) -> Array:
    """``flat`` allows for tokens that were put on one axis, as a Gemm needs them."""
    fits = mask is not None and array.shape[:-1] in (mask.shape, (mask.size,) if flat else None)
    return as_rows(array, mask.ravel() != 0 if mask is not None and fits else None)
