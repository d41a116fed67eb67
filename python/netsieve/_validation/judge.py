"""The judge: what a candidate loses on new rows, from rows that no network has seen.

For squared error, a candidate s loses ``E(t − s)² + 2·E(y − t)(t − s)`` against a teacher t. The
first term is the loss if the teacher is right. It needs no labels, and few rows measure it well.
The second corrects for the teacher's own errors. It is noisy, so it gets a normal prior, and counts
as far as the labels can tell it. The prior has two parts. A teacher's bias makes the term about as
large as the first. And a teacher fitted on n rows is off in any one direction, that of t − s among
them, by as much as a mean over n rows would be.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base.checks import ROUNDING
from .._base.types import Data, Floats
from .._data.table import Table
from .._data.targets import Target, Values
from .row_errors import constant_errors, mean_and_variance, relative_to, row_errors
from .splits import clusters_of

# The second term's prior mean and deviation, relative to the two networks' disagreement. The mean
# is negative because a smaller network also smooths away some of the teacher's errors.
_PRIOR_MEAN, _PRIOR_DEVIATION = -0.25, 1.0
_EVEN_ROWS = 20  # the judged rows that the even noise's variance counts for
_Z = 1.6449  # the normal distribution's 95% point

# A model's outputs for any rows. Only a user's scorer that makes rows of its own needs that.
Answering: TypeAlias = Callable[[Table], Floats]


class Verdict(NamedTuple):
    """A candidate against the reference, in the judge's units."""

    performance: float
    observed: float  # the reference's performance less the candidate's, on the judged rows
    loss: float  # the estimate of that on new rows
    low: float  # a 90% interval for it, which also covers ``observed``
    high: float
    resolution: float  # the smallest loss that the labels alone could tell from none
    # Where a scorer cannot tell the two apart, ``high`` by the networks' own error.
    high_by_error: float | None = None

    def vouches_for(self, max_drop: float) -> bool:
        return max(self.high, self.high_by_error or -math.inf) <= max_drop + ROUNDING


class Design(NamedTuple):
    """How the judged rows stand to the model that is handed back."""

    fitted: float = math.inf  # the rows that its teacher was fitted on
    turns: int = 1  # the fits of a small table; it is one of them
    is_pooled: bool = False  # whether the rows are those of all turns


class Judge(ABC):
    """Compares candidates with one reference, by their outputs for the judged rows."""

    measure: str
    full_performance: float

    @abstractmethod
    def verdict(self, outputs: Floats, answering: Answering | None = None) -> Verdict: ...

    @abstractmethod
    def interval(
        self, outputs: Floats, answering: Answering | None = None, inflation: float = 1.0
    ) -> tuple[float, float]:
        """A 90% interval for a model's performance on new rows, with its variance inflated."""


class ErrorJudge(Judge):
    """Judges by performance, 1 − E / E_total. ``reference`` and ``expected`` hold the outputs of
    the reference and of the teacher for the rows of ``data``."""

    def __init__(
        self,
        data: Data,
        target: Target,
        loss: str,
        reference: Floats,
        expected: Floats,
        design: Design | None = None,
    ) -> None:
        self._design = design or Design()
        self._target, self._loss, self._clusters = target, loss, clusters_of(data)
        self._data = data._replace(targets=self._raw(data.targets))
        self._reference, self._expected = self._raw(reference), self._raw(expected)
        totals = constant_errors(self._data, loss)
        self._factors = relative_to(totals, data.weights)
        if not self._factors.any():
            raise ValueError(
                "y is constant (or has one class) on the rows that measure performance, so "
                "performance is undefined; give rows in which it varies"
            )
        self._totals = (totals * self._factors).sum(axis=1)
        # Fits to few rows differ much, and the turns are the only sample of them.
        self._quantile = t_quantile(self._design.turns - 1 or self._clusters.max())
        self.measure = "absolute-error ratio" if loss == "absolute_error" else "R²"
        self.measure = self.measure if data.link == "identity" else "log-loss ratio"
        self.full_performance = self.performance(reference)

    def performance(self, outputs: Floats) -> float:
        return 1 - self._mean(self._errors(self._raw(outputs), self._data.targets))[0]

    def verdict(self, outputs: Floats, answering: Answering | None = None) -> Verdict:
        outputs = self._raw(outputs)
        fitted, turns, is_pooled = self._design
        quantile = self._quantile
        losses = self._losses(outputs, self._data.targets)
        expected = self._losses_if_right(outputs, self._expected)
        observed, observed_variance = self._mean(losses)
        first, first_variance = self._mean(expected)
        second, second_variance = self._mean(losses - expected)
        disagreement = self._mean(self._losses_if_right(outputs, self._reference))[0]
        prior, prior_variance = _PRIOR_MEAN * disagreement, (_PRIOR_DEVIATION * disagreement) ** 2
        # A search prefers candidates whose few rows happen to vary little, so a row's variance is
        # drawn up towards what an even noise would give.
        even = 4 * (1 - self.full_performance) * disagreement / outputs.shape[1]
        prior_variance += max(second_variance * len(losses), even) / fitted
        by_row = self._mean((losses - expected - second) ** 2)[0]
        if 0 < by_row < even:
            seen = (self._clusters.max() + 1) / (turns if is_pooled else 1)
            second_variance *= 1 + (even / by_row - 1) * _EVEN_ROWS / (_EVEN_ROWS + seen)
        if is_pooled:  # only one turn's rows tell about this very fit
            first_variance, second_variance = turns * first_variance, turns * second_variance
        trust = prior_variance / (prior_variance + second_variance) if prior_variance else 1.0
        loss = first + prior + trust * (second - prior)
        width = quantile * math.sqrt(first_variance + trust * second_variance)
        low, high = min(loss - width, observed), max(loss + width, observed)
        # The labels' variance grows in step with the disagreement, and so with the loss.
        resolution = (
            quantile**2 * observed_variance / disagreement if disagreement > ROUNDING else 0
        )
        return Verdict(self.full_performance - observed, observed, loss, low, high, resolution)

    def interval(
        self, outputs: Floats, answering: Answering | None = None, inflation: float = 1.0
    ) -> tuple[float, float]:
        """By the delta method for the logarithm of E / E_total, whose errors are less skewed."""
        errors = self._errors(self._raw(outputs), self._data.targets)
        ratio = self._mean(errors)[0]
        variance = self._mean(errors / (ratio or 1.0) - self._totals)[1]
        factor = math.exp(min(self._quantile * math.sqrt(inflation * variance), 100))
        return 1 - ratio * factor, 1 - ratio / factor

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
