"""What a model loses in float32 or in integers."""

from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Runtime
from .._base.warning import warn_user
from .._data.columns import NumericColumn
from .._data.targets import TRANSFORMS, Labels, Target
from .._model.fixed.model import FixedModel
from .._model.fixed.quantize import quantize
from .._model.forward import activated, activity, linked, probabilities
from .._model.model import Model
from .._model.readings import decoded, features_of, probes

_PROBES = 256
# Squared, an error of this share is still far below any measurable change in performance.
TOLERANCE = 1e-3
# The share of the predictions' variance that integers may cost without a warning.
_INTEGER_TOLERANCE = 0.01


def rounded_outputs(
    model: Model, dtype: str, fitted: Floats, features: Floats, runtime: Runtime
) -> Floats:
    """What ``_core.predict`` gives for the encoded rows ``features``, but as the exported code
    computes it in ``dtype``. Integers take their scales from the encoded rows ``fitted``."""
    target, readings = model.target, decoded(model.encoding, features)
    if dtype == "float64":
        return _core.predict(model.layers, features, target.link, runtime)
    if dtype != "float32":
        outputs = quantize(model, fitted, dtype, runtime).outputs(readings)
    elif not np.isfinite(outputs := _outputs(model, readings, np.float32)).all():
        raise ValueError("the network's values do not fit float32; change its units or use float64")
    if isinstance(target, Labels):
        return linked(target.link, outputs)
    return (outputs - target.offset) / target.scale


def checked_quantize(model: Model, X: Any, dtype: str, runtime: Runtime) -> FixedModel:
    """The model on integers, with a warning if its predictions for X move, in y's own units."""
    features = model.encoding.transform(X)
    fixed, readings = quantize(model, features, dtype, runtime), decoded(model.encoding, features)
    exact = predictions(model, readings, np.float64)
    errors = np.mean((_predicted(model.target, fixed.outputs(readings)) - exact) ** 2, axis=0)
    variances = exact.var(axis=0)
    if isinstance(model.target, Labels):
        errors, variances = errors.sum(keepdims=True), variances.sum(keepdims=True)
    varies = variances > 1e-24 * (exact**2).mean()
    if (lost := (errors[varies] / variances[varies]).max(initial=0)) > _INTEGER_TOLERANCE:
        remedy = '"int16"' if dtype == "int8" else 'to_c(dtype="float64")'
        warn_user(
            f"rounding to {dtype} costs {lost:.1%} of the predictions' variance on these rows; "
            f"try {remedy}"
        )
    return fixed


def needs_double(column: NumericColumn) -> bool:
    """Whether float32's steps are too coarse for the column's spread, as for a Unix time."""
    return abs(column.offset) * 2.0**-24 > TOLERANCE * abs(column.scale)


def check_float32(model: Model) -> float:
    """``float32_error``, with a warning if it matters."""
    error = float32_error(model)
    if not np.isfinite(error):
        raise ValueError("the network's values do not fit float32; change its units or use float64")
    if error > TOLERANCE:
        what = "in a probability" if isinstance(model.target, Labels) else "of the outputs' spread"
        warn_user(
            f"in float32 this network is off by up to {error:.2g} {what}: its weights cancel, or "
            "an input or output lies far from zero for its range; use float64, or subtract the "
            "constant before fitting"
        )
    return error


def float32_error(model: Model) -> float:
    """The worst error over the inputs' ranges, that of rounding the inputs included: in a
    probability, or as a share of an output's standard deviation before any transform is undone."""
    readings = probes(model.encoding, _PROBES)
    exact, rounded = (_outputs(model, readings, dtype) for dtype in (np.float64, np.float32))
    if not np.isfinite(rounded).all():
        return np.inf
    if isinstance(model.target, Labels):
        return float(
            np.abs(probabilities(model.target, rounded) - probabilities(model.target, exact)).max()
        )
    spread, size = exact.std(axis=0), np.abs(exact).max(axis=0)
    spread = np.where(spread > 1e-14 * size, spread, size)
    # Probes break the inputs' correlations, so weights that cancel on real rows give them a huge
    # spread, which would hide the error. A fitted model knows its targets' own.
    known = np.abs(model.target.scale)
    spread = np.where(known == 1, spread, np.minimum(spread, known))
    return float((np.abs(rounded - exact) / np.maximum(spread, 1e-300)).max())


def predictions(model: Model, readings: Floats, dtype: Any) -> Floats:
    """(rows, outputs or classes): values or probabilities, with each step rounded to ``dtype``."""
    return _predicted(model.target, _outputs(model, readings, dtype))


def _predicted(target: Target, outputs: Floats) -> Floats:
    if isinstance(target, Labels):
        return probabilities(target, outputs)
    with np.errstate(over="ignore"):
        return TRANSFORMS[target.transform][1](outputs) if target.transform else outputs


def _outputs(model: Model, readings: Floats, dtype: Any) -> Floats:
    encoding = model.encoding
    with np.errstate(all="ignore"):
        values = features_of(encoding, readings).astype(dtype)
        for column, x, start in zip(encoding.columns, readings.T, encoding.starts, strict=False):
            if isinstance(column, NumericColumn):
                filled = np.where(np.isnan(x), column.fill or 0.0, x)
                clipped = filled.clip(*column.bounds or (-np.inf, np.inf)).astype(dtype)
                if column.curve:
                    clipped = np.interp(clipped, *column.corners.astype(dtype)).astype(dtype)
                values[:, start] = (clipped - dtype(column.offset)) / dtype(column.scale)
        for layer in model.raw_output_layers():
            weights, bias = layer.weights.astype(dtype), layer.bias.astype(dtype)
            values = activity(layer._replace(weights=weights, bias=bias), values)
            if not np.isfinite(values).all():
                return np.full((len(readings), model.target.width), np.inf)
            if layer.centers is None:
                values = activated(layer.activation, values).astype(dtype)
            else:
                squares = [((values - c) ** 2).sum(axis=1) for c in layer.centers.astype(dtype)]
                values = np.exp(-np.array(squares, dtype).reshape(layer.units, len(values)).T)
    return values.astype(np.float64)
