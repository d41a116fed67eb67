"""From a table's columns to the input channels: one for a number, and one for each category."""

from typing import NamedTuple

import numpy as np

from ..._base.types import Floats, Indices
from ..._data.columns import NumericColumn
from ..._data.encoding import Encoding


class Channels(NamedTuple):
    """A number gives ``(clip(x, low, high) - offset) / scale``. A category gives 1 where its
    column's reading is its position, the ``key``."""

    columns: Indices
    keys: Indices  # -1 for a number
    offsets: Floats
    scales: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, encoding: Encoding) -> "Channels":
        rows: list[tuple[float, ...]] = []
        for index, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn):
                if column.bounds is None or column.fill is None or column.curve:
                    raise ValueError(f"signal {column.name!r} needs bounds, a fill and no curve")
                rows.append((index, -1, column.offset, column.scale, *column.bounds))
            else:
                rows += [(index, key, 0.0, 1.0, 0.0, 1.0) for key in range(column.width)]
        columns, keys, offsets, scales, lows, highs = np.reshape(rows, (-1, 6)).T
        return cls(columns.astype(np.intp), keys.astype(np.intp), offsets, scales, lows, highs)

    def raw(self, readings: Floats) -> Floats:
        """(rows, channels), clipped but not scaled. A gap or an unseen category gives NaN."""
        values = readings[:, self.columns]
        hits = np.where(values >= 0, values == self.keys, np.nan)
        return np.where(self.keys < 0, values.clip(self.lows, self.highs), hits)


def held(values: Floats, starts: Indices, rest: Floats | float = 0.0) -> Floats:
    """Each NaN as the last value of its segment before it, or else as ``rest``."""
    if not (is_gap := np.isnan(values)).any():
        return np.ascontiguousarray(values)
    is_gap[starts[:-1]] = False
    latest = np.maximum.accumulate(~is_gap * np.arange(len(values))[:, None])
    values = np.take_along_axis(values, latest, axis=0)
    return np.ascontiguousarray(np.where(np.isnan(values), rest, values))
