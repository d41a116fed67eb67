"""Which rows belong together. It is decided once, before any fit, and every split follows it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Data, Floats, Indices
from .._data.columns import CategoricalColumn, NumericColumn
from .._data.encoding import Encoding
from .._data.table import Table
from . import subjects, times
from .clusters import components, find_clusters
from .copies import equal_rows, find_copies, without_giants
from .splits import FOLDS

# Columns with more values than this are measurements, and so many of them are looked at.
_FEW_VALUES, _MOST_COLUMNS, _GLANCED_ROWS = 12, 32, 1000
# Clusters that leave this share of the distinct rows apart are no more than the copies.
_FEW_MORE = 0.9
_CLAIMS = {
    "rows": "new rows like these",
    "copies": "new rows that are no copies of these",
    "groups": "new groups",
    "clusters": "new clusters of similar rows",
    "stretches": "new stretches of consecutive rows",
    "time": "later rows",
}


class TimeOrder(NamedTuple):
    """As ``cv_groups``: the rows are a series, with these times."""

    times: Any


class SideColumns(NamedTuple):
    """As ``cv_groups``: columns that are no inputs, but may hold the rows' times or subjects."""

    table: Table


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each array has a number for each row of the table."""

    # "rows" (all independent), "copies", "groups" (given), "subjects" (named by a column),
    # "clusters", "stretches" (of the rows' own order) or "time" (which is judged on later rows).
    kind: str = "rows"
    clusters: Indices | None = None
    column: str | None = None  # that holds the times or the subjects
    times: Indices | None = None  # ranks; ``clusters`` are then stretches of them
    copies: Indices | None = None
    # The levels of an input category that names subjects, and its name. A network is chosen for
    # known subjects, so these are not in ``clusters``.
    subjects: Indices | None = None
    category: str | None = None

    def rows(self, chosen: Indices) -> "Grouping":
        """Of these rows alone, whose times are cut into stretches anew."""
        own = _taken(self, chosen)
        return own if own.times is None else replace(own, clusters=times.stretches(own.times))

    def in_order(self, count: int) -> "Grouping":
        """For so many rows that a splitter takes to be in the order of time."""
        return replace(_in_time("time", np.arange(count), self.copies), copies=self.copies)

    @property
    def holds_for(self) -> str:
        """The rows that a figure is a claim about, if this grouping made its split."""
        return f"new values of {self.column!r}" if self.kind == "subjects" else _CLAIMS[self.kind]

    def for_new_subjects(self) -> "Grouping":
        """With the category's levels kept whole too, as a claim about new subjects needs."""
        if self.subjects is None:
            return self
        clusters = _joined(self.subjects, self.copies)
        return Grouping("subjects", clusters, self.category, copies=self.copies)

    def distinct(self, data: Data) -> Data:
        """The rows with their clusters. The first of some copies gets their share of the weight,
        since a repeated row is no more evidence than one."""
        if self.copies is None:
            return data._replace(clusters=self.clusters)
        rows = data.counted
        keys = self.copies[rows] * len(rows) + equal_rows(data.rows(rows))
        _, first, members = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.zeros(len(data.targets))
        weights[rows[first]] = np.bincount(
            members, None if data.weights is None else data.weights[rows]
        )
        return data._replace(weights=weights * (len(first) / len(rows)), clusters=self.clusters)


def find_grouping(
    table: Table, encoding: Encoding, data: Data, given: Any = None, *, infers: bool = True
) -> Grouping:
    """``data`` holds the table's rows as ``encoding`` gives them, and those of no weight play no
    part. ``given`` is the user's ``cv_groups``, which wins over all that could be found.
    Unless it ``infers``, only copies are looked for."""
    rows, count = data.counted, table.n_rows
    own = data if len(rows) == count else data.rows(rows)
    copies = find_copies(own, encoding.starts)
    if given is None and not infers:
        found = Grouping("rows" if copies is None else "copies", copies)
    elif given is None or isinstance(given, SideColumns):
        columns, index = _telling_columns(table, encoding, given), times.index_times(table)
        found = _found(columns, index, rows, own, _measurements(encoding, own.features), copies)
    elif isinstance(given, TimeOrder):
        found = _in_time("time", _checked(times.ranks_of(given.times), count)[rows], copies)
    else:
        groups = _checked(subjects.numbered(np.asarray(given).ravel()), count)[rows]
        found = Grouping("groups", _joined(groups, copies))
    places = np.zeros(count, np.intp)
    places[rows] = np.arange(len(rows))
    return _taken(replace(found, copies=copies), places)


def _taken(grouping: Grouping, rows: Indices) -> Grouping:
    fields = vars(grouping).items()
    arrays: dict[str, Any] = {k: v[rows] for k, v in fields if isinstance(v, np.ndarray)}
    return replace(grouping, **arrays)


class _Column(NamedTuple):
    table: Table
    position: int
    categories: int  # how many the network takes it to have; 0 if it is no categorical input

    @property
    def name(self) -> str:
        return self.table.labels[self.position]


