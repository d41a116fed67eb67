"""What the methods share."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..._base.types import Data, Floats, Indices, Layers
from ..._data.columns import CategoricalColumn
from ..problem import Problem, Scores, Stage

_BLOCK_VALUES = 2**17


class Trial(NamedTuple):
    """A network, the rows that measure it, and the features that each candidate changes. The
    first candidate is the baseline."""

    layers: Layers
    data: Data
    changed: list[list[int]]

    @classmethod
    def of(cls, problem: Problem, stage: Stage, groups: list[Indices]) -> "Trial":
        return cls(stage.layers, columns_of(problem.test, stage), [[], *positions(stage, groups)])


def columns_of(data: Data, stage: Stage) -> Data:
    if len(stage.features) == data.features.shape[1]:
        return data
    return data._replace(features=gathered(data.features, stage.features))


def gathered(
    table: Floats,
    columns: Indices,
    rows: Indices | None = None,
    convert: Callable[[Floats], Floats] = np.asarray,
) -> Floats:
    """A converted copy of part of the table. It is made block by block, since Python cannot
    notice Ctrl-C during a NumPy call, and so that no temporary is as large as the table."""
    copy = np.empty((len(table if rows is None else rows), len(columns)))
    height = max(1, _BLOCK_VALUES // max(1, table.shape[1]))
    for start in range(0, len(copy), height):
        block = slice(start, start + height)
        copy[block] = convert(table[block if rows is None else rows[block]].take(columns, axis=1))
    return copy


def positions(stage: Stage, groups: list[Indices]) -> list[list[int]]:
    return [stage.positions(group).tolist() for group in groups]


def as_scores(losses: tuple[float, list[float], list[float]]) -> Scores:
    return Scores(losses[0], np.array(losses[1]), np.array(losses[2]))


def group_sums(stage: Stage, groups: list[Indices], values: list[float]) -> Floats:
    array = np.array(values)
    return np.array([array[stage.positions(group)].sum() for group in groups])


def with_constants(stage: Stage, kept: Indices, values: Floats) -> Stage:
    """The stage on ``kept``. Each other feature f is fixed at ``values[f]``, through the biases."""
    first, *later = stage.layers
    gone = np.setdiff1d(stage.features, kept)
    bias = first.bias + np.einsum("i,ij->j", values[gone], first.weights[stage.positions(gone)])
    first = first._replace(weights=first.weights[stage.positions(kept)], bias=bias)
    return Stage(kept, (first, *later))


def deviations(problem: Problem) -> Floats:
    variances: Floats = problem.moments.covariance.diagonal().clip(0)
    return np.sqrt(variances)


def one_hot_blocks(problem: Problem) -> Iterator[Indices]:
    """The features of each categorical column that has several."""
    encoding = problem.model.encoding
    for index, column in enumerate(encoding.columns):
        if isinstance(column, CategoricalColumn) and column.width > 1:
            yield encoding.features_of([index])


def weighted_rows(data: Data) -> Indices:
    return np.arange(len(data.features)) if data.weights is None else np.flatnonzero(data.weights)


def advance(problem: Problem, groups: int) -> None:
    if problem.runtime.advance:
        problem.runtime.advance(groups)


def check_dense(problem: Problem, name: str) -> None:
    if problem.model.layers[0].centers is not None:
        raise ValueError(
            f"method {name!r} needs a dense network, but model is an RBF network; use "
            "'partial_retraining', 'permutation' or a substitution"
        )
