"""Element-wise operations on the vectors of one row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.types import Floats, Layer
from ..signals import Signal
from .activations import settled
from .columns import as_value, on_columns, signals_of
from .values import Affine, Curve, Features, Hidden, NoChain, Probabilities, Product, Value, summed

# The operations whose meaning matters. Any other is known by its numbers alone.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "exp": np.exp,
    "log": np.log,
    "where": np.where,
    "equal": np.equal,
    "isnan": np.isnan,
    "not": np.logical_not,
    "and": np.logical_and,
    "or": np.logical_or,
}
# A radial layer before its exponential: each unit gives its squared distance.
DISTANCE = "distance"


def applied(operation: str | Callable[..., Any], operands: Sequence[Any], place: str) -> Value:
    """The operands are values and arrays of constants, all of one width."""
    name = operation if isinstance(operation, str) else ""
    values = [x for x in operands if not isinstance(x, np.ndarray)]
    if isinstance(first := values[0], Probabilities):
        if name != ("exp" if first.logarithmic else "log"):
            raise NoChain("it goes on after a Softmax")
        return replace(first, logarithmic=not first.logarithmic)
    if any(isinstance(value, Probabilities) for value in values):
        raise NoChain("it goes on after a Softmax")
    are_affine = all(isinstance(value, Affine) for value in values)
    if are_affine and (result := _linear(name, operands) or on_columns(name, operands)):
        return result
    function = FUNCTIONS[operation] if isinstance(operation, str) else operation
    curve = Curve(function, tuple(operands), first.width, place)
    if name in ("min", "max") and len(values) == 1:
        limit = next(x for x in operands if isinstance(x, np.ndarray))
        return _clipped(curve, first, limit.astype(np.float64))
    return curve


def _linear(name: str, operands: Sequence[Any]) -> Affine | None:
    if name not in ("add", "sub", "mul", "div"):
        return None
    a, b = (x.astype(np.float64) if isinstance(x, np.ndarray) else x for x in operands)
    if name == "sub":
        name, b = "add", b.mapped(-1.0, 0.0) if isinstance(b, Affine) else -b
    if isinstance(a, Affine) and isinstance(b, Affine):
        return summed(a, b) if name == "add" else None
    if name == "div":
        return a.mapped(1 / b, 0.0) if isinstance(a, Affine) and b.all() else None
    value: Any
    value, constant = (a, b) if isinstance(a, Affine) else (b, a)
    result: Affine = value.mapped(1.0, constant) if name == "add" else value.mapped(constant, 0.0)
    return result


def _clipped(curve: Curve, value: Affine | Curve, limit: Floats) -> Value:
    """Bounds on both sides of the inputs belong to their columns. One side may be a ReLU."""
    endless = np.full(value.width, np.inf)
    known = (value, -endless, endless) if isinstance(value, Affine) else value.clipping
    if known is None:
        return curve
    inner, low, high = known[0], curve.function(known[1], limit), curve.function(known[2], limit)
    curve.clipping = inner, low, high
    if (np.isfinite(low) == np.isfinite(high)).all() and (signals := signals_of(inner)):
        # Several units on one input are a layer.
        is_layer = isinstance(inner.base, Product) and inner.width > inner.base.source.width
        if not is_layer:
            return as_value(list(map(Signal.clipped, signals, low.tolist(), high.tolist())))
    return curve


def standardized(value: Value) -> Value:
    """The same values. If they are the features, no later shift or scale moves into them."""
    if not isinstance(value, Affine) or not isinstance(value.base, Features):
        return value
    value = value.absorbed()
    assert isinstance(value.base, Features)
    return replace(value, base=replace(value.base, standardized=True))


def squared_distances(value: Value, length: int) -> Affine:
    """The sum of squares of each run of ``length`` values, if these are ``h - center``."""
    source, (weights, bias, *_) = settled(value).as_layer()
    runs = weights.reshape(len(weights), -1, length)
    if not (runs == runs[:, :1]).all():
        raise NoChain("it sums squares that are not the distances of one point from centres")
    layer = Layer(runs[:, 0], np.zeros(length), DISTANCE, -bias.reshape(-1, length))
    return Affine.of(Hidden(source, layer))
