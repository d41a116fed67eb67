"""Rows as one number for each column: a numeric input in raw units, with NaN for a gap, and a
category as its position, with -1 for an unseen one."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.types import Floats
from .._data.columns import CategoricalColumn, Column, NumericColumn
from .._data.encoding import Encoding

# Without bounds, an input is probed this many standard deviations about its mean.
_DEVIATIONS = 3


def readings_of(encoding: Encoding, X: Any) -> Floats:
    """(rows, columns). It refuses the rows that the encoding does."""
    plain = replace(encoding, columns=tuple(map(_unscaled, encoding.columns)))
    return decoded(plain, plain.transform(X))


def decoded(encoding: Encoding, features: Floats) -> Floats:
    """Readings that give these features."""
    readings = np.zeros((len(features), len(encoding.columns)))
    for column, values, start in zip(encoding.columns, readings.T, encoding.starts, strict=False):
        own = features[:, start : start + column.width]
        if isinstance(column, NumericColumn):
            numbers = column.numbers_of(own[:, 0])
            values[:] = np.where(own[:, 1:].any(axis=1), np.nan, numbers)
        elif column.width:
            is_known = (own.max(axis=1) == 1) & (np.count_nonzero(own, axis=1) == 1)
            values[:] = np.where(is_known, own.argmax(axis=1), -1)
    return readings


def features_of(encoding: Encoding, readings: Floats) -> Floats:
    """The (rows, features) matrix that ``encoding.transform`` gives for the same rows."""
    features = np.empty((len(readings), encoding.width))
    for column, values, start in zip(encoding.columns, readings.T, encoding.starts, strict=False):
        own = features[:, start : start + column.width]
        if isinstance(column, NumericColumn):
            column.encode(values, own)
        elif isinstance(column, CategoricalColumn):
            own[:] = values[:, None] == np.arange(column.width)
            own[values < 0] = column.unseen or np.nan
    return features


def probes(encoding: Encoding, rows: int) -> Floats:
    """Readings spread over the inputs' ranges, always the same ones. The first row has a gap, and
    the second a value out of range or unseen, in each column that takes one."""
    random, readings = np.random.default_rng(0), np.zeros((rows, len(encoding.columns)))
    for column, values in zip(encoding.columns, readings.T, strict=True):
        if isinstance(column, NumericColumn):
            reach = _DEVIATIONS * abs(column.scale)
            low, high = column.bounds or (column.offset - reach, column.offset + reach)
            values[:] = random.uniform(low, high, rows)
            if column.fill is not None:
                values[0] = np.nan
            if column.bounds:
                values[1] = high + (high - low)
        elif isinstance(column, CategoricalColumn) and column.width:
            values[:] = random.integers(column.width, size=rows)
            if column.unseen:
                values[1] = -1
    return readings


def _unscaled(column: Column) -> Column:
    if isinstance(column, NumericColumn):
        flags_gaps = column.fill is not None
        return replace(column, offset=0.0, scale=1.0, flags_gaps=flags_gaps, bounds=None, curve=())
    if isinstance(column, CategoricalColumn) and column.unseen:
        return replace(column, unseen=(0.0,) * column.width)
    return column
