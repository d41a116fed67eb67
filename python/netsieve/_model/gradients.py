"""The slopes of a model's predictions in its raw inputs, by backpropagation."""

from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Runtime
from .._data.columns import NumericColumn
from .._data.table import Table
from .._data.targets import Labels, Target
from .model import Model

_BLOCK_VALUES = 2**20


def input_gradients(model: Model, X: Any, runtime: Runtime) -> Floats:
    """(rows, inputs) for one value, and otherwise (rows, outputs or classes, inputs).

    A categorical input gets zeros, and so does a number beyond the range to which it is clipped.
    A gap gets the slope at the value that fills it, and a curve's corner the one to its right.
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
        raw = _core.slopes(model.layers, block, moves, runtime)
        outputs = _core.predict(model.layers, block, target.link, runtime)
        slopes[start : start + height, :, list(numeric)] = _through_target(target, outputs, raw)
    for index, position in enumerate(encoding.locate(table)):
        if position is not None and index in numeric and (bounds := numeric[index].bounds):
            values = numeric[index].numbers(table.values(position))
            slopes[(values < bounds[0]) | (values > bounds[1]), :, index] = 0
            if (column := numeric[index]).curve:
                filled = np.where(np.isnan(values), column.fill or 0.0, values)
                runs, rises = np.diff(column.corners)
                segments = np.searchsorted(column.corners[0, 1:-1], filled, side="right")
                slopes[:, :, index] *= (rises / runs)[segments, None]
    return slopes[:, 0] if count == 1 else slopes


def _through_target(target: Target, outputs: Floats, slopes: Floats) -> Floats:
    """From the slopes of the last layer to those of the values or the probabilities."""
    changes: Floats
    if isinstance(target, Labels):
        if target.link == "logistic":
            slopes = np.concatenate([np.zeros_like(slopes), slopes], axis=1)
        shares = target.probabilities(outputs)[:, :, None]
        mean = shares * slopes
        changes = shares * (slopes - (mean if target.is_multilabel else mean.sum(1, keepdims=True)))
    else:
        changes = slopes * target.scale[:, None]
        if target.transform:  # exp and expm1 have the same slope
            changes *= np.exp(outputs * target.scale + target.offset)[:, :, None]
    return changes
