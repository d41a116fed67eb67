"""Which inputs can stand in for another, judged from the inputs alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.checks import ROUNDING
from .._base.pickling import part, public
from .._base.types import Data, Floats, Indices, Runtime
from .._data.columns import standardization
from .._data.inputs import Inputs
from .problem import Problem

_MOST_STAND_INS = 5
_LEAST_GAIN = 0.02
_ALIKE = 0.9  # the R² from which one input can take another's place
# Up to this many features, a stand-in's square and cube count too.
_MOST_CURVED_FEATURES = 200
_SAMPLED_ROWS = 2000
# With more rows than this for each feature, their covariances need no ridge.
_ROWS_PER_FEATURE = 4
_RIDGES = [10.0**power for power in range(-8, 3)]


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
        # The powers are of standardised values, and a rare one may be constant in the sample.
        least = ROUNDING if powers > 1 else 0.0
        scales = np.where(covariance.diagonal() > least, covariance.diagonal(), np.inf) ** -0.5
        return cls(inputs, covariance * scales * scales[:, None], powers, rows)

    def stand_in(self, missing: int, present: Iterable[int]) -> StandIn:
        """Forward selection among ``present``, by adjusted R²."""
        others = [index for index in present if index != missing]
        groups = [self._terms([other], self.powers) for other in others]
        chosen, r2 = self._selected(missing, groups, _MOST_STAND_INS, _LEAST_GAIN)
        return StandIn(tuple(self.inputs.names[others[index]] for index in chosen), min(r2, 1.0))

    def alike(self, index: int, others: Iterable[int]) -> list[int]:
        """Those of ``others`` whose features nearly repeat this input's, and it theirs."""
        features, own = self.inputs.features, self._terms([index], 1)
        if not own:
            return []
        squares = self.correlation[:, own] ** 2
        strongest = squares.max(axis=1)
        return [
            at
            for at in others
            if len(features[at])
            and strongest[features[at]].min() >= _ALIKE
            and squares[features[at]].max(axis=0).min() >= _ALIKE
        ]

    def curved_share(self, missing: int, present: Iterable[int]) -> float:
        """Of what straight lines in the other inputs leave unexplained, the share that their
        squares and cubes explain."""
        others = [index for index in present if index != missing]
        straight, curved = (
            self._selected(missing, [self._terms(others, powers)], 1, -np.inf)[1]
            for powers in (1, self.powers)
        )
        return (curved - straight) / max(1 - straight, 1e-6)

    def _terms(self, inputs: list[int], powers: int) -> list[int]:
        """The matrix's columns for these inputs."""
        features = self.inputs.features_of(inputs)
        if self.candidates is not None:
            return [*np.flatnonzero(np.isin(self.candidates, features)).tolist()]
        shifts = len(self.correlation) // self.powers * np.arange(powers)
        return [*(features + shifts[:, None]).ravel().tolist()]

    def _selected(
        self, missing: int, groups: list[list[int]], most: int, least_gain: float
    ) -> tuple[list[int], float]:
        wanted, terms = self.inputs.features[missing], self.candidates
        if terms is None:
            wanted = wanted[self.correlation[wanted, wanted] > 0]
            terms = np.arange(len(self.correlation))
        known = self.correlation, terms.tolist(), self.rows
        return _core.stand_ins(known, wanted.tolist(), groups, (most, least_gain), Runtime(1))


def shrinkage_for(data: Data) -> float:
    """The ridge on the correlations under which the other features best rebuild each one on new
    rows. With about as many features as rows, they rebuild it exactly on the fitted rows, and
    every relevance measured there is zero. ``data`` is in a random order."""
    rows, width = data.features.shape
    if rows >= _ROWS_PER_FEATURE * width or rows < 5:
        return 0.0
    held, fitted = np.split(np.arange(rows), [rows // 5])
    runtime = Runtime(1)
    return _RIDGES[_core.rebuilding_ridge(data.rows(fitted), data.features[held], _RIDGES, runtime)]
