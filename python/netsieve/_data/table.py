"""One view of the user's X: an array, a list of rows, a dict of columns, or a pandas, polars or
Arrow table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices
from .series import as_array, column_values, is_declared_categorical


@dataclass(frozen=True)
class Table:
    """``source`` is a frame, a dict of columns, a float64 matrix, or a matrix of objects if it
    holds text."""

    source: Any
    names: tuple[str, ...] | None  # None unless a frame has labels other than 0, 1, ...
    argument: str = "X"
    kept: frozenset[str] = frozenset()  # the labels of columns that a fit may not leave out

    @classmethod
    def of(cls, X: Any, argument: str = "X") -> "Table":
        if isinstance(X, Table):
            return X
        if hasattr(type(X), "dims") and getattr(X, "ndim", 0) == 2:  # xarray's labelled matrix
            X = X.to_pandas() if X.dims[1] in X.coords else X.to_numpy()
        if isinstance(X, Mapping) and not hasattr(X, "shape"):  # a sparse matrix can be a dict
            X = _as_columns(X, argument)
        elif not hasattr(X, "columns"):
            return cls(_as_matrix(X, argument), None, argument)
        elif not hasattr(X, "shape") or not all(isinstance(size, int) for size in X.shape):
            raise TypeError(
                f"{argument} must be an array, a dict, or a pandas, polars or Arrow table held in "
                f"memory, got {type(X).__name__}"
            )
        if 0 in _shape(X):
            raise ValueError(f"{argument} is empty: its shape is {_shape(X)}")
        labels = labels_of(X)
        if labels == list(range(len(labels))):
            return cls(X, None, argument)
        names = tuple(map(str, labels))
        if len(set(names)) < len(names):
            repeated, count = Counter(names).most_common(1)[0]
            raise ValueError(f"{argument} has {count} columns named {repeated!r}; rename them")
        return cls(X, names, argument)

    @property
    def n_rows(self) -> int:
        return _shape(self.source)[0]

    @property
    def n_columns(self) -> int:
        return _shape(self.source)[1]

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

    @property
    def index_levels(self) -> list[Any]:
        """Those of a pandas frame's index; other tables have none."""
        index = pandas_index(self.source)
        return [] if index is None else [index.get_level_values(at) for at in range(index.nlevels)]

    def keeping(self, keys: Any) -> "Table":
        """With these columns, by name or index, wanted whatever they look like. Any other key,
        such as a group's name, is for its own reader to check."""
        given = set(map(str, keys if np.iterable(keys) and not isinstance(keys, str) else [keys]))
        indices = given - set(self.labels)
        kept = (
            label
            for at, label in enumerate(self.labels)
            if label in given or not indices.isdisjoint((str(at), str(at - self.n_columns)))
        )
        return replace(self, kept=self.kept.union(kept))

    def take(self, rows: Indices) -> "Table":
        source = self.source
        if isinstance(source, dict):
            return replace(self, source={key: _take(cells, rows) for key, cells in source.items()})
        return replace(self, source=_take(source, rows))

    def select(self, columns: list[int]) -> "Table":
        """These columns, to be matched by position."""
        if self.is_frame:
            return Table(dict(enumerate(map(self.series, columns))), None, self.argument)
        return Table(self.source[:, columns], None, self.argument)

    def is_declared_categorical(self, position: int) -> bool:
        return self.is_frame and is_declared_categorical(self.series(position))

    def values(self, position: int, *, durations: bool = True) -> NDArray[Any]:
        """One column, as ``column_values`` gives it."""
        label = self.names[position] if self.names else position
        what = f"column {label!r} of {self.argument}"
        return column_values(self.series(position), what, durations=durations)

    def series(self, position: int) -> Any:
        if isinstance(self.source, dict):
            return self.source[self.names[position] if self.names else position]
        return series_of(self.source, position)


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def pandas_index(source: Any) -> Any:
    """The index of a pandas frame or series, and None for anything else."""
    return source.index if hasattr(type(source), "iloc") else None


