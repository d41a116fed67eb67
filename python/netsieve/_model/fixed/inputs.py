"""How readings become the integers that a first layer takes."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.pickling import part
from ..._base.types import Floats
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding

Integers: TypeAlias = NDArray[np.int64]
# A curve's corners, both ends included: a scaled reading, and the feature that it gives.
Corners: TypeAlias = tuple[tuple[int, ...], ...]

SLOPE_BITS = 15
GAP = -(2**31)
# Scaled readings are cut here before they are converted, well outside every range.
FARTHEST = 2**16
_MOST_EXPONENT = 126


@part
@dataclass(frozen=True, eq=False)
class Scaling:
    """The integer q stands for ``q / 2^exponent + offset``. Powers of two cost firmware a shift,
    and leave float32 one rounding each way, which no compiler can reorder."""

    offsets: Floats  # each is a float32
    exponents: Integers

    def __post_init__(self) -> None:
        with np.errstate(over="ignore"):
            exact = (self.offsets.astype(np.float32) == self.offsets).all()
        if not exact or (np.abs(self.exponents) > _MOST_EXPONENT).any():
            raise ValueError("an input's or output's scale is beyond float32; change its units")

    @property
    def steps(self) -> Floats:
        return np.ldexp(1.0, -self.exponents)

    def fixed(self, values: Floats, index: int | slice) -> Integers:
        """Rounded half away from zero, in the C code's own float32 operations."""
        with np.errstate(over="ignore"):
            shifted = values.astype(np.float32) - self.offsets[index].astype(np.float32)
            scaled = (shifted / self.steps[index].astype(np.float32)).clip(-FARTHEST, FARTHEST)
        rounded: Integers = (scaled + np.copysign(np.float32(0.5), scaled)).astype(np.int64)
        return rounded

    def real(self, values: Integers) -> Floats:
        """Likewise in float32."""
        with np.errstate(over="ignore"):
            scaled = values.astype(np.float32) * self.steps.astype(np.float32)
            return (scaled + self.offsets.astype(np.float32)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class FixedInputs:
    """An encoding whose numeric columns all have bounds, with a scaling for each feature."""

    encoding: Encoding
    scaling: Scaling
    curves: tuple[Corners, ...] = ()  # of the columns that have one, in order

    def __post_init__(self) -> None:
        if len(self.curves) != len(self.encoding.curved):
            raise ValueError("each input with a curve needs its corners in integers")
        for index, corners in zip(self.encoding.curved, self.curves, strict=True):
            x, y = np.array(corners, np.int64).reshape(-1, 2).T
            rises = len(x) and (np.diff(x) > 0).all() and (np.diff(y) >= 0).all()
            if not rises or [x[0], x[-1]] != self.number(index)[:2] or np.abs(y).max() >= 2**15:
                raise ValueError("a curve must rise within int16, across all of its input's range")

    @property
    def segments(self) -> dict[int, Integers]:
        """By column, rows of (x, y, slope): from x on, the feature is ``y + (run·slope >> 15)``.
        The slope is rounded down, so that product is below 2^31, and stays short of the next y."""
        found = {}
        for index, corners in zip(self.encoding.curved, self.curves, strict=True):
            x, y = np.array(corners, np.int64).T
            found[index] = np.c_[x, y, np.r_[(np.diff(y) << SLOPE_BITS) // np.diff(x), 0]]
        return found

    def of_readings(self, readings: Floats) -> Integers:
        """(rows, columns), as the C code takes them."""
        gaps = np.isnan(readings)
        inputs = np.where(gaps, 0, readings)
        for index, column in enumerate(self.encoding.columns):
            if isinstance(column, NumericColumn):
                inputs[:, index] = self.scaling.fixed(inputs[:, index], self.encoding.starts[index])
        return np.where(gaps, GAP, inputs.astype(np.int64))

    def number(self, index: int) -> list[int]:
        """A numeric column's lowest and highest integers, then the one for a gap if it has one."""
        column = self.encoding.columns[index]
        if not isinstance(column, NumericColumn) or column.bounds is None:
            raise ValueError(f"input {column.name!r} needs bounds")
        fill = [] if column.fill is None else [np.clip(column.fill, *column.bounds)]
        values = self.scaling.fixed(np.array([*column.bounds, *fill]), self.encoding.starts[index])
        return list(map(int, values))

    def levels(self, index: int, values: float | tuple[float, ...]) -> Integers:
        """The integers for these values of a column's indicators: its categories, or its gap."""
        start, stop = self.encoding.starts[index : index + 2]
        start += isinstance(self.encoding.columns[index], NumericColumn)
        return self.scaling.fixed(np.broadcast_to(values, stop - start), slice(start, stop))

    def features(self, inputs: Integers) -> Integers:
        """(rows, features). Refuses the rows for which the C code returns -1."""
        parts, curves = [np.zeros((len(inputs), 0), np.int64)], self.segments
        for index, column in enumerate(self.encoding.columns):
            x = inputs[:, index, None]
            if isinstance(column, NumericColumn):
                low, high, *fill = self.number(index)
                if not fill and (x == GAP).any():
                    raise ValueError(f"input {column.name!r} has a gap, and the model takes none")
                value = np.where(x == GAP, fill or 0, x.clip(low, high))
                if (table := curves.get(index)) is not None:
                    start, level, slope = table.T[:, table[:, 0].searchsorted(value, "right") - 1]
                    value = level + ((value - start) * slope >> SLOPE_BITS)
                parts.append(value)
                parts.append((x == GAP) * self.levels(index, 1.0))
            elif isinstance(column, CategoricalColumn):
                hits = np.where(x == GAP, gap_position(column), x) == np.arange(column.width)
                known = hits.any(axis=1, keepdims=True)
                if column.unseen is None and not known.all():
                    raise ValueError(f"input {column.name!r} holds the position of no category")
                unseen = self.levels(index, column.unseen or 0.0)
                parts.append(np.where(known, hits * self.levels(index, 1.0), unseen))
        return np.hstack(parts)

    def bounds(self) -> list[tuple[int, int]]:
        """The least and the greatest value of each feature."""
        bounds: list[Any] = []
        curves = self.segments
        for index, column in enumerate(self.encoding.columns):
            if index in curves:
                bounds.append(tuple(curves[index][[0, -1], 1].tolist()))
            elif isinstance(column, NumericColumn):
                bounds.append(tuple(self.number(index)[:2]))
            one, unseen = self.levels(index, 1.0), getattr(column, "unseen", None) or 0.0
            levels = np.array([0 * one, one, self.levels(index, unseen)])
            bounds += zip(levels.min(axis=0).tolist(), levels.max(axis=0).tolist(), strict=True)
        return bounds


def gap_position(column: CategoricalColumn) -> int:
    """The category that a gap counts as, or -1."""
    return column.spellings.get(None, -1)
