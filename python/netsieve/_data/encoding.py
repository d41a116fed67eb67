"""How the user's table becomes the matrix of features that a network's first layer takes."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import suggestion
from .._base.pickling import part
from .._base.types import Floats, Indices
from .cells import tidy
from .columns import Column, IgnoredColumn, NumericColumn
from .findings import warn_of
from .fitting import fit_columns, numeric_blocks
from .ranges import learn_ranges
from .scaling import PlainNumbers
from .table import Table, single_row
from .trends import MOST_ROWS, Trends

_STRIP = 16  # features
_STRETCH = 2  # how far a trend goes on, in widths of the range
_UNBOUNDED = (-np.inf, np.inf)


@part
@dataclass(frozen=True)
class Encoding:
    """The features are those of each column in turn."""

    columns: tuple[Column, ...]
    named: bool  # whether the names came from the user, and are not just x0, x1, ...

    @classmethod
    def fit(
        cls,
        table: Table,
        weights: Floats | None = None,
        targets: Floats | None = None,
        *,
        extrapolate: bool = False,
    ) -> "Encoding":
        """The encoded ``targets`` tell whether an odd value or spelling means something."""
        columns = fit_columns(table, weights, targets, extrapolate=extrapolate)
        return cls(columns, named=table.names is not None)

    def clipped(
        self, table: Table, weights: Floats | None = None, targets: Floats | None = None
    ) -> "Encoding":
        """With the ranges that a fit on this table would learn, and all else as it is."""
        columns: list[Any] = list(self.columns)
        numeric = {
            index: column.numbers(table.values(position))
            for index, (column, position) in enumerate(
                zip(columns, self.locate(table), strict=True)
            )
            if isinstance(column, NumericColumn) and position is not None
        }
        gaps = {index for index, values in numeric.items() if np.isnan(values).any()}
        own = replace(table, names=self.names)  # errors name a column by its place here
        for indices, rows, block in numeric_blocks(own, numeric, gaps, weights):
            lows, highs = learn_ranges(block, None if targets is None else targets[rows])
            for index, low, high in zip(indices, lows.tolist(), highs.tolist(), strict=True):
                # A gap must still be read as before.
                if (fill := columns[index].fill) is not None:
                    low, high = min(low, fill), max(high, fill)
                columns[index] = replace(columns[index], bounds=(low, high))
        clipped = replace(self, columns=tuple(columns))
        return clipped if targets is None else clipped.with_trends(table, weights, targets)

    @property
    def limits(self) -> Floats:
        """(2, features): the least and the greatest value of each clipped feature, or else NaN."""
        limits = np.full((2, self.width), np.nan)
        for column, start in zip(self.columns, self.starts, strict=False):
            if isinstance(column, NumericColumn) and column.bounds:
                limits[:, start] = sorted(
                    (end - column.offset) / column.scale for end in column.bounds
                )
        return limits

    def with_trends(self, table: Table, weights: Floats | None, targets: Floats) -> "Encoding":
        """With each range stretched where the targets' trend goes on, but not past 0."""
        rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        if len(rows) > MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
        features = self.transform(table.take(rows), warn=False)
        goes_on, columns = Trends.of(features, targets[rows]).goes_on, list(self.columns)
        for start in np.flatnonzero(goes_on.any(axis=1)):
            index = int(np.searchsorted(self.starts, start, side="right")) - 1
            column = columns[index]
            if isinstance(column, NumericColumn) and column.bounds and start == self.starts[index]:
                low, high = column.bounds
                down, up = (goes_on[start] * _STRETCH * (high - low)).tolist()
                # In units of the feature, which an imported column may have reversed.
                down, up = (down, up) if column.scale > 0 else (up, down)
                least = (features[:, start] * column.scale + column.offset).min()
                floor = min(low, 0.0) if least > -1e-9 * (high - low) else -np.inf
                columns[index] = replace(column, bounds=(max(low - down, floor), high + up))
        return replace(self, columns=tuple(columns))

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

    @property
    def ranges(self) -> dict[str, tuple[float, float]] | None:
        """The bounds of each column that is clipped; None if none is."""
        numeric = (column for column in self.columns if isinstance(column, NumericColumn))
        return {column.name: column.bounds for column in numeric if column.bounds} or None

    @cached_property
    def curved(self) -> dict[int, NumericColumn]:
        """The columns that have a curve, by their index."""
        numeric = ((j, c) for j, c in enumerate(self.columns) if isinstance(c, NumericColumn))
        return {index: column for index, column in numeric if column.curve}

    @property
    def n_parameters(self) -> int:
        """Two for each corner of a curve."""
        return 2 * sum(len(column.curve) for column in self.curved.values())

    @cached_property
    def scaling(self) -> PlainNumbers | None:
        """If every column is a number that gives one feature, by a straight line."""
        plain = [c for c in self.columns if isinstance(c, NumericColumn) and not c.flags_gaps]
        if len(plain) < len(self.columns) or self.curved:
            return None
        fields = [(c.offset, c.scale, *(c.bounds or _UNBOUNDED)) for c in plain]
        return PlainNumbers(*np.array(fields, np.float64).reshape(-1, 4).T.copy())

    @cached_property
    def affine(self) -> tuple[Floats, Floats] | None:
        """The offsets and scales, if every column is an unclipped number that gives one feature."""
        return None if self.scaling is None or self.ranges else self.scaling[:2]

    def features_of(self, columns: Iterable[int]) -> Indices:
        """The positions of these columns' features."""
        starts = self.starts
        return np.array([f for j in columns for f in range(starts[j], starts[j + 1])], np.intp)

    def subset(self, columns: Iterable[int]) -> "Encoding":
        return Encoding(tuple(self.columns[index] for index in columns), self.named)

    def rebent(self, features: Floats, old: "Encoding") -> Floats:
        """Our features for rows that have these in ``old``, which reads only numbers otherwise."""
        own = features.copy()
        for new, column, at in zip(self.columns, old.columns, self.starts, strict=False):
            if (
                isinstance(new, NumericColumn)
                and isinstance(column, NumericColumn)
                and new != column
            ):
                own[:, at] = (new.bent(column.numbers_of(features[:, at])) - new.offset) / new.scale
        return own

    def goes_by(self, labels: Collection[str]) -> bool:
        """Whether columns with these labels are matched by name. Our own names count from x0, so
        they must not be looked up among a user's x1, x2, ..."""
        own, given = set(self.names), set(labels)
        return self.named or own == given or own | {"x0"} <= given

    def locate(self, table: Table) -> list[int | None]:
        """Each column's position in the table; None for an ignored one that a frame lacks."""
        if table.names is not None and self.goes_by(table.names):
            positions = {name: index for index, name in enumerate(table.names)}
            if not positions.keys() >= set(self.names):
                positions |= self._respaced(table.names)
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

    def transform(self, X: Any, *, warn: bool = True) -> Floats:
        """The (rows, features) matrix. A frame is matched by name and an array by position.
        Unseen categories give a warning, if ``warn``."""
        if (row := single_row(X)) is not None and (features := self._of_row(row)) is not None:
            return features
        table = Table.of(X)
        positions = self.locate(table)
        with np.errstate(over="ignore"):  # the core refuses what overflows
            if self.scaling and table.matrix is not None:
                features = self.scaling.apply(table.matrix)
                if features is not None:
                    return features
            return self._of_columns(table, positions, warn)

    def out_of_range(self, X: Any) -> NDArray[np.bool_]:
        """(rows, columns): the numbers that are clipped. Gaps and categories never are."""
        table = Table.of(X)
        positions = self.locate(table)
        if self.scaling and table.matrix is not None:
            return (table.matrix < self.scaling.lows) | (table.matrix > self.scaling.highs)
        outside = np.zeros((table.n_rows, len(self.columns)), bool)
        for index, (column, position) in enumerate(zip(self.columns, positions, strict=True)):
            if isinstance(column, NumericColumn) and column.bounds and position is not None:
                numbers = column.numbers(table.values(position))
                outside[:, index] = (numbers < column.bounds[0]) | (numbers > column.bounds[1])
        return outside

    def _of_columns(self, table: Table, positions: list[int | None], warn: bool) -> Floats:
        """Writing down one column of a row-major matrix is slow, so a strip of neighbours is
        encoded column-major and then copied."""
        features, starts = np.empty((table.n_rows, self.width)), self.starts.tolist()
        for _, group in groupby(range(len(self.columns)), lambda index: starts[index] // _STRIP):
            indices = list(group)
            first, end = starts[indices[0]], starts[indices[-1] + 1]
            strip = np.empty((table.n_rows, end - first), order="F")
            for index in indices:
                column, position = self.columns[index], positions[index]
                if position is not None and not isinstance(column, IgnoredColumn):
                    out = strip[:, starts[index] - first : starts[index + 1] - first]
                    values = table.values(position, durations=getattr(column, "is_duration", False))
                    if (finding := column.encode(values, out)) and warn:
                        warn_of(finding)
            features[:, first:end] = strip
        return features

    def _of_row(self, row: Mapping[Any, Any]) -> Floats | None:
        """The quick path for one row of ordinary cells. All else, errors too, is left to
        ``transform``."""
        if not (self.named or self.goes_by(row)):
            return None
        features: list[float] = []
        try:
            for column in self.columns:
                if not isinstance(column, IgnoredColumn):
                    if (found := column.features(row[column.name])) is None:
                        return None
                    features += found
        except (KeyError, OverflowError):
            return None
        return np.array([features])

    def _respaced(self, labels: tuple[str, ...]) -> dict[str, int]:
        """The positions of the missing columns whose names the table has in another spacing."""
        own, given = set(self.names), set(labels)
        spare = {tidy(label): at for at, label in enumerate(labels) if label not in own}
        counts = Counter(map(tidy, own ^ given))
        missing = (name for name in own - given if tidy(name) in spare)
        return {name: spare[tidy(name)] for name in missing if counts[tidy(name)] == 2}
