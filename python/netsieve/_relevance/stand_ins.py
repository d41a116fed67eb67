"""Which inputs can stand in for another, judged from the inputs alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._types import Data, Floats, Indices
from .inputs import Inputs
from .problem import Problem

_MOST_STAND_INS = 5
_LEAST_GAIN = 0.02
# Up to this many features, a stand-in's square and cube count too.
_MOST_CURVED_FEATURES = 200
_SAMPLED_ROWS = 2000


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
        rows = np.arange(len(data.features)) if data.weights is None else data.weights.nonzero()[0]
        if powers > 1:
            if len(rows) > _SAMPLED_ROWS:
                rows = np.random.default_rng(0).choice(rows, _SAMPLED_ROWS, replace=False)
            sample = data.rows(rows)
            z = (sample.features - means) * _inverse_deviations(covariance)
            tame = z.clip(-5, 5)  # or one outlier would decide the powers' fit
            expanded = Data(np.hstack([z, tame * tame, tame * tame * tame]), *sample[1:])
            covariance = _core.input_moments(expanded, problem.runtime)[1]
        scales = _inverse_deviations(covariance)
        return cls(inputs, covariance * scales * scales[:, None], powers, len(rows))

    def stand_in(self, missing: int, present: Iterable[int]) -> StandIn:
        """Forward selection among ``present``, by adjusted R²."""
        wanted = self.inputs.features[missing]
        wanted = wanted[self.correlation[wanted, wanted] > 0]
        others = [i for i in present if i != missing and len(self.inputs.features[i])]
        chosen: list[int] = []
        r2 = 0.0
        while len(wanted) and others and len(chosen) < _MOST_STAND_INS:
            trials = [self._explained(wanted, [*chosen, other]) for other in others]
            if max(trials) < r2 + _LEAST_GAIN:
                break
            r2 = max(trials)
            chosen.append(others.pop(trials.index(r2)))
        return StandIn(tuple(self.inputs.names[index] for index in chosen), min(r2, 1.0))

    def _explained(self, wanted: Indices, inputs: list[int]) -> float:
        shifts = len(self.correlation) // self.powers * np.arange(self.powers)
        terms = (self.inputs.features_of(inputs) + shifts[:, None]).ravel()
        gram = self.correlation[terms[:, None], terms] + 1e-10 * np.eye(len(terms))
        cross = self.correlation[terms[:, None], wanted]
        share = float(np.sum(cross * np.linalg.solve(gram, cross))) / len(wanted)
        freedom = self.rows - len(terms) - 1
        return 1 - (1 - share) * (self.rows - 1) / freedom if freedom > 0 else 0.0


def _inverse_deviations(covariance: Floats) -> Floats:
    variances = covariance.diagonal()
    return np.where(variances > 0, variances, np.inf) ** -0.5
