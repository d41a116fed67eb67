"""What a model has made of the user's columns before its first layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

# None is the key for a gap. An encoder that met both NaN and None has this key for the second.
SECOND_GAP = object()
UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class Source:
    """A raw column. ``cells`` gathers the values that the model knows in it, by key, as the model
    holds them: a ``pandas.Interval``, say, where the key is its text."""

    name: str
    whole: bool = False  # whether the model takes it as an integer
    cells: dict[Any, Any] = field(default_factory=dict)
    # How steps of our own read its cells: gap_codes and is_duration, or exact and aliases.
    reading: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Signal:
    """One value on its way through a model, as a function of the raw value x in ``source``:
    ``special[x]`` if there is one, else ``level`` if it is set, else
    ``(clip(x, *bounds) - offset) / scale``."""

    source: Source
    special: Mapping[Any, Any] = field(default_factory=dict)
    level: float | None = None
    offset: float = 0.0
    scale: float = 1.0
    bounds: tuple[float, float] = UNBOUNDED
    categories: tuple[Any, ...] = ()  # the values of x that an encoder knows
    strict: bool = False  # whether it refuses any other
    as_text: bool = False  # whether the text steps of our own export have spelled it
    flags_number: bool = False  # whether it marks the gaps of a column of numbers

    @property
    def is_raw(self) -> bool:
        """Whether nothing but an imputer has acted on it."""
        return self.level is None and (self.offset, self.scale, self.bounds) == (0, 1, UNBOUNDED)

    def scaled(self, offset: float, scale: float) -> "Signal":
        """``(self - offset) / scale``."""
        special = {x: (float(value) - offset) / scale for x, value in self.special.items()}
        if math.isnan(offset + scale):  # a scaler that met no value makes a gap of every one
            return Signal(self.source, level=math.nan)
        if self.level is not None or math.isinf(scale):
            return replace(self, special=special, level=((self.level or 0.0) - offset) / scale)
        offset, scale = self.offset + offset * self.scale, self.scale * scale
        return replace(self, special=special, offset=offset, scale=scale)

    def mapped(self, gain: float, shift: float) -> "Signal":
        """``self * gain + shift``."""
        if not gain:
            return self.scaled(0.0, math.inf).scaled(-shift, 1.0)
        return self if (gain, shift) == (1, 0) else self.scaled(-shift / gain, 1 / gain)

    def clipped(self, low: float, high: float) -> "Signal":
        special = {x: _clip(float(value), low, high) for x, value in self.special.items()}
        if self.level is not None:
            return replace(self, special=special, level=_clip(self.level, low, high))
        ends = sorted(end * self.scale + self.offset for end in (low, high))
        first, last = (_clip(bound, *ends) for bound in self.bounds)
        return replace(self, special=special, bounds=(first, last))

    def filled(self, missing: Any, fill: Any) -> "Signal":
        """With ``fill`` wherever it holds ``missing``, which is None for a gap."""
        if self.level is not None:
            return replace(self, level=fill) if self._is_all(missing) else self
        special = {x: fill if value == missing else value for x, value in self.special.items()}
        return replace(self, special={missing: fill, **special})

    def indicator(self, missing: Any) -> "Signal":
        """1 wherever it holds ``missing``."""
        if self._is_all(missing):
            return Signal(self.source, level=1.0)
        flagged = self.level is None and missing not in self.special
        earlier = {x: 1.0 for x, value in self.special.items() if value == missing}
        return Signal(self.source, earlier | ({missing: 1.0} if flagged else {}), level=0.0)

    def _is_all(self, missing: Any) -> bool:
        return missing is None and self.level is not None and math.isnan(self.level)

    def at(self, x: Any) -> float:
        return float(self.special[x]) if x in self.special else self.usual(x)

    def usual(self, x: Any) -> float:
        """The value at x, were x not special."""
        if self.level is not None:
            return self.level
        return math.nan if x is None else (_clip(float(x), *self.bounds) - self.offset) / self.scale


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)  # in this order, NaN stays NaN
