"""A small builder of ONNX graphs, and the activations in its terms."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import optional_module
from ..._model.activations import parse_activation

onnx = optional_module("onnx", "to_onnx")
FLOAT, DOUBLE, STRING = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
_SINGLE = {"tanh": "Tanh", "relu": "Relu", "logistic": "Sigmoid", "sine": "Sin"}


class Graph:
    """``graph("Add", x, 1.0)`` adds a node and gives the name of its result. A string operand is
    such a name, and anything else is a constant. float64 constants take the graph's own type."""

    def __init__(self, reserved: Iterable[str], is_double: bool, opset: int) -> None:
        self.is_double, self.opset = is_double, opset
        self.real = DOUBLE if is_double else FLOAT
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._taken = {"", *reserved}

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = self.new_name(f"{operator}_{len(self.nodes)}")
        self.nodes.append(onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def described(self, value: str, note: str) -> str:
        """The last node's ``value``, with a note on that node for ``as_network``."""
        self.nodes[-1].doc_string = note
        return value

    def widened(self, value: str) -> str:
        """A float32 value in the graph's own type."""
        return self("Cast", value, to=DOUBLE) if self.is_double else value

    def narrowed(self, value: str) -> str:
        return self("Cast", value, to=FLOAT) if self.is_double else value

    def joined(self, values: list[str]) -> str:
        return self("Concat", *values, axis=1) if len(values) > 1 else values[0]

    def new_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def add_input(self, name: str, kind: int, width: int) -> str:
        self.inputs.append(onnx.helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def add_output(self, wanted: str, kind: int, *widths: int) -> None:
        """Make the last node's result, which nothing else reads, an output."""
        name = self.nodes[-1].output[0] = self.new_name(wanted)
        self.outputs.append(onnx.helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def constant(self, array: NDArray[Any]) -> str:
        """In the array's own type."""
        name = self.new_name(f"constant_{len(self.constants)}")
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        is_narrowed = array.dtype == np.float64 and not self.is_double
        return self.constant(array.astype(np.float32) if is_narrowed else array)


def activate(graph: Graph, text: str, h: str) -> str:
    name, parameter = parse_activation(text)
    if name == "identity":
        return h
    if name in _SINGLE:
        return graph(_SINGLE[name], h)
    if name == "gelu":
        # In the order that runtimes fuse. Erf runs in float32 alone.
        erf = graph.widened(graph("Erf", graph.narrowed(graph("Div", h, math.sqrt(2)))))
        return graph("Mul", graph("Mul", h, graph("Add", erf, 1.0)), 0.5)
    return (_in_double if graph.is_double else _in_single)(graph, name, parameter, h)


def _in_single(graph: Graph, name: str, parameter: float, h: str) -> str:
    if name in ("silu", "gelu_tanh"):
        return graph("Mul", h, graph("Sigmoid", _gate(graph, name, h)))
    if name == "softplus":
        return graph("Softplus", h)
    return graph("Elu" if name == "elu" else "LeakyRelu", h, alpha=parameter)


def _in_double(graph: Graph, name: str, parameter: float, h: str) -> str:
    """Spelled out in the operators that onnxruntime runs in float64."""
    if name in ("silu", "gelu_tanh"):
        return graph("Div", h, graph("Add", graph("Exp", graph("Neg", _gate(graph, name, h))), 1.0))
    if name == "softplus":
        below = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", h))), 1.0))
    else:
        below = graph("Min", h, 0.0)
        below = graph("Sub", graph("Exp", below), 1.0) if name == "elu" else below
        below = graph("Mul", below, parameter)
    return graph("Add", graph("Relu", h), below)


def _gate(graph: Graph, name: str, h: str) -> str:
    """The g for which the activation is h·σ(g)."""
    if name == "silu":
        return h
    slope = math.sqrt(8 / math.pi)
    return graph("Mul", h, graph("Add", graph("Mul", graph("Mul", h, h), 0.044715 * slope), slope))
