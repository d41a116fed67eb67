"""Which inputs can stand in for another, judged from the inputs alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.pickling import part, public
from .._base.types import Data, Floats, Indices
from .._data.columns import standardization
from .._data.inputs import Inputs
from .problem import Problem, Stage

_MOST_STAND_INS = 5
_LEAST_GAIN = 0.02
# Up to this many features, a stand-in's square and cube count too.
_MOST_CURVED_FEATURES = 200
_SAMPLED_ROWS = 2000
# With more rows than this for each feature, their covariances need no ridge.
_ROWS_PER_FEATURE = 4


@public
@dataclass(frozen=True)
class StandIn:
    """The inputs from which another can be rebuilt.

    Attributes
    ----------
    inputs : tuple of str
        Up to five, the most useful first. Empty if none helps.
    r2 : float
        The share of the other input's variance that they explain together, each through a cubic
        polynomial (a straight line, past 200 encoded columns). 1 means a duplicate.
    """

    inputs: tuple[str, ...]
    r2: float


@part
@dataclass(frozen=True, eq=False)
class Dependence:
    """The correlations between the features and their powers."""

    inputs: Inputs
    correlation: Floats  # (powers · features) squared; the first power comes first
    powers: int
    rows: int
    # In a wide table only these features can stand in, and the matrix has only their columns.
    candidates: Indices | None = None

    @classmethod
    def among(cls, data: Data, inputs: Inputs, candidates: Indices) -> "Dependence":
        means, scales = standardization(data.features, data.weights)
        shares = np.ones(len(data.features)) if data.weights is None else data.weights
        values = (data.features - means) / scales * np.sqrt(shares / shares.sum())[:, None]
        return cls(inputs, values.T @ values[:, candidates], 1, len(values), candidates)

    @classmethod
    def of(cls, problem: Problem, inputs: Inputs) -> "Dependence":
        data, (means, covariance) = problem.train, problem.moments
        powers = 3 if len(means) <= _MOST_CURVED_FEATURES else 1
        rows = len(data.features) if data.weights is None else int(np.count_nonzero(data.weights))
        if powers > 1:
            sample, rows = data.sample(_SAMPLED_ROWS), min(rows, _SAMPLED_ROWS)
            covariance = _core.cubic_covariance(sample, problem.moments, problem.runtime)
        scales = _inverse_deviations(covariance)
        return cls(inputs, covariance * scales * scales[:, None], powers, rows)

    def stand_in(self, missing: int, present: Iterable[int]) -> StandIn:
        """Forward selection among ``present``, by adjusted R²."""
        others = [index for index in present if index != missing]
        chosen: list[int] = []
        r2 = 0.0
        while others and len(chosen) < _MOST_STAND_INS:
            trials = [self._explained(missing, [*chosen, other], self.powers) for other in others]
            if max(trials) < r2 + _LEAST_GAIN:
                break
            r2 = max(trials)
            chosen.append(others.pop(trials.index(r2)))
        return StandIn(tuple(self.inputs.names[index] for index in chosen), min(r2, 1.0))

    def curved_share(self, missing: int, present: Iterable[int]) -> float:
        """Of what straight lines in the other inputs leave unexplained, the share that their
        squares and cubes explain."""
        others = [index for index in present if index != missing]
        straight, curved = (self._explained(missing, others, powers) for powers in (1, self.powers))
        return (curved - straight) / max(1 - straight, 1e-6)

    def _explained(self, missing: int, inputs: list[int], powers: int) -> float:
        wanted, terms = self.inputs.features[missing], self.inputs.features_of(inputs)
        if self.candidates is None:
            wanted = wanted[self.correlation[wanted, wanted] > 0]
            shifts = len(self.correlation) // self.powers * np.arange(powers)
            terms = columns = (terms + shifts[:, None]).ravel()
        else:
            terms, columns, _ = np.intersect1d(self.candidates, terms, True, return_indices=True)
        if not len(wanted):
            return 0.0
        gram = self.correlation[terms[:, None], columns] + 1e-10 * np.eye(len(terms))
        cross = self.correlation[wanted, columns[:, None]]
        share = float(np.sum(cross * np.linalg.solve(gram, cross))) / len(wanted)
        freedom = self.rows - len(terms) - 1
        return 1 - (1 - share) * (self.rows - 1) / freedom if freedom > 0 else 0.0


def shrinkage_for(data: Data) -> float:
    """The ridge on the correlations under which the other features best rebuild each one on new
    rows. With about as many features as rows, they rebuild it exactly on the fitted rows, and
    every relevance measured there is zero. ``data`` is in a random order."""
    rows, width = data.features.shape
    if rows >= _ROWS_PER_FEATURE * width or rows < 5:
        return 0.0
    means, scales = standardization(data.features, None)
    held, fitted = np.split((data.features - means) / scales, [rows // 5])
    spectrum, directions = np.linalg.eigh(fitted.T @ fitted / len(fitted))
    projected, varies = held @ directions, held.any(axis=0)

    def error(ridge: float) -> float:
        # With P the ridged matrix's inverse, feature i leaves the residual x·P[:, i] / P[i, i].
        inverse = 1 / (spectrum.clip(0) + ridge)
        residuals = (projected * inverse) @ directions.T / (directions**2 @ inverse)
        return float(np.log((residuals[:, varies] ** 2).mean(axis=0) + 1e-12).sum())

    return min((10.0**power for power in range(-8, 3)), key=error)


def separable(problem: Problem, inputs: Inputs, stage: Stage, leaving: list[int]) -> list[int]:
    """Those of ``leaving`` whose scores still hold once the ones before them are gone.

    A score stands on what the other inputs cannot explain, whose covariance is the inverse of
    the input's block of the precision matrix. If that grows much, its stand-in has just left.
    """
    covariance = problem.moments.covariance[stage.features[:, None], stage.features]
    scales = _inverse_deviations(covariance)
    correlation = covariance * scales * scales[:, None]
    np.fill_diagonal(correlation, 1 + 1e-8)
    features = np.concatenate([inputs.features[index] for index in leaving])
    before = _core.inverse_block(correlation, stage.positions(features).tolist(), problem.runtime)
    after, chosen, start = before.copy(), [], 0
    for index in leaving:
        own = slice(start, start := start + len(inputs.features[index]))
        was, now = (np.linalg.inv(precision[own, own]) for precision in (before, after))
        if now.trace() <= 4 * was.trace() + 1e-3:
            chosen.append(index)
            after[start:, start:] -= after[start:, own] @ now @ after[own, start:]
    return chosen


def _inverse_deviations(covariance: Floats) -> Floats:
    variances = covariance.diagonal()
    return np.asarray(np.where(variances > 0, variances, np.inf) ** -0.5)
