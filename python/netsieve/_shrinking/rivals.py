"""Subsets that backward elimination cannot reach.

An input that several others rebuild together leaves early, though at a small size it may be
worth more than any of them. Forward selection and exchanges, on a quick estimate, find such
subsets; training then decides.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .. import _core
from .._base.checks import ROUNDING
from .._base.types import Data, Moments
from .._data.inputs import Inputs
from .._relevance.problem import Problem

Subset = tuple[int, ...]

# Exchanges take size × candidates estimates a round, and large subsets gain little from them.
LARGEST_SIZE = 16
_MOST_CANDIDATES = 64
_MOST_ROUNDS = 3
_SAMPLED_ROWS = 1920
# Estimates assume this much noise in each input's variance, since training from random weights
# does not find what lies in the slight differences between near duplicates.
_INPUT_NOISE = 3e-3
# An exchange must explain this much more of the variance that is left.
_LEAST_GAIN = 0.005


@dataclass
class Rivals:
    problem: Problem
    inputs: Inputs
    order: list[int]  # the inputs as elimination ranked them, the most needed last
    _estimates: dict[Subset, float] = field(default_factory=dict)

    def of(self, incumbent: Subset) -> list[Subset]:
        """Other promising subsets of the same size that cost no more."""
        pool = sorted({*incumbent, *self.order[-_MOST_CANDIDATES:]} - self.inputs.mandatory)
        pool = [index for index in pool if len(self.inputs.features[index])]
        limit = self.inputs.cost_of(incumbent) * (1 + ROUNDING)
        grown = self._grown(len(incumbent), pool, limit)
        found = {self._exchanged(start, pool, limit) for start in (incumbent, grown) if start}
        return sorted(found - {incumbent})

    def _grown(self, size: int, pool: list[int], limit: float) -> Subset:
        """Forward selection; empty if the inputs or the money run out."""
        subset = tuple(sorted(self.inputs.mandatory))
        while len(subset) < size:
            subset = self._best([(*subset, new) for new in pool if new not in subset], limit)
            if not subset:
                break
        return subset

    def _exchanged(self, subset: Subset, pool: list[int], limit: float) -> Subset:
        for _ in range(_MOST_ROUNDS):
            before = subset
            for old in sorted(set(before) - self.inputs.mandatory):
                rest = [index for index in subset if index != old]
                best = self._best([(*rest, new) for new in pool if new not in rest], limit)
                if best and self._left(best) < (1 - _LEAST_GAIN) * self._left(subset):
                    subset = best
            if subset == before:
                break
        return subset

    def _best(self, trials: list[Subset], limit: float) -> Subset:
        affordable = [tuple(sorted(t)) for t in trials if self.inputs.cost_of(t) <= limit]
        self._estimate(affordable)
        return min(affordable, key=self._left, default=())

    def _left(self, subset: Subset) -> float:
        """The estimate of the targets' variance that the subset leaves unexplained."""
        self._estimate([subset])
        return self._variance - self._estimates[subset]

    def _estimate(self, subsets: list[Subset]) -> None:
        if new := [subset for subset in subsets if subset not in self._estimates]:
            problem, features = self.problem, [self.inputs.features_of(s).tolist() for s in new]
            explained = _core.screen_subsets(
                problem.model.layers, self._sample, self._moments, features, problem.runtime
            )
            self._estimates.update(zip(new, explained, strict=True))

    @cached_property
    def _sample(self) -> Data:
        return self.problem.train.sample(_SAMPLED_ROWS)

    @cached_property
    def _moments(self) -> Moments:
        means, covariance = self.problem.moments
        return Moments(means, covariance + _INPUT_NOISE * np.diag(covariance.diagonal()))

    @cached_property
    def _variance(self) -> float:
        targets, weights = self._sample.targets, self._sample.weights
        deviations = targets - np.average(targets, axis=0, weights=weights)
        return float(np.average(deviations**2, axis=0, weights=weights).sum())
