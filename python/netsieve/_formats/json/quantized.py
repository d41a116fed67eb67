"""A quantized network as plain lists and dictionaries, and back."""

from typing import Any

import numpy as np

from ..._model.fixed.inputs import Integers, Scaling
from ..._model.fixed.model import WEIGHT_LIMITS, FixedActivation, FixedLayer, FixedModel
from .read import Node, read_ends
from .write import describe_ends

KIND = "quantized"


def describe_quantized(model: FixedModel) -> dict[str, Any]:
    def scaling(given: Scaling) -> dict[str, Any]:
        return {"offsets": given.offsets.tolist(), "exponents": given.exponents.tolist()}

    layers = [
        {
            "weights": layer.weights.tolist(),
            "bias": layer.bias.tolist(),
            "shifts": layer.shifts.tolist(),
            "activation": vars(layer.activation),
        }
        for layer in model.layers
    ]
    return {
        "kind": KIND,
        "dtype": model.dtype,
        **describe_ends(model.encoding, model.target, model.reading),
        "input_scaling": scaling(model.input_scaling),
        "curves": [list(map(list, curve)) for curve in model.curves],
        "layers": layers,
        "output_scaling": scaling(model.output_scaling),
    }


def read_quantized(root: Node) -> FixedModel:
    """``FixedModel`` proves again that nothing can overflow, so a file cannot claim it."""
    encoding, target, reading = read_ends(root)
    inputs, outputs = (
        Scaling(root[key]["offsets"].vector(), _integers(root[key]["exponents"]))
        for key in ("input_scaling", "output_scaling")
    )
    dtype, layers = root["dtype"].choice(*WEIGHT_LIMITS), tuple(map(_layer, root["layers"].items()))
    curves = tuple(
        tuple(tuple(_integers(corner, 2).tolist()) for corner in curve.items())
        for curve in root.since(3, "curves", []).items()
    )
    return FixedModel(dtype, encoding, inputs, layers, outputs, target, reading, curves)


def _layer(node: Node) -> FixedLayer:
    bias, function = _integers(node["bias"]), node["activation"]
    rows = [_integers(row, len(bias)) for row in node["weights"].items()]
    activation = FixedActivation(
        function["form"].of_type(str),
        _integer(function["limit"]),
        tuple(_integers(function["table"]).tolist()),
        _integer(function["bits"]),
    )
    weights = np.array(rows, np.int64).reshape(len(rows), len(bias))
    return FixedLayer(weights, bias, _integers(node["shifts"], len(bias)), activation)


def _is_integer(value: Any) -> bool:
    return type(value) is int and abs(value) < 2**31


def _integer(node: Node) -> int:
    return int(node.value) if _is_integer(node.value) else node.refuse("a 32-bit integer")


def _integers(node: Node, length: int | None = None) -> Integers:
    values = node.vector(length)
    if not all(map(_is_integer, node.value)):
        node.refuse("a list of 32-bit integers")
    return values.astype(np.int64)
