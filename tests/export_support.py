"""Clipped sample networks, and each export run as docs/models.md describes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from netsieve._data.columns import NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Values
from netsieve._model.activations import PLAIN
from netsieve._model.model import model_of
from sample_networks import (
    BINARY,
    DENSE,
    MULTICLASS,
    NO_INPUTS,
    NUMBERS,
    ONE_VALUE,
    RADIAL,
    TABLE,
    TWO_VALUES,
    dense,
    radial,
)


def clipped(encoding, spared=()):
    """Bounds that many of the sample rows pass, on both sides."""

    def bounded(column):
        if not isinstance(column, NumericColumn) or column.name in spared:
            return column
        ends = column.offset - 0.7 * column.scale, column.offset + 1.1 * column.scale
        return replace(column, bounds=ends)

    return replace(encoding, columns=tuple(map(bounded, encoding.columns)))


def numeric(*columns):
    return Encoding(tuple(NumericColumn(f"x{j}", *c) for j, c in enumerate(columns)), False)


LOG = Values(np.array([1.0]), np.array([0.3]), None, "log")
LOG1P = Values(np.array([1.0, -0.2]), np.array([0.3, 0.1]), None, "log1p")
CONSTANT = numeric((3.0, 1.0, None, False, (3.0, 3.0)), (0.0, 2.0, None, False, (-1.0, 1.0)))
CLIPPED = {
    "clipped": dense(clipped(NUMBERS), ONE_VALUE),
    "clipped binary": dense(clipped(NUMBERS), BINARY, activation="relu"),
    "clipped table": dense(clipped(TABLE), MULTICLASS),
    "partly clipped": dense(clipped(NUMBERS, ["x1"]), TWO_VALUES),
    "partly clipped table": dense(clipped(TABLE, ["a"]), TWO_VALUES),
    "clipped constant": dense(CONSTANT, ONE_VALUE),
    "clipped far": dense(clipped(numeric((1e6, 3.0), (0.0, 1.0))), ONE_VALUE),
    "clipped wide": dense(clipped(numeric(*[(1.0, 2.0)] * 50)), ONE_VALUE),
    "clipped single": dense(clipped(numeric((1.0, 2.0))), ONE_VALUE),
    "fill past bounds": dense(numeric((0.0, 1.0, 5.0, True, (-1.0, 1.0))), ONE_VALUE),
    "log": dense(clipped(NUMBERS), LOG),
    "log1p table": dense(TABLE, LOG1P),
}
ACTIVATIONS = {
    name: dense(NUMBERS, TWO_VALUES, activation=name)
    for name in (*PLAIN, "leaky_relu(-0.2)", "elu(0.7)")
}
FOR_SKLEARN = DENSE | CLIPPED
FOR_TORCH = FOR_SKLEARN | NO_INPUTS | ACTIVATIONS
FOR_ONNX = FOR_TORCH | RADIAL | {"clipped rbf": radial(clipped(NUMBERS), LOG)}


def feed_for(session, network, X):
    """The manual's feed: float32 with NaN for a gap, and text with "" for one."""
    frame = pd.DataFrame(X, columns=None if hasattr(X, "columns") else network.input_names)
    feed = {}
    for entry in session.get_inputs():
        if entry.type == "tensor(string)":
            feed[entry.name] = frame[[entry.name]].astype("string").fillna("").to_numpy(object)
        else:
            names = list(network.input_names) if entry.name == "X" else [entry.name]
            dtype = np.float64 if entry.type == "tensor(double)" else np.float32
            feed[entry.name] = frame[names].astype("Float64").to_numpy(dtype, na_value=np.nan)
    return feed


def run_onnx(network, X, dtype="float64"):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model = network.to_onnx(dtype=dtype)
    onnx.checker.check_model(model, full_check=True)
    session = runtime.InferenceSession(model.SerializeToString())
    return session.run(None, feed_for(session, network, X))


def torch_rows(module, network, X):
    torch = pytest.importorskip("torch")
    if not network.input_names:
        return torch.zeros(len(X), 0, dtype=torch.float64)
    return module[0].tensor(X) if hasattr(module[0], "tensor") else torch.tensor(np.asarray(X))


def run_torch(module, network, X):
    """Values, or a classifier's probabilities."""
    outputs = module(torch_rows(module, network, X)).detach()
    if network.classes is None:
        return outputs.numpy()
    if model_of(network).target.is_multilabel:
        return outputs.sigmoid().numpy()
    padded = pytest.importorskip("torch").hstack([0 * outputs, outputs])
    return padded[:, -len(network.classes) :].softmax(1).numpy()
