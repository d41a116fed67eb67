"""The order in which groups of columns leave, and the refit of a linear map to those that stay.

A unit is a group of one column, a head has its size, and a channel one for each tap of a kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices, Runtime
from .algebra import Algebra, Placed

# The original weights count for as much as this many rows for each column.
_PRIOR_ROWS = 0.05
# Ridges are shares of the mean variance. The least outweighs the rounding of the sums.
_LEAST_RIDGE = 1e-6
# No direction of the outputs counts for less than this share of the mean, since gradients hold
# only near the full model.
_DAMPING = 0.01
# A wide map is ranked in float32 if, at the very worst, that moves a cost by this share.
_LEAST_SINGLE_COLUMNS, _MOST_ROUNDING = 1024, 0.05


class Reader(NamedTuple):
    """A linear map, and what was measured of its inputs."""

    name: str
    algebra: Algebra
    gram: Placed  # the columns' mean products, about their means if there is a bias
    weights: Placed  # (columns, outputs)
    columns: int  # the map's own; any further ones stand for layers that leave
    rows: float  # how many rows of equal weight would tell as much
    means: Placed | None = None  # of the columns, if there is a bias
    gradients: Placed | None = None  # Σ g·gᵀ, for the outputs
    by_column: bool = False  # whether those are for the columns instead


class Ranking(NamedTuple):
    order: Indices  # the groups, from the first to leave
    costs: Floats  # the error that each removal adds

    def kept(self, full_width: int, width: int) -> Indices:
        return np.setdiff1d(np.arange(full_width), self.order[: full_width - width])


class Repair(NamedTuple):
    columns: Indices  # those that stay, ascending
    change: Placed  # (columns, outputs), to add to their weights
    shift: Placed | None  # (outputs), to add to the bias
    error: float  # the mean squared error that remains, summed over the outputs


def rank(
    readers: Sequence[Reader],
    groups: Sequence[Indices],
    prices: Floats,
    least: int,
    runtime: Runtime,
) -> Ranking:
    """Backward elimination from all ``readers`` at once, down to ``least`` groups. ``groups`` holds
    that of each one's columns, or -1 for a column that stays. A group's error counts times its
    entry of ``prices``. Each removal is a step of ``runtime``. Their matrices are used up."""
    algebra = readers[0].algebra
    is_single = algebra.has_exact_singles and all(map(_bears_singles, readers))
    dtype = "float32" if is_single else "float64"
    grams = [algebra.array(_with_ridge(reader, dtype)) for reader in readers]
    weights = [algebra.array(_weights_by_effect(reader, dtype)) for reader in readers]
    # Costs are products of these, which could leave float32's range.
    level = max(float(gram.diagonal().mean()) for gram in grams)
    size = max(max(float(own.max()), -float(own.min())) for own in weights) or 1.0
    for gram, own in zip(grams, weights, strict=True):
        gram /= level
        own /= size
    maps = list(zip(grams, weights, groups, strict=True))
    order, costs = algebra.eliminate(maps, prices, least, runtime)
    return Ranking(np.array(order, np.intp), level * size**2 * np.array(costs))


def _bears_singles(reader: Reader) -> bool:
    """The condition number is at most the trace over the ridge."""
    condition = reader.columns / _prior_ridge(reader)
    return reader.columns >= _LEAST_SINGLE_COLUMNS and 2.0**-24 * condition <= _MOST_ROUNDING


def _with_ridge(reader: Reader, dtype: str) -> Placed:
    gram, variances = reader.algebra.array(reader.gram, dtype), variances_of(reader)
    # Each sum's rounding is relative to its own size.
    ridges = 10 * _LEAST_RIDGE * variances + _prior_ridge(reader) * (variances.mean() or 1.0)
    _add_to_diagonal(gram, reader.algebra.array(ridges))
    return gram


def _add_to_diagonal(matrix: Placed, values: Placed) -> None:
    places = np.arange(len(matrix))
    matrix[places, places] += values


def _weights_by_effect(reader: Reader, dtype: str) -> Placed:
    """``W·L`` with ``L·Lᵀ = Σ g·gᵀ``, whose squared error is that of the model's outputs."""
    algebra, products = reader.algebra, reader.gradients
    if products is None:
        return algebra.array(reader.weights, dtype, copy=True)
    _add_to_diagonal(products, _DAMPING * float(products.diagonal().mean()) or 1.0)
    root = algebra.xp.linalg.cholesky(products)
    if reader.by_column:  # the columns' own gradients have the weights in them already
        return algebra.array(root, dtype, copy=True)
    return algebra.array(reader.weights, dtype) @ algebra.array(root, dtype)


def repair(reader: Reader, columns: Indices, runtime: Runtime) -> Repair:
    """Least squares on the ``columns`` that stay, pulled towards the original weights."""
    variances_of(reader)
    algebra, means, shift = reader.algebra, reader.means, None
    weights, ridge = algebra.array(reader.weights, "float64"), _prior_ridge(reader)
    change, error = algebra.take_over((reader.gram, weights), columns, ridge, reader.rows, runtime)
    if means is not None:
        shift = algebra.xp.einsum("i,ij->j", means, weights)
        shift -= algebra.xp.einsum("i,ij->j", means[columns], weights[columns] + change)
    is_double = reader.weights.itemsize == 8
    return Repair(columns, algebra.array(change, None if is_double else "float32"), shift, error)


def variances_of(reader: Reader) -> Floats:
    variances: Floats = reader.algebra.host(reader.gram.diagonal()).astype(np.float64).clip(0)
    if not np.isfinite(variances).all():
        raise ValueError(f"the units of {reader.name!r} overflow; scale the data down")
    return variances


def _prior_ridge(reader: Reader) -> float:
    return max(_PRIOR_ROWS * reader.columns / max(reader.rows, 1.0), _LEAST_RIDGE)
