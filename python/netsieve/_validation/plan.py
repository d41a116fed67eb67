"""Which rows fit the networks, and which judge them."""

from collections import deque
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .._base.checks import check_count
from .._base.types import Data, Indices
from .._data.table import Table
from .._data.targets import Target
from .grouping import Grouping, TimeOrder, find_grouping
from .parts import Encodes, Part, Rows, given_part
from .splits import FOLDS, clusters_of, deal, given_splits, hold_out, later_rows, weighted_sample
from .times import stretches_with_each_class

LEAST_ROWS = 10
# More rows than these would change neither the networks nor the choice among them by much.
MOST_FITTED, _MOST_SEARCHED = 32_000, 8000
# Below this many different rows, a share of them says too little, and all judge in turn.
FEW_ROWS = 200
_MOST_TURNS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """No network is fitted to the judged rows, stopped on them or ranked by them."""

    training: Indices  # the positions of all rows that may be fitted
    fitted: Part  # a sample of those, in a random order, with copies merged into one row's weight
    folds: Indices  # of the fitted rows
    judged: Part
    searched: Part  # a sample of those, on which candidates are compared
    is_in_time: bool  # whether the clusters are stretches
    turns: int = 1  # the splits that share the rows out; this is one of them


@dataclass(frozen=True, eq=False)
class Plan:
    """The rows of X with what ties them together, from which splits are drawn."""

    rows: Part  # all, also those of no weight
    data: Data  # the same, encoded
    target: Target
    grouping: Grouping
    share: float  # that is held out
    given: tuple[Indices, Indices] | Part | None = None  # a splitter's sides, or validation_data

    @classmethod
    def of(
        cls, rows: Rows, model: Encodes, data: Data, cv: Any = None, share: float = 1 / FOLDS
    ) -> "Plan":
        """``data`` holds all the rows of X, as ``model`` encodes them. The user's ``cv``, groups
        and validation rows win over whatever the table shows."""
        table, positions = Table.of(rows.X), np.arange(len(data.targets))
        _check_targets(data.targets[data.counted], data.link)
        if rows.validation_data is not None and cv is not None:
            raise ValueError("give validation_data or cv, not both")
        if isinstance(cv, Integral):
            cv, share = None, 1 / check_count("cv", cv, 2)
        grouping = find_grouping(table, model.encoding, data, rows.cv_groups, infers=cv is None)
        data = data._replace(clusters=grouping.clusters)
        given: tuple[Indices, Indices] | Part | None = None
        if rows.validation_data is not None:
            given = given_part(rows.validation_data, model)
        elif cv is not None:
            # In time order, the last split has the longest past.
            [given] = deque(given_splits(cv, table.source, rows.y, rows.cv_groups, data), maxlen=1)
            fitted, held = given
            if rows.cv_groups is None and len(fitted) and len(held) and held[0] > fitted[-1]:
                grouping = grouping.in_order(len(positions))
        elif grouping.kind == "time":
            assert grouping.times is not None
            is_late = later_rows(grouping.times[data.counted], share)
            given = data.counted[~is_late], data.counted[is_late]
            is_asked = isinstance(rows.cv_groups, TimeOrder)
            if not is_asked and not all(_varies(data, side) for side in given):
                given, grouping = None, replace(grouping, kind="stretches")
        data = data._replace(clusters=grouping.clusters)
        everything = Part(table, rows.y, data.weights, positions, clusters_of(data))
        return cls(everything, data, model.target, grouping, share, given)

    @property
    def kind(self) -> str:
        """How the judged rows are set apart: "random", "group", "time" or "validation"."""
        if isinstance(self.given, Part):
            return "validation"
        if self.grouping.times is not None:
            return "time"
        return "random" if self.grouping.kind in ("rows", "copies") else "group"

    @property
    def holds_for(self) -> str:
        if self.kind == "validation":
            return "rows like those of validation_data"
        if self.kind == "random" and self.given is not None:
            return "rows like those that cv holds out"
        return self.grouping.holds_for

    def for_new_subjects(self) -> "Plan | None":
        """If a category names the rows' subjects, the plan that holds whole subjects out."""
        if self.grouping.subjects is None or isinstance(self.given, Part):
            return None
        grouping = self.grouping.for_new_subjects()
        data = self.data._replace(clusters=grouping.clusters)
        rows = replace(self.rows, clusters=clusters_of(data))
        return Plan(rows, data, self.target, grouping, self.share)

    def split(self, rng: np.random.Generator) -> Split:
        if isinstance(self.given, Part):
            return self._split(self.data.counted, self.given, rng)
        return self._between(*self.given or hold_out(self.data, self.share, rng), rng)

    def splits(self, rng: np.random.Generator) -> list[Split]:
        """One, or for a small table one for each fold."""
        counted, count = self.data.counted, round(1 / self.share)
        copies = self.grouping.copies
        distinct = len(counted if copies is None else np.unique(copies[counted]))
        if self.given is None and distinct < FEW_ROWS and 2 <= count <= _MOST_TURNS:
            folds = deal(self.data.rows(counted), count, rng)
            sides = [(counted[folds != fold], counted[folds == fold]) for fold in np.unique(folds)]
            sides = [self._with_every_class(*pair) for pair in sides]
            if all(_varies(self.data, side) for pair in sides for side in pair):
                return [replace(self._between(*pair, rng), turns=len(sides)) for pair in sides]
        return [self.split(rng)]

    def taught(self, split: Split, takes_weights: bool, rng: np.random.Generator) -> Part:
        """The training rows for a user's estimator: in their own order, with their copies. If a
        sample needs weights that it cannot take, the rows are thinned to the same effect."""
        own = self._labels.rows(split.training)
        chosen, weights = weighted_sample(own, MOST_FITTED, rng)
        if weights is not None and own.weights is None and not takes_weights:
            chosen, weights = chosen[rng.random(len(chosen)) * weights.max() < weights], None
        clusters = self._clusters(split.training)[chosen]
        return replace(self.rows.take(split.training[chosen]), weights=weights, clusters=clusters)

    @property
    def _labels(self) -> Data:
        return self.data._replace(features=self.data.targets[:, :0])

    def _clusters(self, rows: Indices) -> Indices:
        clusters = self.grouping.rows(rows).clusters
        return rows if clusters is None else clusters

    def _between(self, fitted: Indices, held: Indices, rng: np.random.Generator) -> Split:
        fitted, held = self._with_every_class(fitted, held)
        if len(held) < 2:
            raise ValueError("too few rows are left to validate on; give more distinct rows")
        return self._split(
            fitted, replace(self.rows.take(held), clusters=self._clusters(held)), rng
        )

    def _split(self, training: Indices, judged: Part, rng: np.random.Generator) -> Split:
        grouping = self.grouping.rows(training)
        own = (self._labels if grouping.copies is None else self.data).rows(training)
        own = grouping.distinct(own)
        chosen, weights = weighted_sample(own, MOST_FITTED, rng)
        if len(chosen) < 2:
            raise ValueError("too few rows are left to fit; give more distinct rows")
        order = rng.permutation(len(chosen))
        own = own.rows(chosen[order])
        if weights is not None:
            weights = weights[order] / (weights.mean() if self.data.weights is None else 1)
            weights = weights if self.data.weights is not None or np.ptp(weights) else None
        if grouping.times is not None:
            times = grouping.times[chosen[order]]
            own = own._replace(clusters=stretches_with_each_class(own, times))
        folds = deal(own, FOLDS, rng)
        if not np.ptp(folds):  # one group cannot be dealt into folds, though its rows can
            folds = deal(own._replace(clusters=None), FOLDS, rng)
        fitted = self.rows.take(training[chosen[order]])
        fitted = replace(fitted, weights=weights, clusters=clusters_of(own))
        searched = self._searched(judged, rng)
        return Split(training, fitted, folds, judged, searched, grouping.times is not None)

    def _searched(self, judged: Part, rng: np.random.Generator) -> Part:
        if len(judged) <= _MOST_SEARCHED:
            return judged
        chosen, weights = weighted_sample(judged.labels(self.target), _MOST_SEARCHED, rng)
        return replace(judged.take(chosen), weights=weights)

    def _with_every_class(self, fitted: Indices, held: Indices) -> tuple[Indices, Indices]:
        """A class that only the held-out rows have gives its first half to the fitted ones. In
        time, all earlier rows go with it, as long as a quarter of the later ones stays."""
        if self.data.link == "identity":
            return fitted, held
        flags = self.data.targets > 0
        flags = flags if self.data.link == "softmax" else np.hstack([flags, ~flags])
        times, clusters = self.grouping.times, self.rows.clusters
        keys = clusters if times is None else times
        for is_own in flags.T[~flags[fitted].any(axis=0) & flags[held].any(axis=0)]:
            if not is_own[fitted].any():
                own = np.unique(keys[held[is_own[held]]])
                moved = np.isin(keys[held], own[: (len(own) + 1) // 2])
                earlier = keys[held] <= keys[held[moved]].max()
                moved = earlier if times is not None and earlier.mean() <= 0.75 else moved
                fitted, held = np.union1d(fitted, held[moved]), held[~moved]
        return fitted, held


def _varies(data: Data, rows: Indices) -> bool:
    return len(rows) > 1 and bool(np.ptp(data.targets[rows], axis=0).any())


def _check_targets(targets: Any, link: str) -> None:
    if not np.ptp(targets, axis=0).any():
        raise ValueError("y is constant, so there is nothing to learn or to keep")
    if link == "softmax" and np.median(targets.sum(axis=0)) == 1:
        raise ValueError("most of y's classes have one row; if y is a quantity, regress it")
