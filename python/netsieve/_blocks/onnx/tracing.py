"""An ONNX graph as steps, with the shapes of one real run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import onnx

from ..._formats.onnx.files import attributes_of
from ..backend import Array
from ..graph import Kind, Linear, Step, Value
from .store import Stored, copy_of, names_read

_KINDS: dict[Kind, tuple[str, ...]] = {
    "opaque": (
        *("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "LSTM", "GRU", "RNN"),
        *("Attention", "MultiHeadAttention", "If", "Loop", "Scan", "ConstantOfShape"),
    ),
    "mix": (
        *("LayerNormalization", "RMSNormalization", "GroupNormalization", "LpNormalization"),
        *("Softmax", "LogSoftmax", "Hardmax"),
    ),
    "part": ("Split", "Slice"),
    "add": ("Add", "Sum"),
    "reshape": ("Reshape",),
    "transpose": ("Transpose",),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}
# The later inputs of these are sizes and places.
_FIRST_INPUT_ONLY = (
    *("Reshape", "Expand", "Split", "Slice", "Gather", "Squeeze", "Unsqueeze", "CastLike"),
    *("ReduceMean", "ReduceSum", "ReduceMax"),
)
# What these make may be no tensor, and then has no shape to ask for.
_COLLECTIONS = ("ZipMap", "Sequence", "Optional", "If", "Loop")


class Use(NamedTuple):
    """A constant, and the input of a node at which it is read."""

    array: Array
    node: int
    slot: int


def shapes_of(stored: Stored, run: Callable[[Stored], list[Array]]) -> dict[str, tuple[int, ...]]:
    """Of all tensors in one run. ``run`` gives a model's outputs."""
    probe = copy_of(stored)
    graph, collections = probe.proto.graph, set[str]()
    names = [value.name for value in graph.input if value.type.HasField("tensor_type")]
    for node in graph.node:
        if any(part in node.op_type for part in _COLLECTIONS) or (
            node.op_type == "Identity" and node.input[0] in collections
        ):
            collections.update(node.output)
        else:
            names += filter(None, node.output)
    del graph.output[:]
    for name in names:
        graph.node.append(onnx.helper.make_node("Shape", [name], [f"{name}/netsieve_shape"]))
        graph.output.add(name=f"{name}/netsieve_shape")
    return {name: tuple(shape.tolist()) for name, shape in zip(names, run(probe), strict=True)}


class Trace:
    """``uses`` holds each stored tensor of the ``steps``, by the name of its value."""

    def __init__(
        self, graph: Any, constants: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]
    ) -> None:
        self.steps: list[Step] = []
        self.uses: dict[str, Use] = {}
        self.constants = dict(constants)
        self._shapes = shapes
        self._values: dict[str, Value] = {}
        self._aliases: dict[str, str] = {}
        self._fixed = set(constants)  # what depends on no input
        for index, node in enumerate(graph.node):
            if node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
                self._aliases[node.output[0]] = self._aliases.get(node.input[0], node.input[0])
            elif node.op_type not in ("Constant", "Shape", "Size"):
                self._add(index, node)
            if self._fixed.issuperset(filter(None, names_read(node))):
                self._fixed.update(node.output)
        outputs = [self._value(value.name, -1, 0) for value in graph.output]
        Step("opaque", "the model's output", outputs, [])

    def _value(self, name: str, node: int, slot: int) -> Value:
        name = self._aliases.get(name, name)
        if name not in self.constants:
            return self._values.setdefault(name, Value(self._shapes.get(name, ())))
        array = self.constants[name]
        # Exporters merge equal vectors, such as biases of zeros. Each reader gets its own.
        is_matrix = sum(size > 1 for size in array.shape) > 1
        if is_matrix and name in self._values:
            return self._values[name]
        own_name = f"{name}/{node}.{slot}"
        self.uses[own_name] = Use(array, node, slot)
        self._values[name] = Value(array.shape, own_name)
        return self._values[name]

    def _add(self, index: int, node: Any) -> None:
        names = node.input[:1] if node.op_type in _FIRST_INPUT_ONLY else names_read(node)
        inputs = [self._value(name, index, slot) for slot, name in enumerate(names) if name]
        outputs = [self._value(name, index, 0) for name in node.output if name]
        linear = self._linear(node, inputs)
        kind = _KIND_OF.get(node.op_type, "other")
        if linear or (node.op_type == "Gather" and node.input[0] in self._fixed):
            kind = "linear" if linear else "opaque"
        self.steps.append(Step(kind, node.op_type, inputs, outputs, linear, index))

    def _linear(self, node: Any, inputs: list[Value]) -> Linear | None:
        if node.op_type not in ("MatMul", "Gemm") or node.input[1] not in self._fixed:
            return None
        options = attributes_of(node)
        is_scaled = options.get("alpha", 1) != 1 or options.get("beta", 1) not in (0, 1)
        if len(inputs[1].shape) != 2 or options.get("transA") or is_scaled:
            return None
        bias = inputs[2] if len(inputs) > 2 else None
        if bias is not None and options.get("beta") == 0:
            return None
        return Linear(inputs[0], inputs[1], 0 if options.get("transB") else 1, bias)
