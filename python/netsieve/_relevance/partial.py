"""Partial retraining."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import _core
from .._checks import check_number
from .._types import Data, Indices, Layers, Moments, as_layers
from .problem import Method, Problem, Scores, Stage


@dataclass(frozen=True, kw_only=True)
class PartialRetraining(Method):
    """Refit each layer by least squares to the original network's activity, and the output layer
    to the targets (a classifier's to the original logits). The score is the performance lost.

    Parameters
    ----------
    ridge : float
        Pulls each layer after the first towards its original weights. It is relative to the
        mean variance of the layer's inputs; 0 is plain least squares.
    """

    ridge: float = 0.0
    name: ClassVar[str] = "partial_retraining"

    def __post_init__(self) -> None:
        check_number("ridge", self.ridge)

    def _begin(self, problem: Problem) -> Stage:
        return self._reduce(problem, problem.original, problem.original.features)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        positions = [stage.positions(group).tolist() for group in groups]
        baseline, values, stderr = _core.partial_scores(
            self._goal(problem), stage.features.tolist(), positions, problem.test, problem.runtime
        )
        return Scores(baseline, np.array(values), np.array(stderr))

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        layers = _core.partial_reduce(self._goal(problem), kept.tolist(), problem.runtime)
        return Stage(kept, as_layers(layers))

    def _goal(self, problem: Problem) -> tuple[Layers, Data, Moments, float]:
        """Always the original network, so that errors do not pile up from step to step."""
        return problem.network._layers, problem.train, problem.moments, self.ridge
