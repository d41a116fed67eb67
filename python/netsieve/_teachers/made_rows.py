"""Rows made on the line through near neighbours, on which a teacher can be asked for more
answers than the table has rows. A linear dependence among the inputs holds for them too."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.products import product
from .._base.types import Data, Floats, Indices
from .._data.columns import NumericColumn
from .._data.encoding import Encoding
from .._data.table import Table

# Rows are made until there are this many with the real ones, but no more than so many for each
# real row, and no more than hold so many values.
WANTED_ROWS = 12_000
_MOST_PER_ROW = 20
_MOST_VALUES = 4_000_000
# A row's partner is its nearest in a random block: an eighth of the table, up to this many rows.
_BLOCK_ROWS = 500
_SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class MadeRows:
    """Made row i is ``x[bases[i]] + shares[i]·(x[partners[i]] − x[bases[i]])``. A discrete
    column keeps the base's value."""

    bases: Indices
    partners: Indices
    shares: Floats

    @classmethod
    def between(
        cls, features: Floats, rng: np.random.Generator, wanted: int = WANTED_ROWS
    ) -> "MadeRows":
        rows, width = features.shape
        count = min(wanted - rows, _MOST_PER_ROW * rows, _MOST_VALUES // max(width, 1))
        blocks = max(min(rows // 2, 8), rows // _BLOCK_ROWS, 1)
        pairs = [np.empty((2, 0), np.intp)]
        for _ in range(-(-count // rows)):
            for block in np.array_split(rng.permutation(rows), blocks):
                pairs.append(np.array([block, block[_nearest(features[block])]]))
        bases, partners = np.hstack(pairs)[:, : max(count, 0)]
        # Rows between two others are less spread than real ones, so half go the other way,
        # unless that leaves the range of the real rows.
        made = cls(bases, partners, rng.uniform(-0.5, 0.5, len(bases)))
        mixed = made.mix(features)
        is_outside = ((mixed < features.min(axis=0)) | (mixed > features.max(axis=0))).any(axis=1)
        return replace(made, shares=np.where(is_outside, np.abs(made.shares), made.shares))

    def mix(self, values: Floats) -> Floats:
        """The made rows of a (rows, columns) matrix. A gap in either row leaves the base's."""
        bases = values[self.bases]
        steps = (values[self.partners] - bases) * _is_continuous(values)
        steps[np.isnan(steps)] = 0.0
        mixed: Floats = bases + self.shares[:, None] * steps
        return mixed

    def table(self, table: Table, encoding: Encoding) -> Table:
        """The made rows in the table's own form and types, for a model that we cannot look into.
        A column of whole numbers may hold codes, so it gets only values that it already has."""
        made = table.take(self.bases)
        if table.matrix is not None:
            mixed = self.mix(table.matrix)
            return replace(made, source=np.column_stack([*map(_snapped, mixed.T, table.matrix.T)]))
        columns = {}
        for position, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn) and not (column.is_duration or column.gap_codes):
                values = column.numbers(table.values(position))
                if _is_continuous(values[:, None])[0]:
                    columns[position] = _snapped(self.mix(values[:, None])[:, 0], values)
        return _with_columns(made, columns)

    def after(self, real: Data, features: Floats, targets: Floats) -> Data:
        """The real rows, and then the made ones, each with the weight of its base."""
        weights = None if real.weights is None else np.r_[real.weights, real.weights[self.bases]]
        stacked = np.vstack([real.features, features]), np.vstack([real.targets, targets])
        return Data(*stacked, weights, real.link)


def _nearest(points: Floats) -> Indices:
    """Each point's nearest other one."""
    distances = product(-2 * points, points.T)
    distances += (points**2).sum(axis=1)
    np.fill_diagonal(distances, np.inf)
    nearest: Indices = distances.argmin(axis=1)
    return nearest


def _is_continuous(values: Floats) -> np.ndarray:
    """Whether each column has more distinct values than the square root of its rows."""
    sample = np.sort(values[:: -(-len(values) // _SAMPLED_ROWS)], axis=0)
    distinct = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
    return np.asarray(distinct**2 > max(len(sample), 4))


def _snapped(mixed: Floats, values: Floats) -> Floats:
    known = np.unique(values[~np.isnan(values)])
    if not len(known) or (known != known.round()).any():
        return mixed
    nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, mixed)]
    return np.where(np.isnan(mixed), np.nan, nearest)


def _with_columns(table: Table, columns: dict[int, Floats]) -> Table:
    """The table with other numbers at these positions, each column keeping its type."""
    source = table.source
    if isinstance(source, np.ndarray):
        for position, values in columns.items():
            source[:, position] = values
    elif isinstance(source, dict):
        labels = list(source)
        source = source | {labels[position]: values for position, values in columns.items()}
    elif hasattr(type(source), "set_column"):
        for position, values in columns.items():
            field = source.field(position)
            cells = [None if value != value else value for value in values.tolist()]
            new = type(source).from_pydict({"": cells}).column(0).cast(field.type, safe=False)
            source = source.set_column(position, field, new)
    elif hasattr(source, "iloc"):
        source = source.reset_index(drop=True)
        for position, values in columns.items():
            old = source.iloc[:, position]
            source.isetitem(position, type(old)(values).astype(old.dtype))
    else:
        for position, values in columns.items():
            old = source[:, position]
            new = type(old)(old.name, values, nan_to_null=old.null_count() > 0)
            source = source.with_columns(new.cast(old.dtype))
    return replace(table, source=source)
