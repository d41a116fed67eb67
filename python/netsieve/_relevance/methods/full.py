"""Full retraining: the definition of relevance."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from ... import _core
from ..._base.checks import check_count
from ..._base.pickling import public_in
from ..._base.types import Indices, Runtime
from ..problem import Method, Problem, Scores, Stage
from .common import advance, as_scores, check_dense
from .fresh import FreshNetworks, Retrained

MOST_NETWORKS = 10_000


@dataclass
class _Notes:
    ensemble: Retrained
    trials: dict[bytes, Retrained] = field(default_factory=dict)  # by the features that they keep


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class FullRetraining(Method):
    """Train new networks of the model's architecture, with and without the input. The score is
    the performance lost. They are trained by Adam with ``MLPRegressor``'s automatic settings,
    and stopped on rows held out from X.

    Parameters
    ----------
    n_networks : int
        The networks for each subset of the inputs, whose performances are averaged.
    """

    n_networks: int = 1
    name: ClassVar[str] = "full_retraining"
    trains: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("n_networks", self.n_networks, 1, MOST_NETWORKS)

    def _begin(self, problem: Problem) -> Stage:
        check_dense(problem, self.name)
        return self._trained(problem, problem.original.features)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        subsets = [np.setdiff1d(stage.features, group) for group in groups]
        ensembles = [stage.notes.ensemble.listed]
        for trial in FreshNetworks(problem, self.n_networks).ensembles(subsets):
            stage.notes.trials[trial.features.tobytes()] = trial
            ensembles.append(trial.listed)
            advance(problem, 1)
        runtime = Runtime(problem.runtime.threads)
        return as_scores(_core.ensemble_losses(ensembles, problem.test, runtime))

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        trial = stage.notes.trials.get(kept.tobytes())
        stage.notes.trials.clear()
        return self._trained(problem, kept) if trial is None else _as_stage(trial)

    def _trained(self, problem: Problem, features: Indices) -> Stage:
        [ensemble] = FreshNetworks(problem, self.n_networks).ensembles([features])
        return _as_stage(ensemble)


def _as_stage(ensemble: Retrained) -> Stage:
    return replace(ensemble.best, notes=_Notes(ensemble))
