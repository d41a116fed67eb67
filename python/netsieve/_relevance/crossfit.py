"""Relevance for one of our estimators on the very rows that it was fitted to.

It has fitted their noise with every input, so all would seem needed. Rows that it only stopped on
measure instead or, if there are none, each fold does for a copy that was fitted to the others.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._base.types import Data, Indices, Runtime
from .._base.warning import NetsieveWarning
from .._data.table import Table
from .._estimators.base import FitsOneNetwork, Prepared
from .._estimators.fitted_rows import FittedRows
from .._model.model import model_of
from .._validation.grouping import find_grouping
from .problem import Method, Problem, Scores, Stage


@dataclass(frozen=True, eq=False)
class CrossFittedProblem(Problem):
    folds: tuple[Problem, ...] = ()
    whole: Problem | None = None  # the same without the folds

    def performance(self, stage: Stage) -> float:
        stages = [fold.original for fold in self.folds] if stage.notes is None else stage.notes[1:]
        own = [fold.performance(s) for fold, s in zip(self.folds, stages, strict=True)]
        return float(self.shares @ own)

    @property
    def shares(self) -> Any:
        """A score is relative to its fold's variation, so weighting by that pools their rows."""
        tests = [fold.test for fold in self.folds]
        spreads = np.array([test.targets.var(axis=0).sum() * len(test.targets) for test in tests])
        return spreads / spreads.sum()

    @property
    def each(self) -> list[Problem]:
        assert self.whole is not None
        return [self.whole, *self.folds]


@dataclass(frozen=True)
class CrossFitted(Method):
    """Takes each step on the user's network and on every copy. The copies give the scores, and a
    stage's notes hold the stages of all."""

    inner: Method

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.inner.name

    @property
    def unit(self) -> str:  # type: ignore[override]
        return self.inner.unit

    def _begin(self, problem: Any) -> Stage:
        return _joined([self.inner._begin(own) for own in problem.each])

    def _begin_scoring(self, problem: Any) -> Stage:
        return _joined([problem.original, *map(self.inner._begin_scoring, problem.folds)])

    def _score(self, problem: Any, stage: Stage, groups: list[Indices]) -> Scores:
        pairs, shares = zip(problem.folds, stage.notes[1:], strict=True), problem.shares
        baselines, values, errors = zip(
            *(self.inner._score(*p, groups) for p in pairs), strict=True
        )
        if problem.runtime.advance:
            problem.runtime.advance(len(groups))
        stderr = None if errors[0] is None else np.sqrt(shares**2 @ np.square(errors))
        return Scores(float(shares @ baselines), shares @ np.array(values), stderr)

    def _reduce(self, problem: Any, stage: Stage, kept: Indices) -> Stage:
        pairs = zip(problem.each, stage.notes, strict=True)
        return _joined([self.inner._reduce(*pair, kept) for pair in pairs])


def on_unseen_rows(estimator: Any, table: Table, problem: Problem) -> Problem | None:
    """None unless the estimator is ours, and these are its rows."""
    if not isinstance(estimator, FitsOneNetwork) or estimator._rows_ is None:
        return None
    own, rows = model_of(estimator.network_), FittedRows(*estimator._rows_)  # type: ignore[attr-defined]
    places = (at for at in own.encoding.locate(table) if at is not None)
    data = problem.train.columns(problem.model.encoding.features_of(places))
    if (folds := rows.folds_of(data)) is None:
        return None
    sides = [
        (np.flatnonzero((folds != fold) & (folds >= 0)), np.flatnonzero(folds == fold))
        for fold in ([0] if rows.is_first_unseen else np.unique(folds[folds >= 0]))
    ]
    sides = [pair for pair in sides if all(_varies(data.rows(side)) for side in pair)]
    if not sides:
        return None
    if rows.is_first_unseen:
        train, test = map(problem.train.rows, sides[0])
        return replace(problem, train=train, test=test)
    grouping, copies = find_grouping(table, own.encoding, data), []
    for fitted, held in sides:
        part = grouping.rows(fitted)
        prepared = Prepared(table, own.encoding, own.target, part.distinct(data.rows(fitted)), part)
        with warnings.catch_warnings(action="ignore", category=NetsieveWarning):
            network = clone(estimator)._fit(prepared, None).attributes["network_"]
        train, test = map(problem.train.rows, (fitted, held))
        quiet = Runtime(problem.runtime.threads)
        copies.append(Problem(model_of(network).aligned(table), train, test, quiet, problem.seed))
    fields = problem.model, problem.train, problem.test, problem.runtime, problem.seed
    return CrossFittedProblem(*fields, folds=tuple(copies), whole=problem)


def _varies(data: Data) -> bool:
    targets = data.targets[data.counted]
    return len(targets) > 1 and bool(np.ptp(targets, axis=0).any())


def _joined(stages: list[Stage]) -> Stage:
    return Stage(stages[0].features, stages[0].layers, stages)
