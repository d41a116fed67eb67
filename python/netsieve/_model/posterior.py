"""An RBF regressor's error bars."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.pickling import part
from .._base.types import Floats, Indices, Layers, Runtime
from .layers import frozen


@part
class Process(NamedTuple):
    """A Gaussian process on a few points among the training rows, which tells how little is
    known away from them.

    Two points have the correlation ``(1 + r)·exp(-r)``, for ``r = ‖reach·(a - b)‖``. A point's
    *unexplained share* is its posterior variance over its prior variance.
    """

    rows: Floats  # (rows, features)
    weights: Floats  # (rows,), over the average weight
    reach: Floats  # (features,)
    variance: Floats  # (outputs,), before any row is seen
    noise: float  # of a row of average weight, over the variance
    explored: float  # the greatest unexplained share of a training row

    def factored(self, runtime: Runtime, targets: Floats | None = None) -> _core.FactoredProcess:
        """It predicts the unexplained share, and then a mean for each column of ``targets``."""
        targets = np.empty((len(self.rows), 0)) if targets is None else targets
        noises = self.noise / self.weights
        return _core.FactoredProcess(self.rows, self.reach, noises, targets, runtime)

    def strangeness(self, shares: Floats) -> Floats:
        """0 up to the ``explored`` share, and 1 from twice that, or from where nothing is known."""
        span = max(min(self.explored, 1 - self.explored), np.finfo(float).eps)
        return np.clip((shares - self.explored) / span, 0, 1)

    def widened(self, own: Floats, outputs: Floats, shares: Floats, clipped: Floats) -> Floats:
        """The network's ``own`` variances, raised to the process's at strange points.

        ``own`` and the network's ``outputs`` are (rows, outputs). ``clipped``, (rows, features),
        is what clipping took off each point.
        """
        # Where nothing is known, the truth is about zero, and the output itself is an error.
        away = shares[:, None] * (self.variance + outputs**2) + self.noise * self.variance
        raised = self.strangeness(shares)[:, None] * np.maximum(away - own, 0)
        # The output stays flat past a range, while the truth moves on as the prior has it.
        with np.errstate(over="ignore"):
            steps = np.minimum(np.sqrt(np.sum((clipped * self.reach) ** 2, axis=1)), 100)
        drift = 2 * np.maximum(1 - (1 + steps) * np.exp(-steps), 0)
        variances: Floats = own + raised + drift[:, None] * self.variance
        return variances

    def checked(self, features: int, outputs: int) -> "Process":
        """A read-only copy, if it fits a network with these ends."""
        rows, weights = frozen("rows", self.rows, 2), frozen("weights", self.weights, 1)
        reach, variance = frozen("reach", self.reach, 1), frozen("variance", self.variance, 1)
        if (*rows.shape, len(reach), len(variance)) != (len(weights), features, features, outputs):
            raise ValueError("the posterior's process does not fit the network")
        is_positive = len(weights) and weights.min() > 0 and min(variance.min(), self.noise) >= 0
        if not (is_positive and 0 <= self.explored <= 1):
            raise ValueError(
                "the posterior's process needs rows of positive weight, no negative variance or "
                "noise, and an explored share from 0 to 1"
            )
        return Process(rows, weights, reach, variance, float(self.noise), float(self.explored))


@part
class Posterior(NamedTuple):
    """Among the training rows, output o's predictive variance in scaled units is
    ``noise[o] * (1 + ‖[φ, 1] @ factor‖²)`` for the neurons' activations φ. The ``process`` widens
    it elsewhere; networks of format version 1 have none."""

    factor: Floats  # (neurons + 1, neurons + 1)
    noise: Floats  # (outputs,)
    process: Process | None = None

    def checked(self, layers: Layers) -> "Posterior":
        """A read-only copy, if it fits these layers."""
        factor, noise = frozen("factor", self.factor, 2), frozen("noise", self.noise, 1)
        size = layers[0].units + 1
        if factor.shape != (size, size) or noise.shape != (layers[-1].units,) or noise.min() < 0:
            raise ValueError("the posterior does not fit the network")
        process = self.process and self.process.checked(len(layers[0].weights), len(noise))
        return Posterior(factor, noise, process)

    def reordered(self, features: Indices) -> "Posterior":
        """For a network that takes the same features in this order."""
        if (process := self.process) is None:
            return self
        moved = process._replace(rows=process.rows[:, features], reach=process.reach[features])
        return self._replace(process=moved)
