"""One view of the user's X, be it an array, a list, or a pandas or polars frame."""

from collections import Counter
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices


@dataclass(frozen=True)
class Table:
    """``source`` is a frame, a float64 matrix, or a matrix of objects if it holds text."""

    source: Any
    names: tuple[str, ...] | None  # None unless a frame has labels other than 0, 1, ...
    argument: str = "X"

    @classmethod
    def of(cls, X: Any, argument: str = "X") -> "Table":
        if isinstance(X, Table):
            return X
        if not hasattr(X, "columns"):
            return cls(_as_matrix(X, argument), None, argument)
        if not hasattr(X, "dtypes") or not hasattr(X, "shape"):
            raise TypeError(
                f"{argument} must be an array or a pandas or polars DataFrame held in memory, "
                f"got {type(X).__name__}"
            )
        if 0 in X.shape:
            raise ValueError(f"{argument} is empty: its shape is {X.shape}")
        if list(X.columns) == list(range(X.shape[1])):
            return cls(X, None, argument)
        names = tuple(str(label) for label in X.columns)
        repeated, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{argument} has {count} columns named {repeated!r}; rename them")
        return cls(X, names, argument)

    @property
    def n_rows(self) -> int:
        return int(self.source.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.source.shape[1])

    @property
    def is_frame(self) -> bool:
        return not isinstance(self.source, np.ndarray)

    @property
    def matrix(self) -> Floats | None:
        """The values, if they came as an array of numbers."""
        return None if self.is_frame or self.source.dtype == object else self.source

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, ... if they have none."""
        return self.names or default_names(self.n_columns)

    def take(self, rows: Indices) -> "Table":
        return replace(self, source=getattr(self.source, "iloc", self.source)[rows])

    def select(self, columns: list[int]) -> "Table":
        """These columns, to be matched by position."""
        return Table(getattr(self.source, "iloc", self.source)[:, columns], None, self.argument)

    def is_declared_categorical(self, position: int) -> bool:
        return is_declared_categorical(self._series(position))

    def values(self, position: int) -> NDArray[Any]:
        """One column, as ``column_values`` gives it."""
        label = self.names[position] if self.names else position
        return column_values(self._series(position), f"column {label!r} of {self.argument}")

    def _series(self, position: int) -> Any:
        return getattr(self.source, "iloc", self.source)[:, position]


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def is_declared_categorical(series: Any) -> bool:
    return str(getattr(series, "dtype", "")).lower().startswith(("categor", "enum"))


def column_values(series: Any, what: str) -> NDArray[Any]:
    """Numbers (NaN for a gap), or objects (None for a gap) if the column holds anything else."""
    values: NDArray[Any] = np.asarray(series)
    if values.dtype.kind in "mM":
        raise TypeError(f"{what} holds dates or durations; turn it into numbers or leave it out")
    if values.dtype.kind == "c" or values.ndim != 1:
        raise TypeError(f"{what} must hold one real number or text in each row")
    if values.dtype.kind in "biuf":
        return values
    objects = values.astype(object)
    if hasattr(series, "isna"):
        objects[np.asarray(series.isna())] = None
    else:
        objects[[isinstance(value, Real) and value != value for value in objects]] = None
    kinds = set(map(type, objects)) - {type(None)}
    for kind in kinds:
        if not issubclass(kind, str | np.bool_) and not hasattr(kind, "__float__"):
            if is_declared_categorical(series):  # such as the intervals of pandas.cut
                return np.array([None if item is None else str(item) for item in objects], object)
            raise TypeError(
                f"{what} holds {kind.__name__} values; each argument must be a string or a "
                "real number, so convert the column or leave it out"
            )
    return objects if any(issubclass(kind, str) for kind in kinds) else objects.astype(np.float64)


def _as_matrix(X: Any, argument: str) -> NDArray[Any]:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        # scikit-learn takes a second to import, and has nothing to check here.
        return np.require(X, np.float64, ["C", "A"])
    from sklearn.utils import check_array

    try:
        # NumPy would turn the numbers of a mixed list into text.
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)
        array = check_array(X, dtype=None, ensure_all_finite=False, input_name=argument)
    except ValueError as error:
        raise ValueError(f"{argument} is not a usable table: {error}") from None
    wanted = np.float64 if array.dtype.kind in "biuf" else object
    matrix: NDArray[Any] = np.require(np.asarray(array), wanted, ["C", "A"])
    return matrix
