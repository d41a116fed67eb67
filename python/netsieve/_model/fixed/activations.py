"""Transfer functions on integers. The curved ones read a quadratic spline from a short table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.pickling import part
from ..._base.types import Floats
from ..activations import parse_activation
from ..forward import activated

Integers: TypeAlias = NDArray[np.int64]

INT16_MAX, INT32_MAX = 2**15 - 1, 2**31 - 1
# With at most 2¹² steps between knots, the spline's products stay below 2³¹ for any int16 table.
MOST_BITS = 12
# The form that computes each transfer function, and its spline's knots: spacing and number. They
# keep the spline within about 1e-4 of the curve, and reach to where it is as close to its limit.
FORMS = {
    "identity": ("identity", 0.0, 0),
    "relu": ("relu", 0.0, 0),
    "leaky_relu": ("leaky", 0.0, 1),
    "tanh": ("odd", 1 / 8, 42),
    "logistic": ("odd", 1 / 4, 42),
    "gelu": ("ramp", 1 / 4, 20),
    "gelu_tanh": ("ramp", 1 / 4, 20),
    "silu": ("ramp", 1 / 4, 50),
    "softplus": ("ramp", 1 / 4, 40),
    "elu": ("tail", 1 / 4, 40),
    "sine": ("periodic", math.pi / 16, 34),
}


@part
@dataclass(frozen=True)
class FixedActivation:
    """With z first clipped to ±``limit`` on the sides where the function grows, and S the spline:

    identity  z
    relu      max(z, 0)
    leaky     z if z ≥ 0, else z·table[0] / 2^bits, rounded
    odd       sign(z)·S(|z|)
    ramp      max(z, 0) + S(|z|)
    tail      z if z ≥ 0, else S(−z)
    periodic  S(z mod (end + 1))
    """

    form: str
    limit: int = INT32_MAX
    table: tuple[int, ...] = ()
    bits: int = 0  # knots are 2^bits steps apart

    def __post_init__(self) -> None:
        size, spans = len(self.table), len(self.table) - 2
        if self.form in ("identity", "relu", "leaky"):
            fits = size == (self.form == "leaky") and 0 <= self.bits <= 15
        else:
            fits = 3 <= size <= 1024 and 0 <= self.bits <= MOST_BITS
            fits &= self.form != "periodic" or spans & (spans - 1) == 0
        most = INT16_MAX if self.form == "leaky" else INT32_MAX
        if not (fits and 0 < self.limit <= most and max(map(abs, (0, *self.table))) < INT16_MAX):
            raise ValueError(f"a {self.form} activation's table, bits or limit are out of range")

    @property
    def end(self) -> int:
        """The spline is constant from here on."""
        return ((len(self.table) - 2) << self.bits) - 1

    @property
    def clips(self) -> tuple[bool, bool]:
        """Whether z is clipped from below, and from above."""
        return self.form in ("identity", "leaky"), self.form not in ("odd", "periodic")

    def __call__(self, z: Integers) -> Integers:
        z = self._clipped(z)
        match self.form:
            case "relu":
                return np.maximum(z, 0)
            case "leaky":
                half = (1 << self.bits) >> 1
                return np.where(z < 0, (z * self.table[0] + half) >> self.bits, z)
            case "odd":
                return np.asarray(np.where(z < 0, -1, 1) * self._spline(np.abs(z)))
            case "ramp":
                return np.asarray(np.maximum(z, 0) + self._spline(np.abs(z)))
            case "tail":
                return np.where(z < 0, self._spline(np.abs(z)), z)
            case "periodic":
                return self._spline(z & self.end)
        return z

    def bounds(self, low: Integers, high: Integers) -> tuple[Integers, Integers]:
        """Bounds on the values, for any z between these."""
        if self.form in ("identity", "relu", "leaky"):  # extreme at an end, or at the kink
            values = self(np.array([low, high, np.clip(0, low, high)]))
            return values.min(axis=0), values.max(axis=0)
        # A B-spline stays among its coefficients, but for rounding.
        least, most = min(0, *self.table) - 1, max(0, *self.table) + 1
        if self.form == "odd":
            least, most = min(least, -most), max(most, -least)
        grows = np.maximum(self._clipped(high), 0) * self.clips[1]
        return np.full_like(low, least), grows + most

    def _clipped(self, z: Integers) -> Integers:
        below, above = (self.limit if clips else INT32_MAX for clips in self.clips)
        return np.clip(z, -below, above)

    def _spline(self, t: Integers) -> Integers:
        """(c₀ + c₁)/2 + u·(c₁ − c₀) + u²·(c₀ − 2c₁ + c₂)/2, at the share u of a span."""
        span, u = np.divmod(np.minimum(t, self.end), 1 << self.bits)
        c0, c1, c2 = (np.array(self.table, np.int64)[span + k] for k in range(3))
        slope = 2 * (c1 - c0) + ((u * (c0 - 2 * c1 + c2)) >> self.bits)
        values: Integers = (c0 + c1 + 1 + ((u * slope) >> self.bits)) >> 1
        return values


def homogeneous(activation: str, peak: int) -> FixedActivation | None:
    """The function, if f(c·z) = c·f(z), so that each unit may have its own scale."""
    name, slope = parse_activation(activation)
    if name != "leaky_relu":
        return FixedActivation(name, peak) if name in ("identity", "relu") else None
    steepest = max(1.0, abs(slope))
    bits = 14 - math.ceil(math.log2(steepest))
    return FixedActivation("leaky", int((peak - 1) / steepest), (round(slope * 2**bits),), bits)


def tabulated(
    activation: str, finest: float, reach: float, peak: int
) -> tuple[FixedActivation, float, float]:
    """The function, and the real size of one step of z and of its value. A step of z is at least
    ``finest``. Values are at most ``peak`` steps, and right for z up to ``reach``."""
    form, spacing, size = FORMS[parse_activation(activation)[0]]
    curve, grows = _curve(activation), form in ("ramp", "tail")
    if grows:
        # A coefficient is at most 1.5 times the curve's height, or a step where those are coarse.
        height = 1.5 * np.abs(curve(spacing * np.arange(-2, size, dtype=np.float64))).max()
        finest = max(finest, (reach + height) / (peak - 4))
    bits = min(MOST_BITS, math.floor(math.log2(spacing / finest)))
    z_step = spacing / 2**bits
    if bits < 0:  # the steps are wider than the bend, so only the curve's limit is left
        coefficients = np.array([-1 if form == "odd" else 1, 1, 1, 1]) * curve(np.array([50.0]))
    else:
        # The quasi-interpolant c = f − f″·h²/8, at knots half a span before each span.
        values = curve(spacing * (np.arange(-1, size + 1) - 0.5))
        coefficients = (10 * values[1:-1] - values[:-2] - values[2:]) / 8
    step = z_step if grows else max(np.abs(coefficients).max(), 0.5) / (peak - 2)
    table = tuple(np.rint(coefficients / step).astype(np.int64).tolist())
    limit = peak - max(0, *table) - 1 if grows else INT32_MAX
    return FixedActivation(form, limit, table, max(bits, 0)), z_step, step


def _curve(activation: str) -> Callable[[Floats], Floats]:
    """What the spline follows, continued smoothly below 0. The logistic function's ½ is left to
    the next layer's bias."""
    name, alpha = parse_activation(activation)
    if name == "elu":
        return lambda t: alpha * np.expm1(-t)
    if FORMS[name][0] == "ramp":  # f(z) − f(−z) = z
        return lambda t: activated(activation, -t)
    return lambda t: activated(activation, t) - 0.5 * (name == "logistic")
