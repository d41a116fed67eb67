"""What a result keeps for the command and the report: a verdict, and a bounded sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.pickling import part
from .._base.types import Floats, Indices
from .._data.table import Table
from .._data.targets import Labels
from .._model.model import Model
from .._relevance.elimination import Elimination
from .._relevance.partial import PartialRetraining
from .._relevance.path import EliminationPath
from .._relevance.ranking import Relevance, relevance_of
from .ladder import Ladder
from .notes import Note

_MOST_ROWS = 2000
# The networks that vote on the inputs are repaired on this many rows, and lose a third at a time.
_VOTING_ROWS = 720
_VOTING_STEP = 1 / 3


@part
@dataclass(frozen=True, eq=False)
class Evidence:
    notes: tuple[Note, ...]
    vouched: bool  # whether the loss's interval ends within max_drop
    max_drop: float
    measure: str  # the unit of performance and of max_drop
    n_fitted: int
    n_judged: int
    # Some of the judged rows, as positions in X or in the X of validation_data.
    rows: Indices
    from_validation: bool
    actual: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats | None
    full_predicted: NDArray[Any]
    full_probabilities: Floats | None
    sample: dict[str, NDArray[Any]]  # the kept columns of those rows
    relevance: Relevance  # of the full network, on the judged rows
    frequencies: Floats  # for each input, the share of the folds that keep it at the chosen size

    @classmethod
    def of(
        cls,
        ladder: Ladder,
        path: EliminationPath,
        size: int,
        small: Model,
        notes: list[Note],
        vouched: bool,
        from_validation: bool,
    ) -> "Evidence":
        split, teacher, problem = ladder.start.split, ladder.start.teacher, ladder.problem
        count = len(split.judged.positions)
        rows = np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS])
        shown, target = split.judged.take(rows), small.target
        encoding, columns = problem.model.encoding, path.subset(size).tolist()
        positions = encoding.locate(shown.table)
        kept = shown.table.select([positions[at] or 0 for at in columns])
        features = small.encoding.transform(kept, warn=False)
        outputs = _core.predict(small.layers, features, target.link, problem.runtime)
        full = teacher.reference.outputs(shown.table)
        probabilities: list[Floats | None] = [None, None]
        if isinstance(target, Labels):
            probabilities = [target.probabilities(outputs), target.probabilities(full)]
        judged = replace(problem, test=ladder.judged_rows)
        return cls(
            notes=tuple(notes),
            vouched=vouched,
            max_drop=ladder.options.max_drop,
            measure=ladder.promise.judge.measure,
            n_fitted=len(split.folds),
            n_judged=count,
            rows=shown.positions,
            from_validation=from_validation,
            actual=teacher.top.target.decode(ladder.judged_rows.targets[rows]),
            predicted=target.decode(outputs),
            probabilities=probabilities[0],
            full_predicted=teacher.top.target.decode(full),
            full_probabilities=probabilities[1],
            sample={name: _values(kept, small, at) for at, name in enumerate(small.encoding.names)},
            relevance=relevance_of(judged, PartialRetraining(), ladder.inputs, path._dependence),
            frequencies=_frequencies(ladder, path, size),
        )


def _values(table: Table, model: Model, position: int) -> NDArray[Any]:
    """An ignored column may hold anything, such as names, and none of that is kept."""
    is_used = model.encoding.columns[position].width
    return table.values(position).copy() if is_used else np.zeros(table.n_rows)


def _frequencies(ladder: Ladder, path: EliminationPath, size: int) -> Floats:
    """Each fold's network is cut to this size by plain partial retraining on its own rows."""
    inputs, real, folds = ladder.inputs, ladder.real_rows, ladder.start.split.folds
    if size == len(inputs):
        return np.ones(size)
    problem, members = ladder.problem, ladder.start.teacher.members
    votes, rng = [], np.random.default_rng(problem.seed)
    for index, fold in enumerate(np.unique(folds)):
        model = replace(problem.model, layers=members[index]) if members else problem.model
        rows = real.rows(rng.permutation(np.flatnonzero(folds != fold))[:_VOTING_ROWS])
        if not np.ptp(rows.targets, axis=0).any():
            continue
        is_used = np.asarray(model.layers[0].weights.any(axis=1))
        used = np.array([is_used[part].any() for part in inputs.features])
        used[list(inputs.mandatory)] = True
        if used.sum() <= size:
            votes.append(used)
            continue
        own = replace(problem, model=model, train=rows, test=rows)
        elimination = Elimination(own, PartialRetraining(), inputs, _VOTING_STEP)
        kept = elimination.run(path._dependence, size)._step(size).present
        votes.append(np.isin(np.arange(len(inputs)), kept))
    return np.asarray(np.mean(votes or [np.isin(path.input_names, path.names(size))], axis=0))
