"""Partial retraining."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import _core
from .._base.checks import check_number
from .._base.pickling import public_in
from .._base.types import Data, Indices, Layers, Moments, as_layers
from .problem import Method, Problem, Scores, Stage


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class PartialRetraining(Method):
    """Refit each layer by least squares to the original network's activity, and the output layer
    to the targets (a classifier's to the original logits). The score is the performance lost.

    Parameters
    ----------
    ridge : float or "auto"
        Pulls each refitted layer towards its original weights. "auto" chooses for each layer the
        ridge with the most evidence, and never one so small that the weights would not bear
        float32. A number is relative to the mean variance of a layer's inputs, and applies to the
        layers after the first. 0 is plain least squares, whose weights can be huge, and cancel
        only on the fitted rows.
    """

    ridge: float | str = "auto"
    name: ClassVar[str] = "partial_retraining"

    def __post_init__(self) -> None:
        if self.ridge != "auto":
            check_number("ridge", self.ridge)

    def _begin(self, problem: Problem) -> Stage:
        return self._reduce(problem, problem.original, problem.original.features)

    def _begin_scoring(self, problem: Problem) -> Stage:
        return problem.original

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        kept, positions = stage.features.tolist(), [stage.positions(g).tolist() for g in groups]
        baseline, values, stderr = _core.partial_scores(
            self._refit(problem), kept, positions, problem.test, problem.runtime
        )
        return Scores(baseline, np.array(values), np.array(stderr))

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        layers = _core.partial_reduce(self._refit(problem), kept.tolist(), problem.runtime)
        return Stage(kept, as_layers(layers))

    def _refit(self, problem: Problem) -> tuple[Layers, Data, Moments, float | None]:
        """Always of the original network, so that errors do not pile up from step to step."""
        ridge = None if isinstance(self.ridge, str) else self.ridge
        return problem.model.layers, problem.train, problem.moments, ridge
