"""One column of NumPy, pandas, polars or Arrow, or a list, as numbers or as text."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import as_category, is_gap

_DATES = (datetime.date, datetime.time, np.datetime64)
_DURATIONS = (datetime.timedelta, np.timedelta64)


class DatesError(TypeError):
    """A fit leaves such a column out."""


class DurationsError(TypeError):
    """For a reader that takes numbers in a unit of its own."""


def is_declared_categorical(series: Any) -> bool:
    kind = getattr(series, "dtype", None) or getattr(series, "type", "")
    if isinstance(kind, np.dtype):  # slow to print
        return False
    return str(kind).lower().startswith(("categor", "enum", "dictionary"))


def as_array(series: Any) -> NDArray[Any]:
    """``np.asarray``, but a masked value is a gap, and a list's numbers do not turn into text."""
    if isinstance(series, np.ndarray) and hasattr(series, "filled"):
        kind = np.float64 if series.dtype.kind in "biuf" else object
        values: NDArray[Any] = np.array(series.data, kind)
        masked: Any = series  # importing np.ma to narrow the type would slow the start
        values[np.broadcast_to(masked.mask, values.shape)] = None
        return values if np.ma.is_masked(series) else np.asarray(series)
    if hasattr(type(series), "toarray"):
        return _dense(series)
    if hasattr(series, "to_pylist") and is_declared_categorical(series):
        series = series.cast(series.type.value_type)
    if hasattr(type(series), "cast") and str(getattr(series, "dtype", "")).endswith("Int128"):
        series = series.cast(float)  # polars has this type, and NumPy does not
    values = np.asarray(series)
    if values.dtype.kind == "U" and isinstance(series, list | tuple):
        mixed = np.array(series, object)
        return values if all(isinstance(item, str) for item in mixed.flat) else mixed
    return values


def _dense(sparse: Any) -> NDArray[Any]:
    try:
        values: NDArray[Any] = sparse.toarray(order="C")
    except MemoryError:
        raise MemoryError(
            f"a sparse matrix of shape {sparse.shape} does not fit in memory once it is dense; "
            "give fewer rows or columns"
        ) from None
    return values


def column_values(series: Any, what: str, *, durations: bool = False) -> NDArray[Any]:
    """Numbers (NaN for a gap), or objects (None for a gap) if the column holds anything else.
    Durations are refused, or else given in seconds."""
    values = as_array(series)
    if values.dtype.kind == "c" or values.ndim != 1:
        raise TypeError(f"{what} must hold one real number or text in each row")
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "mM" and not is_declared_categorical(series):
        return _seconds(values, what, values.dtype.type, durations)
    objects = np.array(list(values), object) if values.dtype.kind in "mM" else values.astype(object)
    if hasattr(series, "isna"):
        objects[np.asarray(series.isna())] = None
    elif not set(map(type, objects)) <= {str, type(None)}:
        objects[list(map(is_gap, objects))] = None
    kinds = set(map(type, objects)) - {type(None)}
    for kind in kinds:
        is_date = issubclass(kind, _DATES + _DURATIONS) or kind.__name__ == "Period"
        is_number = hasattr(kind, "__float__") and not issubclass(kind, np.ndarray | np.complex128)
        if is_date or not (is_number or issubclass(kind, str | np.bool_)):
            if is_declared_categorical(series):  # such as the intervals of pandas.cut
                return np.array(list(map(as_category, objects)), object)
            if is_date:
                return _seconds(objects, what, kind, durations)
            raise TypeError(
                f"{what} holds {kind.__name__} values; each argument must be a string or a "
                "real number, so convert the column or leave it out"
            )
    if any(issubclass(kind, str) for kind in kinds):
        return objects if kinds == {str} else np.array(list(map(as_category, objects)), object)
    try:
        return objects.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{what} holds a number too large for a float") from None


def _seconds(values: NDArray[Any], what: str, kind: type, durations: bool) -> NDArray[Any]:
    if not issubclass(kind, _DURATIONS):
        raise DatesError(f"{what} holds dates or times; turn it into numbers")
    if not durations:
        raise DurationsError(
            f"{what} holds durations, where numbers are expected; turn it into numbers, in the "
            "unit that the model was fitted with"
        )
    if values.dtype == object:
        if not all(cell is None or isinstance(cell, _DURATIONS) for cell in values):
            raise TypeError(f"{what} mixes durations with other values")
        values = values.astype("m8[us]")
    seconds: NDArray[Any] = values / np.timedelta64(1, "s")
    return seconds
