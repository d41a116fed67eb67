"""What is known of a vector that a model computes for one row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Indices, Layer
from ..signals import Signal


class NoChain(TypeError, ValueError):
    """The model does something that no network can. ``place`` says where, once that is known."""

    place = ""


class _Units:
    @cached_property
    def followers(self) -> "dict[Any, Hidden]":
        """The layers made from these, so that σ(h) and 1 - σ(h) are found to share one."""
        return {}


@dataclass(frozen=True, eq=False)
class Features(_Units):
    """Values that each depend on one raw column. Unless they are ``standardized``, they take up
    the shifts and scales that follow, so that the first layer keeps the model's own weights."""

    signals: tuple[Signal, ...]
    standardized: bool = False

    @property
    def width(self) -> int:
        return len(self.signals)


@dataclass(frozen=True, eq=False)
class Hidden(_Units):
    """A finished layer's units."""

    source: "Features | Hidden"
    layer: Layer

    @property
    def width(self) -> int:
        return self.layer.units


@dataclass(frozen=True, eq=False)
class Product(_Units):
    """``source @ weights``: a layer that still waits for its bias and activation."""

    source: Features | Hidden
    weights: Floats

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])


@dataclass(frozen=True, eq=False)
class Affine:
    """``base[picks] * gain + shift``. ``earlier`` holds the gains and shifts that led to these,
    the latest first: an activation that is spelled out may have started from any of them."""

    base: Features | Hidden | Product
    picks: Indices
    gain: Floats
    shift: Floats
    earlier: tuple[tuple[Floats, Floats], ...] = ()

    @classmethod
    def of(cls, base: Features | Hidden | Product) -> "Affine":
        return cls(base, np.arange(base.width), np.ones(base.width), np.zeros(base.width))

    @property
    def width(self) -> int:
        return len(self.picks)

    def mapped(self, gain: Floats | float, shift: Floats | float) -> "Affine":
        earlier = ((self.gain, self.shift), *self.earlier)
        return Affine(self.base, self.picks, self.gain * gain, self.shift * gain + shift, earlier)

    def taken(self, units: Indices) -> "Affine":
        return Affine(self.base, self.picks[units], self.gain[units], self.shift[units])

    def follows(self, other: "Affine") -> bool:
        """Whether each value rests on the same unit as the other's."""
        return self.base is other.base and np.array_equal(self.picks, other.picks)

    def absorbed(self) -> "Affine":
        """The same values, with any gain and shift of features moved into the features."""
        if not isinstance(self.base, Features) or self.base.standardized:
            return self
        # A feature with no gain keeps its column, so that a refit can use it.
        live = self.gain != 0
        gains, shifts = np.where(live, self.gain, 1.0), self.shift * live
        chosen = (self.base.signals[pick] for pick in self.picks)
        signals = tuple(map(Signal.mapped, chosen, gains.tolist(), shifts.tolist()))
        return Affine(Features(signals), np.arange(self.width), live * 1.0, self.shift - shifts)

    def as_layer(self) -> tuple[Features | Hidden, Layer]:
        """The linear layer that gives these values, and what it reads."""
        if isinstance(self.base, Product):
            return self.base.source, Layer(self.base.weights[:, self.picks] * self.gain, self.shift)
        value = self.absorbed()
        weights = np.zeros((value.base.width, value.width))
        weights[value.picks, np.arange(value.width)] = value.gain
        assert not isinstance(value.base, Product)
        return value.base, Layer(weights, value.shift)

    def activated(self, activation: str) -> "Affine":
        key = activation, self.picks.tobytes(), self.gain.tobytes(), self.shift.tobytes()
        if key not in self.base.followers:
            source, layer = self.as_layer()
            self.base.followers[key] = Hidden(source, layer._replace(activation=activation))
        return Affine.of(self.base.followers[key])

    def times(self, matrix: Floats) -> "Affine":
        """``self @ matrix``. A product before it stays a layer of its own."""
        value = self.activated("identity") if isinstance(self.base, Product) else self.absorbed()
        assert not isinstance(value.base, Product)
        weights = matrix * value.gain[:, None]
        if not np.array_equal(value.picks, np.arange(value.base.width)):
            picked, weights = weights, np.zeros((value.base.width, matrix.shape[1]))
            np.add.at(weights, value.picks, picked)
        return replace(Affine.of(Product(value.base, weights)), shift=value.shift @ matrix)


@dataclass(eq=False)
class Curve:
    """``function(*operands)``, element by element, which is not yet known as an activation."""

    function: Callable[..., NDArray[Any]]
    operands: "tuple[Affine | Curve | NDArray[Any], ...]"
    width: int
    place: str
    clipping: tuple[Affine, Floats, Floats] | None = None  # if it is no more than that
    settled: Affine | None = None


@dataclass(frozen=True, eq=False)
class Probabilities:
    """The softmax of logits, or its logarithm. Nothing may follow it."""

    logits: Affine
    logarithmic: bool

    @property
    def width(self) -> int:
        return self.logits.width


Value: TypeAlias = Affine | Curve | Probabilities


def joined(values: Sequence[Affine]) -> Affine:
    """One after the other. They must rest on the same layer, or all on the inputs."""
    if all(isinstance(value.base, Features) for value in values):
        values = [value.absorbed() for value in values]
    bases = list(dict.fromkeys(value.base for value in values))
    gain = np.concatenate([value.gain for value in values])
    shift = np.concatenate([value.shift for value in values])
    if len(bases) == 1 or all(isinstance(base, Features) for base in bases):
        base, starts = _merged(bases)
        picks = np.concatenate([value.picks + starts[value.base] for value in values])
        return Affine(base, picks, gain, shift)
    layers = [value.as_layer() for value in values]
    source, starts = _merged(list(dict.fromkeys(own for own, _ in layers)))
    weights, at = np.zeros((source.width, len(gain))), 0
    for own, layer in layers:
        weights[starts[own] : starts[own] + own.width, at : at + layer.units] = layer.weights
        at += layer.units
    bias = np.concatenate([layer.bias for _, layer in layers])
    return replace(Affine.of(Product(source, weights)), shift=bias)


def summed(first: Affine, second: Affine) -> Affine:
    if first.follows(second):
        return replace(first.mapped(1.0, second.shift), gain=first.gain + second.gain)
    source, (weights, bias, *_) = joined([first, second]).as_layer()
    half = first.width
    product = Product(source, weights[:, :half] + weights[:, half:])
    return replace(Affine.of(product), shift=bias[:half] + bias[half:])


def _merged(bases: list[Any]) -> tuple[Any, dict[Any, int]]:
    """One base that holds them all, and where each starts in it."""
    if len(bases) == 1:
        return bases[0], {bases[0]: 0}
    if not all(isinstance(base, Features) for base in bases):
        raise NoChain("it joins the values of different layers, as a skip connection does")
    starts = np.cumsum([0, *(base.width for base in bases)]).tolist()
    signals = tuple(signal for base in bases for signal in base.signals)
    merged = Features(signals, any(base.standardized for base in bases))
    return merged, dict(zip(bases, starts, strict=False))
