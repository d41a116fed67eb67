"""The order in which a block's units leave, and the refit of its last layer to those that stay."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.types import Floats, Indices, Runtime
from .backend import Backend
from .cutting import Cut, last_weights
from .measuring import Measurement

# The original weights count for as much as this many rows for each unit of the block.
_PRIOR_ROWS = 0.05
# Ridges are shares of the mean variance. The least outweighs the rounding of the sums.
_LEAST_RIDGE = 1e-6
# No direction of the outputs counts for less than this share of the mean, since gradients hold
# only near the full model.
_DAMPING = 0.01


class Ranking(NamedTuple):
    order: Indices  # the units, from the first to leave
    costs: Floats  # the error that each removal adds

    def kept(self, full_width: int, width: int) -> Indices:
        return np.setdiff1d(np.arange(full_width), self.order[: full_width - width])


def rank(backend: Backend, measurement: Measurement, least: int, runtime: Runtime) -> Ranking:
    """Backward elimination, down to ``least`` units. Each removal is a step of ``runtime``."""
    gram = _gram(measurement)
    variances = gram.diagonal().clip(0)
    ridge = _prior_ridge(measurement) * (variances.mean() or 1.0)
    # Each sum's rounding is relative to its own size.
    np.fill_diagonal(gram, variances * (1 + 10 * _LEAST_RIDGE) + ridge)
    units = gram, _weights_by_effect(backend, measurement)
    order, costs = _core.eliminate_units(units, list(measurement.prices(variances)), least, runtime)
    return Ranking(np.array(order, np.intp), np.array(costs))


def _weights_by_effect(backend: Backend, measurement: Measurement) -> Floats:
    """``W·L`` with ``L·Lᵀ = Σ g·gᵀ``, whose squared error is that of the model's outputs."""
    weights = last_weights(backend, measurement.block).astype(np.float64)
    products = measurement.gradient_products()
    if products is None:
        return weights
    products += np.eye(len(products)) * (_DAMPING * products.diagonal().mean() or 1.0)
    root = np.linalg.cholesky(products).astype(np.float64, copy=False)
    # The units' own gradients have the weights in them already.
    return root if len(root) == len(weights) else weights @ root


def repair(backend: Backend, measurement: Measurement, kept: Indices, runtime: Runtime) -> Cut:
    """Least squares, pulled towards the original weights. Where the kept units explain the rest
    closely, the evidence (MacKay, 1992) asks for less of a pull, and gets it."""
    gram = _gram(measurement)
    weights = last_weights(backend, measurement.block).astype(np.float64)
    variance, ridge = gram.diagonal()[kept].mean(), _prior_ridge(measurement)
    spare_rows = measurement.effective_rows - len(kept)
    while True:
        change, error = _core.take_over((gram, weights), kept.tolist(), ridge, runtime)
        size = spare_rows * variance * np.square(change).sum()
        wanted = max(len(kept) * error / size, _LEAST_RIDGE) if size > 0 else ridge
        # The fit is flat in the ridge, and a small step does not repay another solution.
        if wanted > ridge / 3:
            break
        ridge = wanted
    means = measurement.moments.means()
    shift = np.einsum("i,ij->j", means, weights)
    shift -= np.einsum("i,ij->j", means[kept], weights[kept] + change)
    return Cut(measurement.block, kept, change, shift if measurement.centred else None)


def _gram(measurement: Measurement) -> Floats:
    gram = measurement.moments.products(measurement.centred)
    if not np.isfinite(gram.diagonal()).all():
        raise ValueError(f"the units of {measurement.block.name!r} overflow; scale the data down")
    return gram


def _prior_ridge(measurement: Measurement) -> float:
    share = _PRIOR_ROWS * measurement.block.width / max(measurement.effective_rows, 1.0)
    return max(share, _LEAST_RIDGE)