def labels_of(frame: Any) -> list[Any]:
    if isinstance(frame, dict):
        return list(frame)
    labels = frame.column_names if _is_arrow(frame) else frame.columns
    return _from_arrow(getattr(labels, "values", None)) or list(labels)


def series_of(frame: Any, position: int) -> Any:
    if _is_arrow(frame):
        return frame.column(position)
    return getattr(frame, "iloc", frame)[:, position]


def single_row(X: Any) -> Mapping[Any, Any] | None:
    """The cells by label, if X may be one row with labels. This builds no column, which is what
    takes a frame most of the time."""
    kind = type(X)
    if kind is dict:
        if type(next(iter(X.values()), None)) is not list:
            return X  # type: ignore[no-any-return]
        row = {key: cells[0] for key, cells in X.items() if type(cells) is list and len(cells) == 1}
        return row if len(row) == len(X) else None
    if hasattr(kind, "_iter_column_arrays") and len(X) == 1:
        # pandas' public ways to a row take several times as long. Without this one, the row goes
        # the general way.
        cells = [(_from_arrow(column) or column)[0] for column in X._iter_column_arrays()]
    elif hasattr(kind, "row") and hasattr(kind, "height") and X.height == 1:
        cells = X.row(0)
    elif _is_arrow(X) and getattr(X, "num_rows", 0) == 1:
        cells = [column[0].as_py() for column in X.columns]
    else:
        return None
    row = dict(zip(labels_of(X), cells, strict=True))
    return row if len(row) == len(cells) else None


def _from_arrow(values: Any) -> list[Any] | None:
    """The items, if pandas keeps them in Arrow, which gives them up far sooner itself."""
    if getattr(getattr(values, "dtype", None), "storage", None) != "pyarrow":
        return None
    items: list[Any] = values.__arrow_array__().to_pylist()
    return items


def _is_arrow(source: Any) -> bool:
    # Asked of the type, since a pandas frame has an attribute for each of its columns.
    return hasattr(type(source), "to_pylist")


def _shape(source: Any) -> tuple[int, int]:
    if isinstance(source, dict):
        return len(next(iter(source.values()), ())), len(source)
    return source.shape[0], source.shape[1]


def _take(source: Any, rows: Indices) -> Any:
    return source.take(rows) if _is_arrow(source) else getattr(source, "iloc", source)[rows]


def _as_columns(X: Mapping[Any, Any], argument: str) -> dict[Any, Any]:
    """Each value is a column, or else they are the cells of one row."""
    columns = {}
    for key, cells in X.items():
        if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
            cells = [cells]
        if isinstance(cells, list | tuple | range):
            cells = np.fromiter(cells, object, len(cells))
        columns[key] = np.atleast_1d(cells) if isinstance(cells, np.ndarray) else cells
        if len(columns[key]) != _shape(columns)[0]:
            raise ValueError(
                f"{argument} has {len(columns[key])} value(s) for {key!r}, but "
                f"{_shape(columns)[0]} for {next(iter(columns))!r}"
            )
    if list(columns) == list(range(len(columns))):
        return columns
    return {str(key): cells for key, cells in columns.items()}


def _as_matrix(X: Any, argument: str) -> NDArray[Any]:
    try:
        array = as_array(X)
        if array.ndim != 2 or not array.size or array.dtype.kind == "c":
            # scikit-learn takes a second to import, so it is only asked for its usual words.
            from sklearn.utils import check_array

            array = check_array(X, dtype=None, ensure_all_finite=False, input_name=argument)
    except ValueError as error:
        raise ValueError(f"{argument} is not a usable table: {error}") from None
    if array.dtype.kind in "mM":
        raise TypeError(f"{argument} is an array of dates or durations; give a frame, or numbers")
    wanted = np.float64 if array.dtype.kind in "biuf" else object
    matrix: NDArray[Any] = np.require(array, wanted, ["C", "A"])
    return matrix
