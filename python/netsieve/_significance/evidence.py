"""From the products of two residuals to a p-value and an interval.

A direction u is a function of the inputs, of unit length, that the other inputs cannot explain.
With r the residual of y, a = Σ u·r has the mean zero if the input adds nothing. Otherwise a² is
the squared error that u takes away, so bounds on a are bounds on the input's relevance.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri, stdtr, stdtrit

from .._base.types import Floats
from .basis import Basis

_MOST_OUTPUTS = 8


class Evidence(NamedTuple):
    """The score and its bounds are sums of squared errors. ``low`` is above zero exactly when
    the p-value is below the level."""

    p_value: float = 1.0
    score: float = 0.0
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True)
class Residuals:
    """What the other inputs leave of y."""

    basis: Basis
    values: Floats  # (outputs, rows)
    variances: Floats  # (rows,): what the model expects of each row's sum of squares
    memory: float = 1.0  # how far the clusters' dependence raises every variance

    def along_any(self, directions: Floats, level: float, share: float) -> Evidence:
        """A score test of orthonormal directions that owe nothing to y, on ``share`` of the
        level. ‖a‖² is matched to an F distribution by its mean and variance (Satterthwaite)."""
        values = self.values
        if len(values) > _MOST_OUTPUTS:
            values = np.linalg.eigh(values @ values.T)[1][:, -_MOST_OUTPUTS:].T @ values
        products = (directions[:, None] * values).reshape(-1, values.shape[1])
        size = float(np.linalg.norm(products.sum(axis=1)))
        covariance = self._covariance(products, directions)
        if not covariance.any():
            return Evidence()
        kept = np.vdot(values, values) / np.vdot(self.values, self.values)
        mean = max(covariance.trace(), kept * self._expected(directions))
        freedom = covariance.trace() ** 2 / np.vdot(covariance, covariance), self._freedom
        below = math.sqrt(mean * fdtri(*freedom, 1 - level * share))
        above = math.sqrt(mean / freedom[0]) * stdtrit(freedom[1], 1 - level * share / 2)
        p_value = fdtrc(*freedom, size**2 / mean) / share
        return Evidence(p_value, size**2 - mean, max(size - below, 0) ** 2, (size + above) ** 2)

    def along(
        self, direction: Floats, gain: float, inflation: float, level: float, share: float
    ) -> Evidence:
        """A one-sided test of one direction of shape (outputs, rows), learned on other folds.

        The direction misses what the models did not learn. ``gain`` is an estimate that includes
        more of that, but cannot be tested: it raises only the score and the upper bound.
        """
        products = (direction * self.values).sum(axis=0, keepdims=True)
        size, expected = products.sum(), self._expected(direction) / len(direction)
        variance = max(self._covariance(products, direction).item(), expected)
        if not variance:
            return Evidence()
        deviation = math.sqrt(inflation * variance)
        margin = deviation * stdtrit(self._freedom, 1 - level * share)
        score = max(max(size, 0) ** 2 - variance, gain, 0)
        high = max(size + margin, math.sqrt(score) + margin * (score > 0), 0) ** 2
        p_value = stdtr(self._freedom, -size / deviation) / share
        return Evidence(p_value, score, max(size - margin, 0) ** 2, high)

    @property
    def _freedom(self) -> int:
        size, rows = len(self.basis.vectors), round(self.basis.terms.effective_rows)
        return max(1, min(len(self.basis.terms.starts), rows - size) - 1)

    def _expected(self, directions: Floats) -> float:
        """The variance that the model implies. The observed one is too small whenever the rare
        large errors, or the rare class, happen to miss the rows where a direction is large."""
        return self.memory * float(np.square(directions).sum(axis=0) @ self.variances)

    def _covariance(self, products: Floats, directions: Floats) -> Floats:
        """The sandwich estimate over clusters, each made up for its leverage as in CR2."""
        terms, probe = self.basis.terms, directions.sum(axis=0)
        inside = np.square(terms.cluster_sums(self.basis.vectors * probe)).sum(axis=0)
        leverage = inside / np.maximum(terms.cluster_sums(probe * probe), 1e-300)
        sums = terms.cluster_sums(products)
        sums = (sums - sums.mean(axis=1, keepdims=True)) / np.sqrt(1 - leverage.clip(0, 0.9))
        covariance: Floats = sums @ sums.T * (len(leverage) / (len(leverage) - 1))
        return self.memory * covariance


def combined(parts: list[Evidence], scale: float) -> Evidence:
    """Bonferroni's rule, for parts that shared the level. Each direction finds only some of the
    input's relevance, so the largest figures count."""
    p_values, *errors = zip(Evidence(), *parts, strict=True)
    return Evidence(float(min(p_values)), *(float(min(scale * max(e), 1.0)) for e in errors))
