"""An ONNX graph as steps, with the shapes of one real run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import onnx

from ..graph import Array, Step, Trace, Value
from .layers import spans_of
from .rules import INDEXED, describe, linear_of
from .store import Stored, copy_of, is_real, names_read, nodes_in

# What these make may be no tensor, and then has no shape to ask for.
_COLLECTIONS = ("ZipMap", "Sequence", "Optional", "If", "Loop")
_LAYERS = ("MatMul", "Gemm", "Conv")


class Use(NamedTuple):
    """A constant, and the input of a node at which it is read."""

    array: Array
    node: int
    slot: int


class Probe(NamedTuple):
    shapes: dict[str, tuple[int, ...]]  # of all tensors
    indices: dict[str, Array]  # the sizes and places that the graph computes


def probed(
    stored: Stored, constants: Mapping[str, Array], run: Callable[[Stored], list[Array]]
) -> Probe:
    """``run`` gives a model's outputs."""
    probe = copy_of(stored)
    graph, collections = probe.proto.graph, set[str]()
    names = [value.name for value in graph.input if value.type.HasField("tensor_type")]
    tensors = {
        value.name
        for value in (*graph.value_info, *graph.output)
        if value.type.HasField("tensor_type")
    }
    for node in graph.node:
        is_doubtful = any(part in node.op_type for part in _COLLECTIONS) or (
            node.op_type == "Identity" and node.input[0] in collections
        )
        if is_doubtful and not _gives_tensors(node) and not tensors.issuperset(node.output):
            collections.update(node.output)
        else:
            names += filter(None, node.output)
    read = (name for node in graph.node if node.op_type in INDEXED for name in node.input[1:])
    indices = [name for name in dict.fromkeys(read) if name and name not in constants]
    del graph.output[:]
    for operator, own in (("Shape", names), ("Identity", indices)):
        for name in own:
            graph.node.append(
                onnx.helper.make_node(operator, [name], [f"{name}/netsieve_{operator}"])
            )
            graph.output.add(name=f"{name}/netsieve_{operator}")
    found = run(probe)
    shapes = {name: tuple(shape.tolist()) for name, shape in zip(names, found, strict=False)}
    return Probe(shapes, dict(zip(indices, found[len(names) :], strict=True)))


def _gives_tensors(node: Any) -> bool:
    if node.op_type == "If":
        return all(value.type.HasField("tensor_type") for value in node.attribute[0].g.output)
    return node.op_type in (
        "OptionalHasElement",
        "SequenceAt",
        "SequenceLength",
        "ConcatFromSequence",
    )


class Tracer:
    """``uses`` holds each stored tensor of the steps, by the name of its value."""

    def __init__(self, model: Any, constants: Mapping[str, Array], probe: Probe) -> None:
        self.uses: dict[str, Use] = {}
        self.names: dict[Value, str] = {}
        self.constants, self.indices = dict(constants), probe.indices
        self._shapes, self.steps = probe.shapes, list[Step]()
        self._unseen: dict[str, tuple[str, str]] = {}
        self._values: dict[str, Value] = {}
        self._aliases: dict[str, str] = {}
        self._fixed = set(constants)  # what depends on no input
        self._opset = max(
            (o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=1
        )
        for index, node in enumerate(model.graph.node):
            if node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
                self._aliases[node.output[0]] = self._aliases.get(node.input[0], node.input[0])
            elif node.op_type not in ("Constant", "Shape", "Size"):
                self._add(index, node)
            if self._fixed.issuperset(filter(None, names_read(node))):
                self._fixed.update(node.output)
        outputs = [self._value(value.name, -1, 0) for value in model.graph.output]
        self.steps.append(Step("opaque", "the model's output", outputs, []))

    def trace(self, outputs: list[str]) -> Trace:
        compared = [self._value(name, -1, 0) for name in outputs]
        return Trace(self.steps, compared, spans_of(self.steps), self._unseen)

    def known(self, name: str) -> Array | None:
        """The value of a constant, or of a size or place in the traced run."""
        return self.constants.get(name, self.indices.get(name))

    def _value(self, name: str, node: int, slot: int) -> Value:
        name = self._aliases.get(name, name)
        if name not in self.constants:
            value = self._values.setdefault(name, Value(self._shapes.get(name, ())))
            self.names[value] = name
            return value
        array = self.constants[name]
        # Exporters merge equal vectors, such as biases of zeros. Each reader gets its own.
        is_matrix = sum(size > 1 for size in array.shape) > 1
        if is_matrix and name in self._values:
            return self._values[name]
        own_name = f"{name}/{node}.{slot}"
        self.uses[own_name] = Use(array, node, slot)
        self._values[name] = Value(array.shape, own_name if is_real(array.dtype) else None)
        return self._values[name]

    def _add(self, index: int, node: Any) -> None:
        inputs = [self._value(n, index, slot) for slot, n in enumerate(names_read(node)) if n]
        outputs = [self._value(name, index, 0) for name in node.output if name]
        step = Step("other", node.op_type, inputs, outputs, node.name or node.output[0], index)
        self.steps.append(step)
        is_layer = node.op_type in _LAYERS and node.input[1] in self._fixed
        if is_layer and (linear := linear_of(node, inputs, outputs[0])):
            step.make_linear(linear)
            return
        describe(step, node, inputs, list(map(self.known, node.input)), self._opset)
        graphs = [attribute.g for attribute in node.attribute]
        is_quantised = "Integer" in node.op_type or node.op_type.startswith("QLinear")
        if is_quantised or any(own.op_type in _LAYERS for g in graphs for own in nodes_in(g)):
            why = "it is quantised" if is_quantised else f"its layers are inside {node.op_type}"
            self._unseen[step.place] = "units", why
        elif node.op_type == "Gemm":
            self._unseen[step.place] = "units", "it is a Gemm that scales or turns its input"
