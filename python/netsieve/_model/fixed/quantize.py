"""From a dense network and typical rows to integers: the choice of each value's scale."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._base.checks import check_choice
from ..._base.types import Floats, Layer, Runtime
from ..._data.columns import CategoricalColumn, Column, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Values
from ..forward import activated, activity
from ..model import Model
from ..readings import decoded, features_of
from .activations import INT16_MAX, INT32_MAX, FixedActivation, homogeneous, tabulated
from .inputs import FixedInputs, Scaling
from .layers import FixedLayer, Interval
from .model import WEIGHT_LIMITS, FixedModel
from .rounding import Refit

MOST_ROWS = 50_000
# A unit gets room for all that it can reach, but for at most this many times what it reaches on
# the rows: bounds grow with each layer far faster than real values do.
_HEADROOM = 8

# Given each unit's finest step: its activity's step, its value's step, and the activation.
_Scales: TypeAlias = Callable[[Floats], tuple[Floats, Floats, FixedActivation]]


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
    inputs = FixedInputs(encoding, scaling)
    exact, values = features_of(encoding, readings), inputs.features(inputs.of_readings(readings))
    interval, fixed = inputs.interval(), list[FixedLayer]()
    for layer, following in zip(hidden, layers[1:], strict=True):
        exact = activity(layer, exact)
        refit = Refit.of(values, exact, layer.weights * steps[:, None], runtime)
        seen = _HEADROOM * np.abs(exact).max(axis=0)
        scales = partial(_hidden_scales, layer, following, refit.extremes(interval), seen, limit)
        done, steps = _rounded(refit, scales, interval, limit)
        exact, values = activated(layer.activation, exact), done(values)
        interval = done.outputs(interval)
        fixed.append(done)

    exact, is_classifier = activity(last, exact), isinstance(model.target, Labels)
    offsets = np.zeros(last.units) if is_classifier else _middles(exact.min(0), exact.max(0))
    refit = Refit.of(values, exact - offsets, last.weights * steps[:, None], runtime)
    done, steps = _rounded(refit, partial(_output_scales, is_classifier), interval, limit)
    outputs = Scaling(offsets, -np.log2(steps).astype(np.int64))
    target = model.target
    if isinstance(target, Values):
        target = replace(target, offset=np.zeros(last.units), scale=np.ones(last.units))
    return FixedModel(dtype, encoding, scaling, (*fixed, done), outputs, target, model.reading)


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
    steps = reach / _amplitudes(reach / np.abs(scales), weights, limit)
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


def _peak(width: int, limit: int) -> int:
    """The largest integer to enter a layer of this many inputs. Inputs and weights share a sum's
    31 bits, so a wide layer's inputs give up some."""
    width = max(width, 1)
    return min(INT16_MAX, max(INT32_MAX // (width * limit), math.isqrt(2**33 // width)))


def _amplitudes(reach: Floats, weights: Floats, limit: int) -> Floats:
    """The integer that each value's ``reach`` becomes. A value of little effect gets coarser
    steps, which enlarges its weights until they too fill their type."""
    effects, peak = np.abs(weights) * reach[:, None], _peak(len(reach), limit) - 1
    shares = effects / np.maximum(effects.max(axis=0, initial=0), 1e-300)
    amplitudes: Floats = peak * shares.max(axis=1, initial=0)
    return amplitudes.clip(min(limit, peak), peak)


def _hidden_scales(
    layer: Layer,
    following: Layer,
    extremes: tuple[Floats, Floats],
    seen: Floats,
    limit: int,
    finest: Floats,
) -> tuple[Floats, Floats, FixedActivation]:
    (low, high), peak = extremes, _peak(layer.units, limit)
    activation = homogeneous(layer.activation, peak)
    both_sides = activation is not None and activation.clips[0]
    reach = np.minimum(np.maximum(high, -low * both_sides), seen)
    if activation is None:
        activation, z_step, step = tabulated(
            layer.activation, finest.max(initial=2.0**-100), reach.max(initial=0), peak
        )
        return np.full(layer.units, z_step), np.full(layer.units, step), activation
    wanted = reach / _amplitudes(reach, following.weights, limit) * peak / activation.limit
    steps = finest * 2.0 ** np.ceil(np.log2(np.maximum(wanted / finest, 1)))
    return steps, steps, activation


def _output_scales(shared: bool, finest: Floats) -> tuple[Floats, Floats, FixedActivation]:
    """Logits share a step, so that they can be compared."""
    steps = 2.0 ** np.ceil(np.log2(np.full_like(finest, finest.max()) if shared else finest))
    return steps, steps, FixedActivation("identity")


def _rounded(
    refit: Refit, scales: _Scales, inputs: Interval, limit: int
) -> tuple[FixedLayer, Floats]:
    """The layer and its values' steps. A unit that could overflow is rounded again, coarser."""
    finest = refit.finest_steps(inputs, limit)
    while True:
        z_steps, steps, activation = scales(finest)
        layer = refit.rounded(finest, z_steps, activation, limit)
        if not (risky := layer.may_overflow(inputs)).any():
            return layer, steps
        finest = np.where(risky, 1.25 * finest, finest)
