"""Which rows the networks are fitted to, and which are kept for the judge."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .._base.checks import check_sample_weight
from .._base.types import Data, Floats, Indices
from .._data.rows import check_same_rows
from .._data.table import Table
from .._model.model import Model
from .._teachers.ensemble import FOLDS
from .._validation.grouping import find_grouping
from .._validation.splits import clusters_of, deal
from .._validation.times import stretches
from .options import Rows

LEAST_ROWS = 10
# More rows than these would change neither the networks nor the verdict by much.
_MOST_FITTED, _MOST_JUDGED = 32_000, 8000


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the user's rows, all with weight."""

    table: Table
    y: Any
    weights: Floats | None
    positions: Indices  # in X, or in the X of validation_data
    clusters: Indices  # shared by the rows that are not independent

    def take(self, rows: Indices) -> "Part":
        y = getattr(self.y, "iloc", self.y if hasattr(self.y, "columns") else np.asarray(self.y))
        weights = None if self.weights is None else self.weights[rows]
        return Part(
            self.table.take(rows), y[rows], weights, self.positions[rows], self.clusters[rows]
        )

    def encoded_for(self, model: Model) -> Data:
        return model.encode(self.table, self.y, self.weights)


@dataclass(frozen=True, eq=False)
class Split:
    """No network is fitted to the judged rows, stopped on them or ranked by them."""

    fitted: Part  # in a random order
    folds: Indices  # of the fitted rows
    judged: Part

    @classmethod
    def of(cls, rows: Rows, cv: Any, model: Model, data: Data, rng: np.random.Generator) -> "Split":
        """``data`` holds all the rows of X, as ``model`` encodes them."""
        table, count = Table.of(rows.X), len(data.targets)
        counted = np.arange(count) if data.weights is None else np.flatnonzero(data.weights)
        if not np.ptp(data.targets[counted], axis=0).any():
            raise ValueError("y is constant, so there is nothing to learn or to keep")
        if data.link == "softmax" and np.median(data.targets[counted].sum(axis=0)) == 1:
            raise ValueError("most of y's classes have one row; if y is a quantity, regress it")
        if rows.validation_data is not None and cv is not None:
            raise ValueError("give validation_data or cv, not both")
        groups = None if rows.cv_groups is None else np.asarray(rows.cv_groups).ravel()
        if groups is not None and len(groups) != count:
            raise ValueError(f"cv_groups has {len(groups)} entries, but X has {count} rows")

        fitted, held = counted, counted[:0]
        if cv is not None:
            # In time order, the last split has the longest past.
            [last] = deque(splits_of(cv, rows, data.link != "identity"), maxlen=1)
            fitted, held = (np.intersect1d(side, counted) for side in last)
        in_order = len(held) > 0 and len(fitted) > 0 and held[0] > fitted[-1]
        holds_out = cv is None and rows.validation_data is None
        fitted = rng.permutation(fitted)[: _MOST_FITTED + holds_out * _MOST_JUDGED]
        held = np.sort(rng.permutation(held)[:_MOST_JUDGED])
        grouping = find_grouping(table, model.encoding, data, groups)
        clusters = clusters_of(data._replace(clusters=grouping.clusters))
        copies = clusters_of(data._replace(clusters=grouping.copies))
        if holds_out:
            fitted, held = _held_out(data, fitted, clusters, rng)
        else:
            is_new = ~np.isin(copies[held], copies[fitted])
            # A splitter that holds out nothing but copies is taken at its word.
            held = held[is_new] if is_new.sum() >= 2 else held

        everything = Part(table, rows.y, data.weights, np.arange(count), clusters)
        if len(np.unique(copies[fitted])) < 2 or (len(held) < 2 and rows.validation_data is None):
            raise ValueError("too few rows are left to fit or to validate; give more distinct rows")
        judged = everything.take(held) if len(held) else given_part(rows.validation_data, model)
        # One group cannot be dealt into folds, though its rows can.
        together = (clusters if np.ptp(clusters[fitted]) else copies)[fitted]
        folds = deal(data.rows(fitted)._replace(clusters=together), FOLDS, rng)
        if in_order and groups is None:
            folds = stretches(fitted, FOLDS)
        return cls(everything.take(fitted), folds, judged)


def _held_out(
    data: Data, rows: Indices, clusters: Indices, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """One fold of the rows: the first in which the target varies, as performance needs."""
    folds = deal(data._replace(clusters=clusters).rows(rows), FOLDS, rng)
    for count in range(1, FOLDS):
        for first in range(FOLDS - count + 1):
            is_held = (folds >= first) & (folds < first + count)
            if is_held.any() and np.ptp(data.targets[rows[is_held]], axis=0).any():
                return rows[~is_held], np.sort(rows[is_held])
    return rows, rows[:0]


def splits_of(cv: Any, rows: Rows, classify: bool) -> Iterator[tuple[Indices, Indices]]:
    if rows.cv_groups is None and "Group" in type(cv).__name__:
        raise ValueError(f"{type(cv).__name__} needs each row's group in cv_groups")
    table, splitter = Table.of(rows.X), check_cv(cv, rows.y, classifier=classify)
    positions = np.arange(table.n_rows)
    for fitted, held in splitter.split(table.source, rows.y, rows.cv_groups):
        yield positions[fitted], positions[held]


def given_part(validation_data: Any, model: Model) -> Part:
    if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    X, y, given = (*validation_data, None)[:3]
    try:
        table = Table.of(X)
        check_same_rows(table, y)
        weights, rows = check_sample_weight(given, table.n_rows), np.arange(table.n_rows)
        part = Part(table, y, weights, rows, rows)
        part = part if weights is None else part.take(np.flatnonzero(weights))
        data = part.encoded_for(model)
        clusters = clusters_of(
            data._replace(clusters=find_grouping(part.table, model.encoding, data).clusters)
        )
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None
    return Part(part.table, part.y, part.weights, part.positions, clusters)
