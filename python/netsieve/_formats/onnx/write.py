"""A network as an ONNX model.

It takes and gives float32, as users of ONNX expect, unless a column is too fine for that. By
default it computes in float64: output weights that were solved by least squares can be large, and
cancel.
"""

import json
import os
from itertools import repeat
from typing import Any

import numpy as np

from ..._base.checks import check_choice
from ..._base.files import write_atomically
from ..._base.types import Floats, Layer
from ..._core import __version__
from ..._data.columns import NumericColumn
from ..._data.targets import Labels, Target
from ..._model.model import Model
from ..feature_map import has_text
from ..precision import check_float32, needs_double
from ..reading import reading_of
from .features import features_of
from .graph import DOUBLE, FLOAT, Graph, activate, onnx

# The IR version of each opset that is written. 19 compares strings, and 20 matches patterns.
_IR_VERSIONS = {13: 7, 19: 9, 20: 9}


def to_onnx(model: Model, path: str | os.PathLike[str] | None, dtype: str = "float64") -> Any:
    is_double = check_choice("dtype", dtype, ("float64", "float32")) == "float64"
    encoding, target, notes = model.encoding, model.target, _names(model)
    if not is_double:
        notes["float32_error"] = check_float32(model)
    by_column = any(map(has_text, encoding.columns))
    is_loose = any(has_text(column) and not column.exact for column in encoding.columns)
    opset = 20 if is_loose else 19 if is_double or by_column else 13
    graph = Graph(encoding.names if by_column else ["X"], is_double, opset)
    add_predictions(graph, target, _outputs(graph, model))
    return finished(graph, notes, path)


def add_predictions(graph: Graph, target: Target, values: str) -> None:
    """The outputs, from the last node's logits or its values in raw units."""
    if isinstance(target, Labels):
        _classify(graph, target, values)
    else:
        values = graph("Exp", values) if target.transform else values
        values = graph("Sub", values, 1.0) if target.transform == "log1p" else values
        ends = map(NumericColumn, repeat(""), target.offset, target.scale)
        is_fine = graph.is_double and any(map(needs_double, ends))
        if not is_fine:
            graph.narrowed(values)
        graph.add_output("prediction", DOUBLE if is_fine else FLOAT, target.width)


def finished(graph: Graph, notes: dict[str, Any], path: str | os.PathLike[str] | None) -> Any:
    """The model, which is also written if there is a path."""
    opset = graph.opset
    proto = onnx.helper.make_model(
        onnx.helper.make_graph(
            graph.nodes, "network", graph.inputs, graph.outputs, graph.constants
        ),
        opset_imports=[onnx.helper.make_opsetid("", opset)],
        ir_version=_IR_VERSIONS[opset],
        producer_name="netsieve",
        producer_version=__version__,
    )
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in notes.items()})
    if path is not None:
        write_atomically(path, proto.SerializeToString())
    return proto


def _names(model: Model) -> dict[str, Any]:
    target, encoding = model.target, model.encoding
    classes = list(map(str, target.classes.tolist())) if isinstance(target, Labels) else None
    names: dict[str, Any] = {"inputs": encoding.names, "outputs": target.names, "classes": classes}
    if isinstance(target, Labels) and target.threshold != 0.5:
        names["threshold"] = target.threshold
    readings = {column.name: own for column in encoding.columns if (own := reading_of(column))}
    return {
        key: value
        for key, value in (names | {"reading": readings or None}).items()
        if value is not None
    }


def _outputs(graph: Graph, model: Model) -> str:
    """The last layer's values, which are NaN for a row that the network refuses."""
    first, *later = model.raw_output_layers()
    features = features_of(graph, model.encoding, first)
    values, first = features.finished()
    for layer in (first, *later):
        values = _apply(graph, layer, values)
    # Runtimes differ in whether Relu and Min pass NaN on, so a refused row is marked directly.
    # float32 saves that time unless a layer cuts the outputs off from the inputs.
    if graph.is_double or not all(layer.units and layer.bias.size for layer in model.layers):
        for block in features.checked:
            zeros = graph("Sub", block, block)
            values = graph("Add", values, graph("ReduceSum", zeros, np.array([1], np.int64)))
    return values


def _repeated(graph: Graph, values: str, row: Floats) -> str:
    """``row``, for each row of ``values``."""
    rows = graph("Gather", graph("Shape", values), np.array([0], np.int64))
    return graph("Expand", row, graph("Concat", rows, np.array([len(row)], np.int64), axis=0))


def _apply(graph: Graph, layer: Layer, values: str) -> str:
    """A layer with no units hands its input on, as the next needs only the number of rows."""
    if not layer.units:
        return values
    if layer.centers is not None and not len(layer.bias):
        return _repeated(graph, values, np.ones(layer.units))
    if len(layer.weights):
        activity = graph("Gemm", values, layer.weights, layer.bias)
    else:
        activity = _repeated(graph, values, layer.bias)
    if layer.centers is None:
        return activate(graph, layer.activation, activity)
    # Differences keep the digits that ‖h‖² - 2·h·c + ‖c‖² would lose.
    gaps = graph("Sub", graph("Unsqueeze", activity, np.array([1], np.int64)), layer.centers)
    if graph.opset < 18:
        squares = graph("ReduceSumSquare", gaps, axes=[2], keepdims=0)
    else:
        squares = graph("ReduceSumSquare", gaps, np.array([2], np.int64), keepdims=0)
    return graph("Exp", graph("Neg", squares))


def _classify(graph: Graph, target: Labels, logits: str) -> None:
    if target.is_multilabel:
        graph("Cast", graph("Greater", logits, 0.0), to=onnx.TensorProto.INT64)
        graph.add_output("label", onnx.TensorProto.INT64, target.width)
        graph.narrowed(graph("Sigmoid", logits))
        graph.add_output("probabilities", FLOAT, target.width)
        return
    if target.link == "logistic":
        logits = graph("MatMul", logits, np.array([[0.0, 1.0]]))
    labels = target.classes
    if labels.dtype.kind not in "biuf":
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuf":
        labels = labels.astype(str).astype(object)
    if labels.dtype == np.float64 and not graph.is_double:
        labels = labels.astype(np.float32)
        if len(np.unique(labels)) < len(labels):
            raise ValueError("float32 cannot tell the classes apart; make them integers and refit")
    leads = graph("Sub", logits, np.array([0.0, target.margin])) if target.margin else logits
    graph("Gather", labels, graph("ArgMax", leads, axis=1, keepdims=0))
    graph.add_output("label", onnx.helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.narrowed(graph("Softmax", logits, axis=1))
    graph.add_output("probabilities", FLOAT, len(labels))
