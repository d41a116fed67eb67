"""The methods that read the network's derivatives or weights, and measure no performance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ... import _core
from ..._base.types import Indices
from ..problem import Problem, Scores, Stage
from .common import advance, check_dense, group_sums, positions
from .modification import ContinuesByAverage
from .standard import StandardUnits


class DenseMethod(ContinuesByAverage):
    def _begin(self, problem: Problem) -> Stage:
        check_dense(problem, self.name)
        return problem.original


@dataclass(frozen=True)
class AbsoluteDerivative(DenseMethod):
    """The mean of |∂prediction / ∂input| over rows and outputs, in standard deviations of both.
    A classifier's predictions are its probabilities."""

    name: ClassVar[str] = "absolute_derivative"
    unit: ClassVar[str] = "absolute derivative"

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        units = StandardUnits.of(problem)
        sums = _core.absolute_derivatives(
            units.layers(problem, stage),
            units.data(problem.test, stage.features),
            positions(stage, groups),
            problem.runtime,
        )
        advance(problem, len(groups))
        return Scores(problem.performance(stage), *np.array(sums) / units.varying_outputs)


@dataclass(frozen=True)
class WeightAnalysis(DenseMethod):
    """Garson's share of the absolute weights that lead from the standardised input to the
    outputs."""

    name: ClassVar[str] = "weight_analysis"
    unit: ClassVar[str] = "share of weight"

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        units = StandardUnits.of(problem)
        shares = group_sums(stage, groups, _core.weight_shares(units.layers(problem, stage)))
        advance(problem, len(groups))
        return Scores(problem.performance(stage), shares / units.varying_outputs)
