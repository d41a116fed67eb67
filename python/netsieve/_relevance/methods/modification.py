"""Data modification: the performance lost when an input takes other values."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ... import _core
from ..._base.checks import LARGEST_VALUE, check_count, check_number
from ..._base.pickling import public_in
from ..._base.types import Data, Floats, Indices
from ..._data.columns import CategoricalColumn, NumericColumn
from ..problem import Method, Problem, Scores, Stage
from .common import Trial, as_scores, deviations, one_hot_blocks, weighted_rows, with_constants

_MOST_REPEATS = 1000


class ContinuesByAverage(Method):
    """A removed input is fixed at its average."""

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        return with_constants(stage, kept, problem.moments.means)


@dataclass(frozen=True)
class AverageSubstitution(ContinuesByAverage):
    """Fix the input at its average."""

    name: ClassVar[str] = "average_substitution"

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        trial, values = Trial.of(problem, stage, groups), problem.moments.means[stage.features]
        return as_scores(_core.constant_losses(trial, values.tolist(), problem.runtime))


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class ConstantSubstitution(Method):
    """Fix the input at one value. The score is the performance lost.

    Parameters
    ----------
    value : float
        In X's own units. A categorical column is fixed at its commonest category instead.
    """

    value: float = 0.0
    name: ClassVar[str] = "constant_substitution"

    def __post_init__(self) -> None:
        check_number("value", self.value, -LARGEST_VALUE, LARGEST_VALUE)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        trial, values = Trial.of(problem, stage, groups), self._encoded(problem)[stage.features]
        return as_scores(_core.constant_losses(trial, values.tolist(), problem.runtime))

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        return with_constants(stage, kept, self._encoded(problem))

    def _encoded(self, problem: Problem) -> Floats:
        encoding = problem.model.encoding
        values = np.zeros(encoding.width)
        for column, start in zip(encoding.columns, encoding.starts, strict=False):
            if isinstance(column, NumericColumn):
                values[start] = (column.bent(self.value) - column.offset) / column.scale
            elif isinstance(column, CategoricalColumn) and column.width:
                shares = problem.moments.means[start : start + column.width]
                # An imported encoder may code one category as all zeros.
                values[start + shares.argmax()] = shares.max() >= 1 - shares.sum()
        return values.clip(*_feature_bounds(problem).T)


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class Translation(ContinuesByAverage):
    """Add a constant to the input. The score is the performance lost.

    Parameters
    ----------
    shift : float
        In standard deviations of the input. A category becomes the next one instead.
    """

    shift: float = 1.0
    name: ClassVar[str] = "translation"

    def __post_init__(self) -> None:
        if check_number("shift", self.shift, -1e6, 1e6) == 0:
            raise ValueError("shift must not be 0, which would change nothing")

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        shifts = self.shift * deviations(problem)
        sources = np.arange(len(shifts))
        for block in one_hot_blocks(problem):
            sources[block], shifts[block] = np.roll(block, 1), 0.0
        losses = _core.translation_losses(
            Trial.of(problem, stage, groups),
            stage.positions(sources[stage.features]).tolist(),
            shifts[stage.features].tolist(),
            list(map(tuple, _feature_bounds(problem)[stage.features].tolist())),
            problem.runtime,
        )
        return as_scores(losses)


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class Permutation(ContinuesByAverage):
    """Shuffle the input across the measured rows. The score is the performance lost.

    Parameters
    ----------
    n_repeats : int
        The shuffles whose losses are averaged. All inputs get the same ones.
    """

    n_repeats: int = 5
    name: ClassVar[str] = "permutation"

    def __post_init__(self) -> None:
        check_count("n_repeats", self.n_repeats, 1, _MOST_REPEATS)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        rng = np.random.default_rng(problem.seed)
        donors = np.empty((self.n_repeats, len(problem.test.features)), np.uintp)
        for repeat in donors:
            repeat[:] = _donors(problem.test, rng)
        trial = Trial.of(problem, stage, groups)
        return as_scores(_core.permutation_losses(trial, donors, problem.runtime))


def _donors(data: Data, rng: np.random.Generator) -> Indices:
    """The row that gives its value to each row. A row gives in proportion to its weight, so
    equal weights make this a permutation."""
    rows = weighted_rows(data)
    givers = rows
    if data.weights is not None and np.ptp(data.weights[rows]) > 0:
        edges = np.cumsum(data.weights[rows])
        points = (np.arange(len(rows)) + rng.random()) / len(rows) * edges[-1]
        givers = rows[np.searchsorted(edges[:-1], points, side="right")]
    donors = np.arange(len(data.features))
    donors[rows] = rng.permutation(givers)
    return donors


def _feature_bounds(problem: Problem) -> Floats:
    """(features, 2): each feature's range. A changed value is clipped as a real one would be."""
    encoding = problem.model.encoding
    bounds = np.tile([-np.inf, np.inf], (encoding.width, 1))
    for column, start in zip(encoding.columns, encoding.starts, strict=False):
        if isinstance(column, NumericColumn) and column.bounds:
            bounds[start] = np.sort((np.array(column.bounds) - column.offset) / column.scale)
    return bounds
