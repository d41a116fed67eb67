"""Names element-wise work by the numbers that it gives, so that its spelling does not matter."""

from functools import cache
from typing import Any

import numpy as np

from ... import _core
from ..._base.types import Floats, Layer, Runtime
from ..._model.activations import PLAIN
from .values import Affine, Curve, NoChain, Value

# The shape is fitted near zero. The far points find a cap, such as ReLU6's.
_NEAR = np.linspace(-4, 4, 17) + 0.03
_FAR = np.array([5.5, 7, 10, 15, 30, 80, 1e3, 1e6])
_POINTS = np.concatenate([_NEAR, _FAR, -_FAR])
# Constants that were rounded to float32 pass, and GELU's two forms, 5e-4 apart, stay distinct.
_TOLERANCE = 3e-6
# "exp" is no activation, but may end a regressor or a radial layer.
_PLAIN = (*PLAIN, "exp")


def settled(value: Value) -> Affine:
    """The value as an affine function of one layer's units."""
    if isinstance(value, Affine):
        return value
    if not isinstance(value, Curve):
        raise NoChain("it goes on after a Softmax")
    if value.settled is None:
        value.settled = _settle(value)
    return value.settled


def _settle(curve: Curve) -> Affine:
    """Takes the longest start of the work that is one activation, until none is left."""
    done: dict[Curve, Affine] = {}
    while curve not in done:
        steps = _steps(curve, done)
        for step in reversed(steps):
            if _passes(curve, step, done) and (found := _named(step, done)):
                done[step] = found
                break
        else:
            raise _refusal(steps, done)
    return done[curve]


def _steps(curve: Curve, done: dict[Curve, Affine], skipped: Curve | None = None) -> list[Curve]:
    """The curve and those that it rests on, each after its operands."""
    order: dict[Curve, None] = {}

    def visit(step: Any) -> None:
        if isinstance(step, Curve) and not (step in order or step in done or step is skipped):
            for operand in step.operands:
                visit(operand)
            order[step] = None

    visit(curve)
    return list(order)


def _leaves(steps: list[Curve], done: dict[Curve, Affine]) -> list[Affine]:
    operands = (done.get(x, x) if isinstance(x, Curve) else x for s in steps for x in s.operands)
    return list(dict.fromkeys(x for x in operands if isinstance(x, Affine)))


def _passes(curve: Curve, step: Curve, done: dict[Curve, Affine]) -> bool:
    """Whether everything that reaches the curve passes through the step."""
    return not _leaves(_steps(curve, done, skipped=step), done)


def _refusal(steps: list[Curve], done: dict[Curve, Affine]) -> NoChain:
    first = _leaves(steps, done)[0]
    for step in steps:
        if not all(leaf.follows(first) for leaf in _leaves([step], done)):
            error = NoChain("it combines different units, as a skip connection or a gate does")
            error.place = step.place
            return error
    error = NoChain("a network has no such activation")
    error.place = steps[-1].place
    return error


def _named(curve: Curve, done: dict[Curve, Affine]) -> Affine | None:
    """The curve as ``gain * f(h) + shift``, for an activation f of some h that it started from."""
    steps = _steps(curve, done)
    leaves = _leaves(steps, done)
    if not all(leaf.follows(leaves[0]) for leaf in leaves):
        return None
    starts = {id(g): (g, s) for x in leaves for g, s in ((x.gain, x.shift), *x.earlier)}
    for gain, shift in starts.values():
        start = Affine(leaves[0].base, leaves[0].picks, gain, shift)
        if any((leaf.gain[gain == 0] != 0).any() for leaf in leaves):
            continue
        if found := _matched(_tabulated(steps, done, start, _POINTS)):
            name, outer_gain, outer_shift = found
            units = start if name == "identity" else start.activated(name)
            return units.mapped(outer_gain, outer_shift)
    return None


def as_codes(value: Value, count: int) -> Value:
    """The value without work that leaves the codes 0, 1, ... as they are, such as Keras's
    wrapping of negative ones."""
    if isinstance(value, Curve):
        steps, codes = _steps(value, {}), np.arange(count, dtype=np.float64)
        leaves = _leaves(steps, {})
        for leaf in leaves if all(x.follows(leaves[0]) for x in leaves) else ():
            if (_tabulated(steps, {}, leaf, codes) == codes[:, None]).all():
                return leaf
    return value


def _tabulated(
    steps: list[Curve], done: dict[Curve, Affine], start: Affine, points: Floats
) -> Floats:
    """(points, units): the last step's values where ``start`` is at each of the points."""
    tables: dict[Any, Any] = {}

    def table_of(operand: Any) -> Any:
        operand = done.get(operand, operand) if isinstance(operand, Curve) else operand
        if not isinstance(operand, Affine):
            return tables[operand] if isinstance(operand, Curve) else operand
        ratio = np.divide(operand.gain, start.gain, np.zeros(start.width), where=start.gain != 0)
        return points[:, None] * ratio + (operand.shift - start.shift * ratio)

    with np.errstate(all="ignore"):
        for step in steps:
            tables[step] = step.function(*map(table_of, step.operands))
    return np.asarray(tables[steps[-1]], np.float64)


def _matched(table: Floats) -> tuple[str, Floats, Floats] | None:
    near = table[: len(_NEAR)]
    if not np.isfinite(near).all():
        return None
    for name in _PLAIN:
        if found := _fitted(table, _values(name)):
            return name, *found
    for name, below in (
        ("leaky_relu", np.minimum(_NEAR, 0)),
        ("elu", np.expm1(_NEAR.clip(None, 0))),
    ):
        basis = np.column_stack([np.maximum(_NEAR, 0), below, np.ones(len(_NEAR))])
        above, under, _ = np.linalg.pinv(basis) @ near
        if (largest := above[unit := np.abs(above).argmax()]) != 0:
            text = f"{name}({float(f'{under[unit] / largest:.12g}')!r})"
            if found := _fitted(table, _values(text)):
                return text, *found
    return None


def _fitted(table: Floats, values: Floats) -> tuple[Floats, Floats] | None:
    """Each unit's gain and shift, if the table is ``gain * values + shift``."""
    near, known = table[: len(_NEAR)], values[: len(_NEAR)]
    centred = known - known.mean()
    gain = centred @ (near - near[0]) / (centred @ centred)
    shift = near.mean(axis=0) - gain * known.mean()
    # The fit's own rounding must not reach the weights.
    gain, shift = (np.where(np.abs(x - x.round()) < 1e-13, x.round(), x) for x in (gain, shift))
    with np.errstate(all="ignore"):
        error = np.abs(table - values[:, None] * gain - shift)
        allowed = _TOLERANCE * np.abs(gain) * (1 + np.abs(values[:, None])) + 1e-12 * np.abs(shift)
    # A spelling such as log(1 + exp h) overflows far out.
    counted = np.isfinite(table) & np.isfinite(values[:, None])
    return (gain, shift) if (error <= allowed)[counted].all() else None


@cache
def _values(activation: str) -> Floats:
    if activation == "exp":
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(_POINTS))
    one, zero = np.ones((1, 1)), np.zeros(1)
    layers = Layer(one, zero, activation), Layer(one, zero)
    return _core.predict(layers, _POINTS[:, None].copy(), "identity", Runtime(1))[:, 0]
