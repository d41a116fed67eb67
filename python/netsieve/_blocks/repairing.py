"""The order in which groups of columns leave, and the refit of a linear map to those that stay.

A unit is a group of one column, a head has its size, and a channel one for each tap of a kernel.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.types import Floats, Indices, Runtime

# The original weights count for as much as this many rows for each column.
_PRIOR_ROWS = 0.05
# Ridges are shares of the mean variance. The least outweighs the rounding of the sums.
_LEAST_RIDGE = 1e-6
# No direction of the outputs counts for less than this share of the mean, since gradients hold
# only near the full model.
_DAMPING = 0.01


class Reader(NamedTuple):
    """A linear map, and what was measured of its inputs."""

    name: str
    gram: Floats  # the columns' mean products, about their means if there is a bias
    weights: NDArray[Any]  # (columns, outputs)
    columns: int  # the map's own; any further ones stand for layers that leave
    rows: float  # how many rows of equal weight would tell as much
    means: Floats | None = None  # of the columns, if there is a bias
    gradients: Floats | None = None  # Σ g·gᵀ, for the outputs
    by_column: bool = False  # whether those are for the columns instead


class Ranking(NamedTuple):
    order: Indices  # the groups, from the first to leave
    costs: Floats  # the error that each removal adds

    def kept(self, full_width: int, width: int) -> Indices:
        return np.setdiff1d(np.arange(full_width), self.order[: full_width - width])


class Repair(NamedTuple):
    columns: Indices  # those that stay, ascending
    change: Floats  # (columns, outputs), to add to their weights
    shift: Floats | None  # (outputs), to add to the bias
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
    entry of ``prices``. Each removal is a step of ``runtime``."""
    ridges = []
    for reader in readers:
        variances = _variances(reader)
        # Each sum's rounding is relative to its own size.
        own = 10 * _LEAST_RIDGE * variances
        ridges.append((own + _prior_ridge(reader) * (variances.mean() or 1.0)).tolist())
    maps = [
        (r.gram, _weights_by_effect(r), g.tolist()) for r, g in zip(readers, groups, strict=True)
    ]
    order, costs = _core.eliminate_groups(maps, ridges, prices.tolist(), least, runtime)
    return Ranking(np.array(order, np.intp), np.array(costs))


def _weights_by_effect(reader: Reader) -> Floats:
    """``W·L`` with ``L·Lᵀ = Σ g·gᵀ``, whose squared error is that of the model's outputs."""
    weights, products = np.asarray(reader.weights, np.float64), reader.gradients
    if products is None:
        return weights
    damping = _DAMPING * products.diagonal().mean() or 1.0
    root: Floats = np.linalg.cholesky(products + damping * np.eye(len(products)))
    # The columns' own gradients have the weights in them already.
    return root if reader.by_column else weights @ root


def repair(reader: Reader, columns: Indices, runtime: Runtime) -> Repair:
    """Least squares on the ``columns`` that stay, pulled towards the original weights."""
    _variances(reader)
    weights = np.asarray(reader.weights, np.float64)
    change, error = _core.take_over(
        (reader.gram, weights), columns.tolist(), _prior_ridge(reader), reader.rows, runtime
    )
    if reader.means is None:
        return Repair(columns, change, None, error)
    shift = np.einsum("i,ij->j", reader.means, weights)
    shift -= np.einsum("i,ij->j", reader.means[columns], weights[columns] + change)
    return Repair(columns, change, shift, error)


def _variances(reader: Reader) -> Floats:
    variances: Floats = reader.gram.diagonal().clip(0)
    if not np.isfinite(variances).all():
        raise ValueError(f"the units of {reader.name!r} overflow; scale the data down")
    return variances


def _prior_ridge(reader: Reader) -> float:
    return max(_PRIOR_ROWS * reader.columns / max(reader.rows, 1.0), _LEAST_RIDGE)
