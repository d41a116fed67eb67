"""A target over time, which need not be measured in every row."""

from typing import Any

import numpy as np

from .._base.types import Floats, Indices
from .cells import is_gap
from .series import as_array
from .table import Table, pandas_index
from .targets import Labels, Target, Values, is_classification, target_gap_codes, target_names


def fit_measurements(y: Any, task: str, transform: str | None) -> Target:
    is_known = _is_known(y)
    if not is_known.any(axis=0).all():
        raise ValueError("y has no measurement")
    if len(whole := np.flatnonzero(is_known.all(axis=1))) and is_classification(
        _rows(y, whole), task
    ):
        return Labels.fit(_rows(y, whole))
    each = [Values.fit(own[~np.isnan(own)], None, transform) for own in _numbers(y, is_known).T]
    offset, scale = np.array([(own.offset[0], own.scale[0]) for own in each]).T.copy()
    return Values(offset, scale, target_names(y), transform)


def measurements(target: Target, y: Any) -> Floats:
    """(rows, outputs) as the target encodes them, with NaN where nothing was measured."""
    is_known = _is_known(y)
    if isinstance(target, Labels):
        encoded, rows = np.full((len(is_known), target.width), np.nan), is_known.all(axis=1)
        if rows.any():
            encoded[rows] = target.encode(_rows(y, np.flatnonzero(rows)))
        return encoded
    numbers, names = _numbers(y, is_known), target_names(y)
    if numbers.shape[1] != target.width:
        raise ValueError(f"y has {numbers.shape[1]} column(s), but the network has {target.width}")
    if names and target.names and sorted(names) == sorted(target.names):
        numbers = numbers[:, [names.index(name) for name in target.names]]
    usual = target.decode(np.zeros((1, target.width)))
    encoded = target.encode(np.where(np.isnan(numbers), usual, numbers))
    return np.ascontiguousarray(np.where(np.isnan(numbers), np.nan, encoded))


def measurements_beside(table: Table, target: Target, y: Any) -> Floats:
    """One for each row. They go by position, so a y whose index says otherwise is refused."""
    measured = measurements(target, y)
    index = pandas_index(table.source)
    has_index = index is not None and pandas_index(y) is not None
    if len(measured) != table.n_rows:
        remedy = "; y.reindex(X.index) gives it a row for each" * has_index
        raise ValueError(f"X has {table.n_rows} rows, but y has {len(measured)}{remedy}")
    if has_index and not index.equals(y.index):
        is_moved = index.to_numpy(object) != y.index.to_numpy(object)
        if is_moved.any() and set(index) == set(y.index):
            raise ValueError(
                f"y has X's index in another order, from row {is_moved.argmax()} on; pass "
                "y.reindex(X.index), or y.to_numpy() if its rows are in X's order already"
            )
    return measured


def _is_known(y: Any) -> Any:
    cells = as_array(y)
    if y is None or cells.ndim not in (1, 2) or not cells.size:
        raise ValueError(f"y must be a non-empty vector or matrix, but its shape is {cells.shape}")
    lacks = np.vectorize(is_gap, [bool])(cells) if cells.dtype == object else cells != cells
    return ~lacks.reshape(len(cells), -1)


def _rows(y: Any, rows: Indices) -> Any:
    return getattr(y, "iloc", y if hasattr(y, "dtypes") or hasattr(y, "name") else as_array(y))[
        rows
    ]


def _numbers(y: Any, is_known: Any) -> Floats:
    numbers = np.full(is_known.shape, np.nan)
    try:
        numbers[is_known] = as_array(y).reshape(is_known.shape)[is_known]
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}") from None
    for own, known in zip(numbers.T, is_known.T, strict=True):
        codes = target_gap_codes(own[known, None]) if known.any() else {}
        own[np.isin(own, codes.get(0, ()))] = np.nan
    return numbers
