"""A small builder of ONNX graphs, and the activations in its terms."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._base.checks import optional_module
from ..._model.activations import parse_activation

onnx = optional_module("onnx", "to_onnx")
FLOAT, DOUBLE, STRING = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING


class Graph:
    """``graph("Add", x, 1.0)`` adds a node and gives the name of its result. A string operand is
    such a name, and anything else is a constant."""

    def __init__(self, reserved: Iterable[str]) -> None:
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

    def new_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def add_input(self, name: str, kind: int, width: int) -> str:
        self.inputs.append(onnx.helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def add_output(self, wanted: str, value: str, kind: int, *widths: int) -> None:
        name = self.new_name(wanted)
        self.nodes.append(onnx.helper.make_node("Identity", [value], [name]))
        self.outputs.append(onnx.helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def _constant(self, value: Any) -> str:
        name = self.new_name(f"constant_{len(self.constants)}")
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def activate(graph: Graph, text: str, h: str) -> str:
    """Spelled out in the operators that onnxruntime runs in float64."""
    name, parameter = parse_activation(text)

    def gated(gate: str) -> str:  # h·σ(gate)
        return graph("Div", h, graph("Add", graph("Exp", graph("Neg", gate)), 1.0))

    if simple := {"identity": "Identity", "tanh": "Tanh", "relu": "Relu", "sine": "Sin"}.get(name):
        return graph(simple, h)
    if name == "logistic":
        return graph("Sigmoid", h)
    if name == "silu":
        return gated(h)
    if name == "gelu_tanh":
        cubic = graph("Mul", graph("Mul", h, h), graph("Mul", h, 0.044715))
        return gated(graph("Mul", graph("Add", h, cubic), math.sqrt(8 / math.pi)))
    if name == "gelu":
        # Erf runs in float32 alone.
        erf = graph("Erf", graph("Cast", graph("Mul", h, math.sqrt(0.5)), to=FLOAT))
        return graph("Mul", graph("Mul", h, 0.5), graph("Add", graph("Cast", erf, to=DOUBLE), 1.0))
    if name == "softplus":
        below = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", h))), 1.0))
    else:
        below = graph("Min", h, 0.0)
        below = graph("Sub", graph("Exp", below), 1.0) if name == "elu" else below
        below = graph("Mul", below, parameter)
    return graph("Add", graph("Relu", h), below)
