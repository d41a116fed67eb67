"""How the user's table becomes the matrix of features that a network's first layer takes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import is_moderate, suggestion
from .._base.pickling import part
from .._base.types import Floats, Indices
from .columns import (
    Column,
    IgnoredColumn,
    NumericColumn,
    fit_categorical,
    fit_numeric,
    standardization,
)
from .table import Table


@part
@dataclass(frozen=True)
class Encoding:
    """The features are those of each column in turn."""

    columns: tuple[Column, ...]
    named: bool  # whether the names came from the user, and are not just x0, x1, ...

    @classmethod
    def fit(cls, table: Table, weights: Floats | None = None) -> "Encoding":
        """Standardise numbers and one-hot encode the rest. Only a frame may have gaps."""
        if table.matrix is not None and is_moderate(table.matrix):
            means, scales = standardization(table.matrix, weights)
            numeric = map(NumericColumn, table.labels, means.tolist(), scales.tolist())
            return cls(tuple(numeric), named=False)

        def fit_column(position: int, name: str) -> Column:
            values, declared = table.values(position), table.is_declared_categorical(position)
            if declared or values.dtype == object:
                return fit_categorical(name, values, declared=declared)
            return fit_numeric(name, values, weights, fills=table.is_frame)

        columns = tuple(fit_column(*entry) for entry in enumerate(table.labels))
        if not any(column.width for column in columns):
            raise ValueError("X has no usable column: each is empty, or text that never repeats")
        return cls(columns, named=table.names is not None)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def starts(self) -> Indices:
        """Column j gives the features ``starts[j]:starts[j + 1]``."""
        return np.cumsum([0, *(column.width for column in self.columns)], dtype=np.intp)

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def affine(self) -> tuple[Floats, Floats] | None:
        """The offsets and scales, if every column is an unclipped number that gives one feature."""
        plain = [c for c in self.columns if isinstance(c, NumericColumn) and not c.flags_gaps]
        if len(plain) < len(self.columns) or any(column.bounds for column in plain):
            return None
        return np.array([c.offset for c in plain]), np.array([c.scale for c in plain])

    def features_of(self, columns: Iterable[int]) -> Indices:
        """The positions of these columns' features."""
        starts = self.starts
        return np.array([f for j in columns for f in range(starts[j], starts[j + 1])], np.intp)

    def subset(self, columns: Iterable[int]) -> "Encoding":
        return Encoding(tuple(self.columns[index] for index in columns), self.named)

    def goes_by(self, labels: Collection[str]) -> bool:
        """Whether columns with these labels are matched by name. Our own names count from x0, so
        they must not be looked up among a user's x1, x2, ..."""
        own, given = set(self.names), set(labels)
        return self.named or own == given or own | {"x0"} <= given

    def locate(self, table: Table) -> list[int | None]:
        """Each column's position in the table; None for an ignored one that a frame lacks."""
        if table.names is not None and self.goes_by(table.names):
            positions = {name: index for index, name in enumerate(table.names)}
            for column in self.columns:
                if column.width and column.name not in positions:
                    hint = suggestion(column.name, positions.keys() - set(self.names))
                    raise ValueError(f"{table.argument} has no column {column.name!r}{hint}")
            return [positions.get(name) for name in self.names]
        if table.n_columns != len(self.columns):
            listed = ", ".join(self.names[:12]) + (", ..." if len(self.names) > 12 else "")
            raise ValueError(
                f"{table.argument} has {table.n_columns} features, but Network is expecting "
                f"{len(self.columns)} features as input: {listed}. A reduced network takes only "
                "its own columns, such as X[:, result.inputs]"
            )
        return list(range(table.n_columns))

    def transform(self, X: Any) -> Floats:
        """The (rows, features) matrix. A frame is matched by name and an array by position."""
        table = Table.of(X)
        positions = self.locate(table)
        with np.errstate(over="ignore"):  # the core refuses what overflows
            if self.affine and table.matrix is not None and is_moderate(table.matrix):
                features: Floats = np.subtract(table.matrix, self.affine[0], order="C")
                features /= self.affine[1]
                return features
            features = np.empty((table.n_rows, self.width))
            for column, position, start in zip(self.columns, positions, self.starts, strict=False):
                if position is not None and not isinstance(column, IgnoredColumn):
                    column.encode(table.values(position), features[:, start : start + column.width])
        return features
