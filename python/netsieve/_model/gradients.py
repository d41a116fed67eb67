"""The slopes of a model's predictions in its raw inputs, by backpropagation."""

import math
from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Layer, Layers, Runtime
from .._data.columns import NumericColumn
from .._data.table import Table
from .._data.targets import Labels, Target
from .activations import parse_activation
from .forward import activated
from .model import Model

_BLOCK_VALUES = 2**20


def input_gradients(model: Model, X: Any, runtime: Runtime) -> Floats:
    """(rows, inputs) for one value, and otherwise (rows, outputs or classes, inputs).

    A categorical input gets zeros, and so does a number beyond the range to which it is clipped.
    A gap gets the slope at the value that fills it.
    """
    table, encoding, target = Table.of(X), model.encoding, model.target
    features = encoding.transform(table)
    numeric = {j: c for j, c in enumerate(encoding.columns) if isinstance(c, NumericColumn)}
    scales = np.array([column.scale for column in numeric.values()])
    # (numeric inputs, activities): how the first layer's activity moves with each raw number.
    moves = model.layers[0].weights[encoding.starts[list(numeric)]] / scales[:, None]
    count = len(target.classes) if isinstance(target, Labels) else target.width
    widest = max(max(*layer.weights.shape, layer.units) for layer in model.layers)
    height = max(1, _BLOCK_VALUES // (count * widest))
    slopes = np.zeros((len(features), count, len(encoding.columns)))
    for start in range(0, len(features), height):
        block = features[start : start + height]
        raw = _times(_activity_slopes(model.layers, block, runtime), moves.T)
        outputs = _core.predict(model.layers, block, target.link, runtime)
        slopes[start : start + height, :, list(numeric)] = _through_target(target, outputs, raw)
    for index, position in enumerate(encoding.locate(table)):
        if position is not None and index in numeric and (bounds := numeric[index].bounds):
            values = numeric[index].numbers(table.values(position))
            slopes[(values < bounds[0]) | (values > bounds[1]), :, index] = 0
    return slopes[:, 0] if count == 1 else slopes


def _activity_slopes(layers: Layers, features: Floats, runtime: Runtime) -> Floats:
    """(rows, outputs, activities): the last layer's slopes in the first layer's activity."""
    passes, signal = [], features
    for layer in layers[:-1]:
        activity = signal @ layer.weights + layer.bias
        if layer.centers is None:
            signal = activated(layer.activation, activity)
        else:
            copy = Layer(np.eye(layer.units), np.zeros(layer.units))
            signal = _core.predict((layer, copy), signal, "identity", runtime)
        passes.append((layer, activity, signal))
    above = layers[-1]
    slopes = np.broadcast_to(np.eye(above.units), (len(features), above.units, above.units))
    for layer, activity, signal in reversed(passes):
        slopes = _times(slopes, above.weights.T)
        if layer.centers is None:
            slopes *= _slope(layer.activation, activity, signal)[:, None]
        else:  # φ = exp(−‖h − c‖²) has the slope 2φ·(c − h)
            slopes *= 2 * signal[:, None]
            slopes = _times(slopes, layer.centers) - slopes.sum(2)[..., None] * activity[:, None]
        above = layer
    return slopes


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one product, not one for each row."""
    return np.asarray(np.tensordot(stack, matrix, 1), np.float64)


def _slope(activation: str, h: Floats, f: Floats) -> Any:
    """The derivative at the activity h, where the function's value is f."""
    name, parameter = parse_activation(activation)
    match name:
        case "identity":
            return np.ones_like(h)
        case "tanh":
            return 1 - f * f
        case "logistic":
            return f * (1 - f)
        case "relu" | "leaky_relu":
            return np.where(h > 0, 1.0, parameter)
        case "elu":
            return np.where(h > 0, 1.0, f + parameter)
        case "softplus":
            return activated("logistic", h)
        case "sine":
            return np.cos(h)
    # The rest are h·gate(h), with gate(0) = ½. Each gate is flat long before ±1000.
    gate = np.divide(f, h, out=np.full_like(h, 0.5), where=h != 0)
    h = h.clip(-1e3, 1e3)
    if name == "gelu":
        return gate + h * np.exp(-h * h / 2) / math.sqrt(2 * math.pi)
    inner = 1.0 if name == "silu" else math.sqrt(8 / math.pi) * (1 + 3 * 0.044715 * h * h)
    return gate + h * gate * (1 - gate) * inner


def _through_target(target: Target, outputs: Floats, slopes: Floats) -> Floats:
    """From the slopes of the last layer to those of the values or the probabilities."""
    changes: Floats
    if isinstance(target, Labels):
        if target.link == "logistic":
            slopes = np.concatenate([np.zeros_like(slopes), slopes], axis=1)
        shares = target.probabilities(outputs)[:, :, None]
        changes = shares * (slopes - (shares * slopes).sum(axis=1, keepdims=True))
    else:
        changes = slopes * target.scale[:, None]
        if target.transform:  # exp and expm1 have the same slope
            changes *= np.exp(outputs * target.scale + target.offset)[:, :, None]
    return changes
