"""From a dense network and typical rows to integers: the choice of each value's scale."""

from dataclasses import replace

import numpy as np

from ... import _core
from ..._base.checks import check_choice
from ..._base.types import Floats, Layer, Runtime
from ..._data.columns import CategoricalColumn, Column, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Values
from ..model import Model
from ..readings import decoded, features_of
from .inputs import FixedInputs, Scaling
from .model import WEIGHT_LIMITS, FixedActivation, FixedLayer, FixedModel

MOST_ROWS = 50_000


def quantize(model: Model, features: Floats, dtype: str, runtime: Runtime) -> FixedModel:
    """The encoded rows ``features`` set the scales."""
    limit = WEIGHT_LIMITS[check_choice("dtype", dtype, WEIGHT_LIMITS)]
    check_dense(model)
    readings = decoded(model.encoding, features)
    if len(readings) < 2:
        raise ValueError("quantize needs typical rows to choose its scales from, and at least two")
    encoding = replace(
        model.encoding, columns=tuple(map(_bounded, model.encoding.columns, readings.T))
    )
    if len(readings) > MOST_ROWS:
        readings = np.random.default_rng(0).choice(readings, MOST_ROWS, replace=False)

    *hidden, last = layers = model.raw_output_layers()
    scaling, steps = _input_scaling(encoding, layers[0].weights, limit)
    inputs, exact = _with_curves(encoding, scaling), features_of(encoding, readings)
    target, offsets, weights = model.target, np.zeros(last.units), None
    if isinstance(target, Values):
        outputs = _core.predict(layers, exact, "identity", runtime)
        offsets, weights = _middles(outputs.min(0), outputs.max(0)), _row_weights(target, outputs)
        target = replace(target, offset=np.zeros(last.units), scale=np.ones(last.units))
    rows = exact, inputs.features(inputs.of_readings(readings)), weights, steps, inputs.bounds()
    centred = (*hidden, Layer(last.weights, last.bias - offsets))
    raw, steps = _core.quantize(centred, rows, limit, target.link != "identity", runtime)
    fixed = tuple(
        FixedLayer(w, bias, shifts, FixedActivation(form, most, tuple(table), bits))
        for w, bias, shifts, (form, most, table, bits) in raw
    )
    ends = Scaling(offsets, -np.log2(steps).astype(np.int64))
    return FixedModel(
        dtype, encoding, inputs.scaling, fixed, ends, target, model.reading, inputs.curves
    )


def _with_curves(encoding: Encoding, features: Scaling) -> FixedInputs:
    """A curve may stretch a narrow part of its input's range, so that input gets all of int16, and
    only the curve's values have the scaling of ``features``."""
    exponents, curves = features.exponents.copy(), []
    starts = encoding.starts[list(encoding.curved)]
    for column, start in zip(encoding.curved.values(), starts, strict=True):
        reach = np.abs(column.corners[0].astype(np.float32) - features.offsets[start]).max()
        exponents[start] = np.floor(np.log2((2**15 - 2) / (reach or abs(column.scale))))
    readings = Scaling(features.offsets, exponents)
    for column, start in zip(encoding.curved.values(), starts, strict=True):
        x = np.unique(readings.fixed(column.corners[0], start))
        y = features.fixed(column.bent(x * readings.steps[start] + readings.offsets[start]), start)
        curves.append(tuple(zip(x.tolist(), y.tolist(), strict=True)))
    return FixedInputs(encoding, readings, tuple(curves))


def _row_weights(target: Values, outputs: Floats) -> Floats | None:
    """An error in a logarithm counts in y's own units by the square of the prediction. Half of
    the weight is spread evenly, so that small predictions stay right in proportion."""
    if not target.transform:
        return None
    squares = np.exp(2 * (outputs - outputs.max(axis=0)))
    weights: Floats = 1 + (squares / squares.mean(axis=0)).mean(axis=1)
    return weights


def check_dense(model: Model) -> None:
    if any(layer.centers is not None for layer in model.layers):
        raise ValueError('integers are for dense networks; export an RBF network as "float32"')


def _bounded(column: Column, readings: Floats) -> Column:
    """An input without bounds gets its range on the rows, and as much again on each side."""
    if not isinstance(column, NumericColumn) or column.bounds:
        return column
    values = np.where(np.isnan(readings), column.fill or 0.0, readings)
    if column.fill is not None:
        values = np.append(values, column.fill)
    low, high = float(values.min()), float(values.max())
    room = high - low or abs(column.scale)
    return replace(column, bounds=(low - room, high + room))


def _input_scaling(encoding: Encoding, weights: Floats, limit: int) -> tuple[Scaling, Floats]:
    """Also the size of each feature's step, as the original first layer sees it."""
    offsets, reach, scales = np.zeros(encoding.width), *np.ones((2, encoding.width))
    indicators = []
    for column, start in zip(encoding.columns, encoding.starts, strict=False):
        if isinstance(column, NumericColumn) and column.bounds:
            offsets[start], scales[start] = _middles(*np.array(column.bounds)), column.scale
            with np.errstate(over="ignore"):
                ends = np.array(column.bounds, np.float32).astype(np.float64)
            if not np.isfinite(ends).all():
                raise ValueError(f"input {column.name!r} is beyond float32; change its units")
            reach[start] = np.abs(ends - offsets[start]).max() or abs(column.scale)
        elif isinstance(column, CategoricalColumn) and column.width:
            indicators.append(slice(start, start + column.width))
            reach[indicators[-1]] = max(1, *map(abs, column.unseen or (1,)))
    steps = reach / _core.amplitudes(reach / np.abs(scales), weights, limit)
    for own in indicators:
        steps[own] = steps[own].min()
    scaling = Scaling(offsets, np.floor(-np.log2(steps)).astype(np.int64))
    return scaling, scaling.steps / scales


def _middles(low: Floats, high: Floats) -> Floats:
    """Round float32 numbers near the middles of these ranges."""
    with np.errstate(all="ignore"):
        grid = 2.0 ** np.floor(np.log2((high - low) / 8))
        middles = np.where(grid > 0, np.rint((low + high) / 2 / grid) * grid, low)
        return middles.astype(np.float32).astype(np.float64) + 0.0  # no negative zero
