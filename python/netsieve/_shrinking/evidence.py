"""What a result keeps for the command and the report: summaries of the rows, and no row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.types import Data, Floats, Runtime
from .._data.inputs import Inputs
from .._model.model import Model
from .._page.effects import curves_of
from .._plots.effects import MOST_PANELS, Curve
from .._relevance.elimination import Elimination
from .._relevance.partial import PartialRetraining
from .._relevance.path import EliminationPath
from .._relevance.problem import Problem
from .._relevance.ranking import score_inputs
from .._report.errors import Errors, errors_of
from .ladder import Ladder
from .notes import Note
from .runs import Claim

_REFITTED_ROWS = 4000  # on which a network is repaired when an input leaves
# Each vote on the inputs is an elimination on so many rows, a third of the inputs at a time.
_VOTES, _VOTING_ROWS, _VOTING_STEP = 5, 720, 1 / 3


class Fold(NamedTuple):
    """A full network, and rows as it encodes them."""

    model: Model
    fitted: Data
    unseen: Data


@part
@dataclass(frozen=True, eq=False)
class Evidence:
    notes: tuple[Note, ...]
    max_drop: float
    measure: str  # the unit of the performances and of max_drop
    split: str  # "random", "time", "group" or "validation"
    n_rows: int
    n_judged: int
    teacher: str | None  # its name, if it is no network
    performances: dict[str, float]  # of "small", "full" and perhaps "teacher" or "stack"
    errors: dict[str, Errors]
    relevance: Floats  # for each input
    stderr: Floats
    frequencies: Floats | None  # the share of the votes that keep each input
    curves: tuple[Curve, ...]
    # If a category names subjects: the full and the small network's performance on known ones.
    known: tuple[float, float] | None = None

    @classmethod
    def of(
        cls, chosen: Claim, claim: Claim, path: EliminationPath, notes: Sequence[Note], vote: bool
    ) -> "Evidence":
        """``chosen`` made the network, and ``claim`` gives the figures. Voting repeats the
        elimination, so it is left to callers that will show it."""
        run, (part, target, outputs, _) = chosen.run, claim.answers
        options, runtime = run.ladder.options, run.ladder.problem.runtime
        folds = [_fold_of(turn.ladder) for turn in chosen.turns]
        inputs, columns = path._inputs, path.subset(run.size).tolist()
        relevance, stderr = _cross_fitted_relevance(folds, inputs, runtime)
        by_column = {c: relevance[at] for at, own in enumerate(inputs.columns) for c in own}
        drawn = sorted(range(len(columns)), key=lambda at: -by_column[columns[at]])[:MOST_PANELS]
        fitted = run.ladder.start.split.fitted
        positions = run.ladder.problem.model.encoding.locate(fitted.table)
        kept = fitted.table.select([positions[at] or 0 for at in columns])
        roles = [role for role, value in claim.performances.items() if not math.isnan(value)]
        outputs = outputs | {"stack": outputs.get("expected", outputs["full"])}
        is_given = claim.plan.kind == "validation"
        return cls(
            notes=tuple(notes),
            max_drop=options.max_drop,
            measure=claim.measure,
            split=claim.plan.kind,
            n_rows=len(claim.plan.data.counted) + is_given * len(part),
            n_judged=len(part),
            teacher=type(options.model).__name__ if "teacher" in outputs else None,
            performances=claim.performances,
            errors={
                role: errors_of(target, part.y, outputs[role], part.weights, part.positions)
                for role in roles
            },
            relevance=relevance,
            stderr=stderr,
            frequencies=_frequencies(folds, path, run.size, runtime) if vote else None,
            curves=curves_of(run.small, kept, fitted.weights, drawn),
            known=None
            if claim is chosen
            else (chosen.full_performance, chosen.performances["small"]),
        )


def _fold_of(ladder: Ladder) -> Fold:
    top = ladder.problem.model
    unseen = ladder.start.split.searched.labels(top.target)
    return Fold(top, ladder.real_rows, unseen._replace(features=ladder.promise.features))


def _cross_fitted_relevance(
    folds: Sequence[Fold], inputs: Inputs, runtime: Runtime
) -> tuple[Floats, Floats]:
    """Partial retraining's scores and their standard errors. Each network is repaired on its own
    rows and measured on unseen ones. A score is relative to its fold's variation, so weighting
    the folds by that pools their rows."""
    found, shares = [], []
    for model, fitted, unseen in folds:
        weights = np.ones(len(unseen.targets)) if unseen.weights is None else unseen.weights
        repaired = fitted.sample(_REFITTED_ROWS)
        if np.ptp(unseen.targets[weights > 0], axis=0).any():
            problem, own = Problem(model, repaired, unseen, runtime, 0), _inputs_of(model, inputs)
            found.append(
                score_inputs(problem, PartialRetraining(), problem.original, own, range(len(own)))
            )
            centred = unseen.targets - np.average(unseen.targets, 0, weights)
            shares.append(np.square(centred).sum(axis=1) @ weights)
    if not found:
        return np.zeros(len(inputs)), np.full(len(inputs), np.nan)
    shared = np.array(shares) / sum(shares)
    variances = [np.zeros(len(inputs)) if f.stderr is None else f.stderr**2 for f in found]
    return shared @ np.array([f.values for f in found]), np.sqrt(shared**2 @ np.array(variances))


def _frequencies(
    folds: Sequence[Fold], path: EliminationPath, size: int, runtime: Runtime
) -> Floats:
    """The folds' networks in turn are cut to this size, each on a sample of its own rows."""
    votes, rng, everything = [], np.random.default_rng(0), np.arange(len(path.input_names))
    for model, fitted, _ in islice(cycle(folds), _VOTES):
        count, inputs = len(fitted.targets), _inputs_of(model, path._inputs)
        rows = fitted.rows(rng.permutation(count)[: min(_VOTING_ROWS, count - count // _VOTES)])
        is_read = np.asarray(model.layers[0].weights.any(axis=1))
        used = np.array([is_read[features].any() for features in inputs.features])
        used[list(inputs.mandatory)] = True
        if used.sum() <= size < len(everything):
            votes.append(used)
        elif size < len(everything) and np.ptp(rows.targets, axis=0).any():
            problem = Problem(model, rows, rows, runtime, 0)
            elimination = Elimination(problem, PartialRetraining(), inputs, _VOTING_STEP)
            kept = elimination.run(path._dependence, size)._step(size).present
            votes.append(np.isin(everything, kept))
    return np.asarray(np.mean(votes or [np.isin(path.input_names, path.names(size))], axis=0))


def _inputs_of(model: Model, inputs: Inputs) -> Inputs:
    """Each fold's network may have screened out other columns."""
    return replace(inputs, features=tuple(map(model.encoding.features_of, inputs.columns)))