def _found(
    columns: list[_Column],
    index: Indices | None,
    rows: Indices,
    data: Data,
    points: Floats,
    copies: Indices | None,
) -> Grouping:
    """Of these ``rows`` of the columns, which ``data`` and ``points`` hold. What a column says
    comes before what must be inferred."""
    plain = Grouping("rows" if copies is None else "copies", copies)
    for column, levels in _subjects(columns, rows, points):
        if not column.categories:
            return Grouping("subjects", _joined(levels, copies), column.name)
        if plain.subjects is None or levels.max() > plain.subjects.max():
            plain = replace(plain, subjects=levels, category=column.name)

    dated = ((c.name, times.column_times(c.table, c.position)) for c in columns)
    for name, ranks in chain([(None, index)], dated):
        if ranks is not None and times.follows_time(data, ranks[rows]):
            found = _in_time("time", ranks[rows], copies)
            return replace(found, column=name, subjects=plain.subjects, category=plain.category)
    if plain.subjects is not None:
        return plain

    clusters = next(subjects.shared_traits(points), None)
    clusters = find_clusters(points) if clusters is None else clusters
    clusters = None if clusters is None else without_giants(clusters)
    if clusters is not None and not _are_the_classes(clusters, data):
        joined = _joined(clusters, copies)
        if copies is None or joined.max() < _FEW_MORE * copies.max():
            plain = Grouping("clusters", joined)
    if plain.clusters is not None:
        # Rows in the order of their clusters would resemble their neighbours for that alone.
        first = np.sort(np.unique(plain.clusters, return_index=True)[1])
        data, points = data._replace(features=data.targets).rows(first), points[first]
    if times.follows_rows(data.targets, points):
        kind = "time" if times.outlasts_a_stretch(data.targets) else "stretches"
        return _in_time(kind, np.arange(len(rows)), plain.clusters)
    return plain


def _telling_columns(table: Table, encoding: Encoding, side: SideColumns | None) -> list[_Column]:
    """Those that could hold times or subjects: all but plain numeric inputs."""
    columns = []
    if table.matrix is None:
        located = dict(zip(encoding.locate(table), encoding.columns, strict=True))
        for at, name in enumerate(table.labels):
            own = located.get(at)
            is_named = subjects.is_subject_name(name) or times.is_time_name(name)
            if is_named or not isinstance(own, NumericColumn):
                count = own.width if isinstance(own, CategoricalColumn) else 0
                columns.append(_Column(table, at, count))
    if side is not None:
        columns += [_Column(side.table, at, 0) for at in range(side.table.n_columns)]
    return columns


def _subjects(
    columns: list[_Column], rows: Indices, points: Floats
) -> Iterator[tuple[_Column, Indices]]:
    for column in columns:
        is_named = subjects.is_subject_name(column.name)
        if is_named or column.categories >= subjects.FEWEST_SUBJECTS:
            cells = np.asarray(column.table.series(column.position))[rows]
            if cells.dtype.kind == "f" and not column.categories and np.nansum(cells % 1):
                continue  # a measurement
            levels = subjects.numbered(cells)
            is_subject = subjects.do_repeat(levels)
            if is_subject and (is_named or subjects.are_alike_within(levels, points)):
                yield column, levels


def _in_time(kind: str, ranks: Indices, together: Indices | None) -> Grouping:
    """Rows that belong together all get the time of the earliest."""
    if together is not None:
        earliest = np.full(together.max() + 1, ranks.max())
        np.minimum.at(earliest, together, ranks)
        ranks = earliest[together]
    return Grouping(kind, times.stretches(ranks), times=ranks)


def _joined(groups: Indices, copies: Indices | None) -> Indices:
    """Groups that share a copy are one, unless that leaves too few of them to split."""
    if copies is None:
        return groups
    count = int(groups.max()) + 1
    joined = components(groups, count + copies, count + int(copies.max()) + 1)[groups]
    is_usable = np.bincount(joined).max() <= max(len(groups) / FOLDS, np.bincount(groups).max())
    return joined if is_usable else groups


def _measurements(encoding: Encoding, features: Floats) -> Floats:
    """Some of the numeric columns with many values, standardised."""
    pairs = zip(encoding.columns, encoding.starts.tolist(), strict=False)
    numeric = np.array([at for column, at in pairs if isinstance(column, NumericColumn)], np.intp)
    rng = np.random.default_rng(0)
    numeric = np.sort(rng.permutation(numeric)[: 2 * _MOST_COLUMNS])
    some = rng.choice(len(features), min(len(features), _GLANCED_ROWS), replace=False)
    steps = np.diff(np.sort(features[np.ix_(some, numeric)], axis=0), axis=0)
    varied = numeric[np.count_nonzero(steps, axis=0) >= _FEW_VALUES]
    points: Floats = features.take(varied[:_MOST_COLUMNS], axis=1)
    points -= points.mean(axis=0)
    points /= np.sqrt(np.einsum("ij,ij->j", points, points) / len(points)).clip(1e-300)
    return points


def _are_the_classes(clusters: Indices, data: Data) -> bool:
    """Whether most classes have too few clusters to hold one out and still learn the class."""
    if data.link == "identity":
        return False
    classes = np.unique(data.targets, axis=0, return_inverse=True)[1].ravel()
    is_shared = np.bincount(clusters)[clusters] > 1
    pairs = np.unique(np.c_[classes, clusters][is_shared], axis=0)
    return bool(np.median(np.bincount(pairs[:, 0], minlength=classes.max() + 1)) < 3)


def _checked(numbers: Indices, rows: int) -> Indices:
    if len(numbers) != rows:
        raise ValueError(f"cv_groups has {len(numbers)} entries, but X has {rows} rows")
    return numbers
