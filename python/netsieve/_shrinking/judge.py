"""The judge: what a candidate loses on new rows, from rows that no network has seen.

For squared error, a candidate s loses ``E(t − s)² + 2·E(y − t)(t − s)`` against a teacher t. The
first term is the loss if the teacher is right. It needs no labels, and few rows measure it well.
The second corrects for the teacher's own errors. It is noisy, but it cannot be much larger than
the first, so it gets a normal prior of that size, and counts as far as the labels can tell it.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.types import Data, Floats, Indices, Runtime
from .._data.targets import Target, Values
from .._relevance.path import ROUNDING
from .._relevance.problem import Stage
from .._validation.row_errors import constant_errors, mean_and_variance, relative_to, row_errors

# The second term's prior mean and deviation, relative to the two networks' disagreement. The mean
# is negative because a smaller network also smooths away some of the teacher's errors.
_PRIOR_MEAN, _PRIOR_DEVIATION = -0.25, 1.0
_Z = 1.6449  # the normal distribution's 95% point


class Verdict(NamedTuple):
    """A candidate against the reference, in the judge's units."""

    performance: float
    observed: float  # the reference's performance less the candidate's, on the judged rows
    loss: float  # the estimate of that on new rows
    low: float  # a 90% interval for it, which also covers ``observed``
    high: float
    resolution: float  # the smallest loss that the labels alone could tell from none

    def vouches_for(self, max_drop: float) -> bool:
        return self.high <= max_drop + ROUNDING


class Judge(ABC):
    """Compares candidates with one reference."""

    measure: str
    full_performance: float

    @abstractmethod
    def verdict(self, stage: Stage) -> Verdict: ...


class ErrorJudge(Judge):
    """Judges by performance, 1 − E / E_total. ``reference`` and ``expected`` hold the outputs of
    the reference and of the teacher for the rows of ``data``."""

    def __init__(
        self,
        data: Data,
        clusters: Indices,
        target: Target,
        loss: str,
        reference: Floats,
        expected: Floats,
        runtime: Runtime,
    ) -> None:
        self._target, self._loss, self._runtime = target, loss, runtime
        self._data = data._replace(targets=self._raw(data.targets))
        self._clusters = np.unique(clusters, return_inverse=True)[1]
        self._reference, self._expected = self._raw(reference), self._raw(expected)
        self._factors = relative_to(constant_errors(self._data, loss), data.weights)
        if not self._factors.any():
            raise ValueError(
                "y is constant (or has one class) on the rows that measure performance, so "
                "performance is undefined; give rows in which it varies"
            )
        self.measure = "absolute-error ratio" if loss == "absolute_error" else "R²"
        self.measure = self.measure if data.link == "identity" else "log-loss ratio"
        self.full_performance = 1 - self._mean(self._errors(self._reference, self._data.targets))[0]

    def verdict(self, stage: Stage) -> Verdict:
        features = self._data.features.take(stage.features, axis=1)
        outputs = self._raw(_core.predict(stage.layers, features, self._data.link, self._runtime))
        losses = self._losses(outputs, self._data.targets)
        expected = self._losses_if_right(outputs, self._expected)
        observed, observed_variance = self._mean(losses)
        first, first_variance = self._mean(expected)
        second, second_variance = self._mean(losses - expected)
        disagreement = self._mean(self._losses_if_right(outputs, self._reference))[0]
        prior, prior_variance = _PRIOR_MEAN * disagreement, (_PRIOR_DEVIATION * disagreement) ** 2
        trust = prior_variance / (prior_variance + second_variance) if prior_variance else 1.0
        loss, quantile = first + prior + trust * (second - prior), t_quantile(self._clusters.max())
        width = quantile * math.sqrt(first_variance + trust * second_variance)
        low, high = min(loss - width, observed), max(loss + width, observed)
        # The labels' variance grows in step with the disagreement, and so with the loss.
        resolution = (
            quantile**2 * observed_variance / disagreement if disagreement > ROUNDING else 0
        )
        return Verdict(self.full_performance - observed, observed, loss, low, high, resolution)

    def _losses_if_right(self, outputs: Floats, truth: Floats) -> Floats:
        """Each row's expected loss, if its label is drawn about ``truth``."""
        if self._data.link != "identity":
            return self._losses(outputs, truth)
        noise = self._data.targets - self._expected
        return (self._losses(outputs, truth + noise) + self._losses(outputs, truth - noise)) / 2

    def _losses(self, outputs: Floats, targets: Floats) -> Floats:
        return self._errors(outputs, targets) - self._errors(self._reference, targets)

    def _errors(self, outputs: Floats, targets: Floats) -> Floats:
        errors = row_errors(outputs, targets, self._data.link, self._loss)
        return np.asarray((errors * self._factors).sum(axis=1))

    def _mean(self, values: Floats) -> tuple[float, float]:
        return mean_and_variance(values, self._data.weights, self._clusters)

    def _raw(self, outputs: Floats) -> Floats:
        """Performance is in y's own units, also when the networks fit its logarithm."""
        if isinstance(self._target, Values) and self._target.transform:
            return self._target.decode(outputs).reshape(outputs.shape) / self._unit(self._target)
        return outputs

    @staticmethod
    def _unit(target: Values) -> Floats:
        """About y's size, so that a tiny y does not look constant."""
        return np.abs(target.decode(np.ones((1, target.width)))).clip(1e-300)


def t_quantile(freedom: int) -> float:
    """The 95% point of Student's t, by the Cornish-Fisher expansion."""
    terms = (_Z, (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96)
    return float(sum(term / max(freedom, 1) ** power for power, term in enumerate(terms)))
