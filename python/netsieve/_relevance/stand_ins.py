"""Which inputs can stand in for another, judged from the inputs alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.pickling import part, public
from .._base.types import Floats
from .inputs import Inputs
from .problem import Problem, Stage

_MOST_STAND_INS = 5
_LEAST_GAIN = 0.02
# Up to this many features, a stand-in's square and cube count too.
_MOST_CURVED_FEATURES = 200
_SAMPLED_ROWS = 2000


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
        wanted = self.inputs.features[missing]
        wanted = wanted[self.correlation[wanted, wanted] > 0]
        if not len(wanted):
            return 0.0
        shifts = len(self.correlation) // self.powers * np.arange(powers)
        terms = (self.inputs.features_of(inputs) + shifts[:, None]).ravel()
        gram = self.correlation[terms[:, None], terms] + 1e-10 * np.eye(len(terms))
        cross = self.correlation[terms[:, None], wanted]
        share = float(np.sum(cross * np.linalg.solve(gram, cross))) / len(wanted)
        freedom = self.rows - len(terms) - 1
        return 1 - (1 - share) * (self.rows - 1) / freedom if freedom > 0 else 0.0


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
    return np.where(variances > 0, variances, np.inf) ** -0.5
