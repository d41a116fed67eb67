"""A network as an ONNX model.

It takes and gives float32, as users of ONNX expect, but computes in float64: output weights that
were solved by least squares can be large, and cancel.
"""

import json
import os
from typing import Any

import numpy as np

from ..._base.files import write_atomically
from ..._base.types import Floats, Layer
from ..._core import __version__
from ..._data.columns import CategoricalColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels
from ..._model.model import Model
from ..feature_map import FeatureMap, has_text, is_plain, texts_of
from .graph import DOUBLE, FLOAT, STRING, Graph, activate, onnx

# The first that can compare strings.
_OPSET, _IR_VERSION = 19, 9


def to_onnx(model: Model, path: str | os.PathLike[str] | None) -> Any:
    encoding, target = model.encoding, model.target
    by_column = any(map(has_text, encoding.columns))
    graph = Graph(encoding.names if by_column else ["X"])
    if by_column:
        rows = _join_columns(graph, encoding)
    else:
        rows = graph("Cast", graph.add_input("X", FLOAT, len(encoding.columns)), to=DOUBLE)
    values = features = _encode(graph, encoding, rows)
    for layer in model.raw_output_layers():
        values = _apply(graph, layer, values)
    # Runtimes differ in whether Relu and Min pass NaN on, so a refused row is marked directly.
    values = graph("Add", values, _zero_or_nan(graph, features, encoding.width))
    if isinstance(target, Labels):
        _classify(graph, target, values)
    else:
        graph.add_output("prediction", graph("Cast", values, to=FLOAT), FLOAT, target.width)
    proto = onnx.helper.make_model(
        onnx.helper.make_graph(
            graph.nodes, "network", graph.inputs, graph.outputs, graph.constants
        ),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="netsieve",
        producer_version=__version__,
    )
    onnx.helper.set_model_props(proto, {key: json.dumps(v) for key, v in _names(model).items()})
    if path is not None:
        write_atomically(path, proto.SerializeToString())
    return proto


def _names(model: Model) -> dict[str, Any]:
    target = model.target
    classes = list(map(str, target.classes.tolist())) if isinstance(target, Labels) else None
    names = {"inputs": model.encoding.names, "outputs": target.names, "classes": classes}
    return {key: value for key, value in names.items() if value is not None}


def _join_columns(graph: Graph, encoding: Encoding) -> str:
    """One (rows, 1) input for each column that is used, joined into rows of numbers."""
    parts = {}
    for column in (column for column in encoding.columns if column.width):
        name, text = column.name or graph.new_name(""), has_text(column)
        graph.add_input(name, STRING if text else FLOAT, 1)
        parts[column.name] = (
            _codes(graph, column, name) if has_text(column) else graph("Cast", name, to=DOUBLE)
        )
    unread = next(iter(parts.values()))
    return graph("Concat", *(parts.get(name, unread) for name in encoding.names), axis=1)


def _codes(graph: Graph, column: CategoricalColumn, name: str) -> str:
    """The text's position among the categories; -1 if it is unknown, and NaN for ""."""
    texts = texts_of(column)
    if "" in texts and None in texts:
        raise ValueError(
            f"cannot export column {column.name!r} to ONNX, where empty text stands for a gap: "
            "it has both; replace one of them and refit"
        )
    hits = graph("Equal", name, np.array([text or "" for text in texts], object))
    ranks = np.arange(1.0, len(texts) + 1)[:, None]
    codes = graph("Sub", graph("MatMul", graph("Cast", hits, to=DOUBLE), ranks), 1.0)
    if None not in texts:
        return codes
    return graph("Where", graph("Equal", name, np.array([""], object)), np.nan, codes)


def _encode(graph: Graph, encoding: Encoding, rows: str) -> str:
    """The features, by the rule that ``FeatureMap`` states."""
    if not encoding.width:
        return rows
    rule = FeatureMap.of(encoding)
    if is_plain(encoding):
        return graph("Div", graph("Sub", rows, rule.offset), rule.scale)
    rule.check_keys(encoding, np.float32)
    values = graph("Gather", rows, rule.source, axis=1)
    gaps = graph("IsNaN", graph("Cast", values, to=FLOAT))
    numbers = graph(
        "Div", graph("Sub", graph("Where", gaps, rule.fill, values), rule.offset), rule.scale
    )
    keys = rule.key.astype(np.float32).astype(np.float64)
    hits = graph("Or", graph("Equal", values, keys), graph("And", gaps, rule.marks_gap))
    hits = graph("Cast", hits, to=DOUBLE)
    if rule.is_category.any():
        sources, owners = np.unique(rule.source * rule.is_category, return_inverse=True)
        members = np.eye(len(sources))[owners] * rule.is_category[:, None]
        counts = graph("Gather", graph("MatMul", hits, members), owners.astype(np.int64), axis=1)
        unknown = graph("And", graph("Equal", counts, 0.0), rule.is_category)
        hits = graph("Where", unknown, rule.unseen, hits)
    return graph("Where", rule.is_number, numbers, hits)


def _zero_or_nan(graph: Graph, features: str, width: int) -> str:
    if not width:
        return _repeated(graph, features, np.zeros(1))
    return graph("ReduceSum", graph("Sub", features, features), np.array([1], np.int64))


def _repeated(graph: Graph, values: str, row: Floats) -> str:
    """``row``, for each row of ``values``."""
    shape = graph("Concat", graph("Shape", values, end=1), np.array([len(row)], np.int64), axis=0)
    return graph("Expand", row, shape)


def _apply(graph: Graph, layer: Layer, values: str) -> str:
    """A layer with no units hands its input on, as the next needs only the number of rows."""
    if not layer.units:
        return values
    if layer.centers is not None and not len(layer.bias):
        return _repeated(graph, values, np.ones(layer.units))
    if len(layer.weights):
        activity = graph("Add", graph("MatMul", values, layer.weights), layer.bias)
    else:
        activity = _repeated(graph, values, layer.bias)
    if layer.centers is None:
        return activate(graph, layer.activation, activity)
    # Differences keep the digits that ‖h‖² - 2·h·c + ‖c‖² would lose.
    gaps = graph("Sub", graph("Unsqueeze", activity, np.array([1], np.int64)), layer.centers)
    squares = graph("ReduceSumSquare", gaps, np.array([2], np.int64), keepdims=0)
    return graph("Exp", graph("Neg", squares))


def _classify(graph: Graph, target: Labels, logits: str) -> None:
    if target.link == "logistic":
        logits = graph("Mul", logits, np.array([0.0, 1.0]))
    labels = target.classes
    if labels.dtype.kind not in "biuf":
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuf":
        labels = labels.astype(str).astype(object)
    label = graph("Gather", labels, graph("ArgMax", logits, axis=1, keepdims=0))
    graph.add_output("label", label, onnx.helper.np_dtype_to_tensor_dtype(labels.dtype))
    probabilities = graph("Cast", graph("Softmax", logits, axis=1), to=FLOAT)
    graph.add_output("probabilities", probabilities, FLOAT, len(labels))
