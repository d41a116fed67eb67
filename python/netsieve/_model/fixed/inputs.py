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
        parts = [np.zeros((len(inputs), 0), np.int64)]
        for index, column in enumerate(self.encoding.columns):
            x = inputs[:, index, None]
            if isinstance(column, NumericColumn):
                low, high, *fill = self.number(index)
                if not fill and (x == GAP).any():
                    raise ValueError(f"input {column.name!r} has a gap, and the model takes none")
                parts.append(np.where(x == GAP, fill or 0, x.clip(low, high)))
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
        for index, column in enumerate(self.encoding.columns):
            if isinstance(column, NumericColumn):
                bounds.append(tuple(self.number(index)[:2]))
            one, unseen = self.levels(index, 1.0), getattr(column, "unseen", None) or 0.0
            levels = np.array([0 * one, one, self.levels(index, unseen)])
            bounds += zip(levels.min(axis=0).tolist(), levels.max(axis=0).tolist(), strict=True)
        return bounds


def gap_position(column: CategoricalColumn) -> int:
    """The category that a gap counts as, or -1."""
    return column.spellings.get(None, -1)
