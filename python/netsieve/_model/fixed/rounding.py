"""Rounding one layer's weights, with least squares repairing the error as it arises."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.types import Data, Floats, Runtime
from .activations import INT32_MAX, FixedActivation, Integers
from .layers import FixedLayer, Interval
from .model import MOST_SHIFT

# The ridge, as a share of the inputs' mean variance, when rows far outnumber inputs. It rises to
# 1 as they stop doing so, since the repair would then fit only those rows.
_LEAST_RIDGE = 1e-6
# Rounding lengthens weights a little, so they are first scaled to this share of a sum's range.
_MARGIN = 0.98


class Refit(NamedTuple):
    """A layer's real weights on the integers that will enter it, ready to be rounded."""

    weights: Floats  # (inputs, units)
    bias: Floats
    means: Floats  # of the inputs
    order: Integers  # in which the inputs' weights are rounded
    repairs: Floats  # row i: how the later weights make up for an error of 1 in the i-th

    @classmethod
    def of(cls, values: Integers, activities: Floats, prior: Floats, runtime: Runtime) -> "Refit":
        """Partial retraining: fit the original network's ``activities`` from the rounded
        ``values``, staying at ``prior`` where the rows say nothing."""
        (rows, width), order = values.shape, np.arange(values.shape[1], dtype=np.int64)
        if not prior.size:
            return cls(prior, activities.mean(axis=0), np.zeros(width), order, np.eye(width))
        data = Data(values.astype(np.float64), np.ascontiguousarray(activities), None, "identity")
        ridge = _LEAST_RIDGE ** max(0.0, 1 - width / rows)
        weights, bias = _core.least_squares(data, prior, ridge, runtime)
        means, covariance = _core.input_moments(data, runtime)
        variances = covariance.diagonal()
        # The widest inputs go first, while there are most weights left to repair them.
        order = np.argsort(-variances, kind="stable")
        damped = covariance + (ridge * variances.mean() + 1 / 12) * np.eye(width)
        # Row i of the inverse's Cholesky factor regresses input i on those after it.
        factor = np.linalg.cholesky(_core.inverse_block(damped, order.tolist(), runtime)).T
        return cls(weights, bias, means, order, factor / factor.diagonal()[:, None])

    def finest_steps(self, inputs: Interval, weight_limit: int) -> Floats:
        """For each unit, the least real size of one step of its sum, at which its weights fit
        their type and the sum fits 32 bits."""
        sizes = np.abs(self.weights)
        sums = np.abs(self.bias) + np.einsum("i,iu->u", inputs.magnitude, sizes)
        steps = np.maximum(sizes.max(axis=0, initial=0) / weight_limit, sums / _MARGIN / INT32_MAX)
        finest: Floats = np.maximum(steps, 2.0**-100)
        return finest

    def extremes(self, inputs: Interval) -> tuple[Floats, Floats]:
        """Each unit's least and greatest activity, over all inputs."""
        ends = np.array(inputs)[:, :, None] * self.weights
        return ends.min(axis=0).sum(axis=0) + self.bias, ends.max(axis=0).sum(axis=0) + self.bias

    def rounded(
        self, finest: Floats, steps: Floats, activation: FixedActivation, weight_limit: int
    ) -> FixedLayer:
        """The layer whose activities count in ``steps``, none of which is below ``finest``."""
        shifts = np.floor(np.log2(steps / finest) + 1e-9).clip(0, MOST_SHIFT).astype(np.int64)
        gains = 2.0**shifts / steps
        wanted = self.weights * gains
        left, weights = wanted[self.order], np.empty_like(wanted)
        for done, index in enumerate(self.order):
            weights[index] = np.rint(left[done]).clip(-weight_limit, weight_limit)
            left[done:] -= np.outer(self.repairs[done, done:], left[done] - weights[index])
        bias = self.bias * gains + np.einsum("i,iu->u", self.means, wanted - weights)
        # A shift rounds down, which loses half of what it drops, on average.
        bias = np.rint(bias + (2.0**shifts - 1) / 2)
        return FixedLayer(weights.astype(np.int64), bias.astype(np.int64), shifts, activation)
