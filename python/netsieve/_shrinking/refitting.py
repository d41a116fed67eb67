"""Partial retraining with a short real retraining between removals.

Least squares replaces a removed input by a linear function of the rest. Training finds what else
the rest can do, and puts the freed units to work.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import ClassVar

import numpy as np

from .. import _core
from .._base.checks import ROUNDING
from .._base.types import Data, Floats, Indices, Layers, Moments, Task, as_layers
from .._estimators.training import initial_layers, train_each
from .._relevance.path import Step
from .._relevance.problem import Method, Problem, Scores, Stage
from .._relevance.stand_ins import Dependence
from .._teachers.distillation import BRIEF, imitation_settings
from .rivals import Subset

# The repaired network is trained on, so its weights must stay moderate.
_RIDGE = 1e-3
# A loss of performance that is worth training to win back.
_NOTICEABLE = 0.002
# Two choices that differ by less than this are level, and so a fixed rule decides.
_LEVEL = 2e-4
_MOST_LEAVING, _MOST_LIKES = 4, 6
_FINALISTS = 2
_REBUILDABLE = 0.7


@dataclass
class _Notes:
    trained_performance: float  # when the network was last trained
    trials: dict[bytes, Stage] = field(default_factory=dict)  # by the features that they keep
    # The latest performance without each input, by its first feature.
    without: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Retraining(Method):
    """Each step goes on from the network before. The problem's rows are a sample of the
    transfer set, so performance here is agreement with the teacher."""

    dependence: Dependence
    transfer: Data
    stride: Callable[[int], int]  # how many leave next, of so many inputs
    name: ClassVar[str] = "partial_retraining_with_fine_tuning"

    def _begin(self, problem: Problem) -> Stage:
        return self._as_trained(problem, problem.original)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        baseline, values = self._lowest_scores(problem, stage, groups)
        finalists = self._finalists(stage, groups, values)
        if finalists:
            subsets = [np.setdiff1d(stage.features, groups[index]) for index in finalists]
            repaired = [self._repaired(problem, stage, kept) for kept in subsets]
            before = problem.performance(stage)
            for index, trial in zip(finalists, self.tuned(problem, repaired), strict=True):
                stage.notes.trials[trial.features.tobytes()] = trial
                values[index] = min(values[index], before - problem.performance(trial))
        self._put_likes_first(problem, stage, groups, values)
        return Scores(baseline, values)

    def _put_likes_first(
        self, problem: Problem, stage: Stage, groups: list[Indices], values: Floats
    ) -> None:
        """Chance would decide which of two interchangeable inputs leaves. So where one is about to,
        the last of its like by ``Inputs.preference`` goes first, if it is as little missed."""
        places = {self._owners[int(group[0])]: at for at, group in enumerate(groups)}
        owners, key = list(places), self.dependence.inputs.preference
        ranking = np.argsort(values.round(9) / self._prices(groups), kind="stable")
        for at in ranking[
            : min(self.stride(len(self._present(stage))) + 1, _MOST_LEAVING)
        ].tolist():
            later = [index for index in owners if key(index) > key(owners[at])]
            likes = self.dependence.alike(owners[at], later)
            # Among many, as in a spectrum, the rule would drag the choice to one end.
            if not 0 < len(likes) <= _MOST_LIKES:
                continue
            likes.sort(key=key, reverse=True)
            goal, everything = self._goal(problem, stage), list(range(len(stage.features)))
            positions = [stage.positions(groups[places[index]]).tolist() for index in likes]
            losses = _core.partial_scores(goal, everything, positions, goal[1], problem.runtime)[1]
            for index, loss in zip(likes, losses, strict=True):
                if loss <= values[at] + _LEVEL:
                    values[places[index]] = min(values[places[index]], values[at] - _LEVEL / 1000)
                    break

    def _lowest_scores(
        self, problem: Problem, stage: Stage, groups: list[Indices]
    ) -> tuple[float, Floats]:
        """The baseline and the scores, of which only those that can matter are up to date.

        Until the network is trained again, the performance without an input can only fall as
        others leave, so an old score, less what has been lost since, is a lower bound.
        """
        goal, known = self._goal(problem, stage), stage.notes.without
        everything, keys = list(range(len(stage.features))), [int(group[0]) for group in groups]
        without = np.array([known.get(key, np.inf) for key in keys])
        stale, prices = np.ones(len(groups), bool), self._prices(groups)
        wanted = self.stride(len(self._present(stage))) + 1
        # The best performance without one input is close to the baseline.
        baseline = max(known.values(), default=0.0)
        while True:
            ranking = np.argsort((baseline - without) / prices, kind="stable")
            lowest = np.union1d(ranking[:wanted], np.flatnonzero(baseline - without <= ROUNDING))
            if not stale[lowest].any():
                known.update(zip(keys, without.tolist(), strict=True))
                return baseline, baseline - without
            chosen = np.union1d(lowest[stale[lowest]], ranking[stale[ranking]][:wanted])
            positions = [stage.positions(groups[index]).tolist() for index in chosen]
            baseline, losses, _ = _core.partial_scores(
                goal, everything, positions, goal[1], problem.runtime
            )
            without[chosen], stale[chosen] = baseline - np.array(losses), False

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        trial = stage.notes.trials.get(kept.tobytes())
        stage.notes.trials.clear()
        if trial is None:
            repaired = self._repaired(problem, stage, kept)
            if problem.performance(repaired) > stage.notes.trained_performance - _NOTICEABLE:
                return Stage(kept, repaired.layers, replace(stage.notes, trials={}))
            [trial] = self.tuned(problem, [repaired])
        return self._as_trained(problem, trial)

    def contest(self, problem: Problem, incumbent: Step, rivals: list[Subset]) -> Step:
        """The best of these subsets. Each is trained twice, from the full network's repaired
        weights and from random ones, since a user may keep our network or train another."""
        if not rivals:
            return incumbent
        subsets = [incumbent.present, *rivals]
        features = [self.dependence.inputs.features_of(subset) for subset in subsets]
        starts = [self._repaired(problem, problem.original, kept) for kept in features]
        runs = [self.tuned(problem, starts)]
        if not problem.model.is_rbf:
            untrained = [_untrained(problem, kept) for kept in features]
            runs.append(self.tuned(problem, untrained, 2 * BRIEF))
        scores = [[problem.performance(stage) for stage in run] for run in runs]
        means = np.mean(scores, axis=0)
        if means[best := int(means.argmax())] <= means[0] + _LEVEL:
            return incumbent
        stage = max((run[best] for run in runs), key=problem.performance)
        return Step(subsets[best], stage, problem.performance(stage))

    def tuned(self, problem: Problem, stages: Sequence[Stage], steps: int = BRIEF) -> list[Stage]:
        """Each stage after training on the transfer set, never worse on the problem's rows. RBF
        networks have no backward pass, and stay as they are."""
        if problem.model.is_rbf:
            return list(stages)
        transfer, watched, seed = self.transfer, problem.test, problem.seed
        settings = imitation_settings(len(transfer.targets), steps)
        tasks = [
            Task(
                s.layers, transfer.columns(s.features), watched.columns(s.features), settings, seed
            )
            for s in stages
        ]
        outcomes = zip(stages, train_each(tasks, problem.runtime), strict=True)
        return [Stage(stage.features, trained.layers) for stage, trained in outcomes]

    def _finalists(self, stage: Stage, groups: list[Indices], values: Floats) -> list[int]:
        """Once every removal hurts, the cheapest ones are tried by training, and so is the
        input that the others rebuild best through a curve."""
        if len(groups) < 2 or values.min() < _NOTICEABLE:
            return []
        candidates, present = (
            [self._owners[int(group[0])] for group in groups],
            self._present(stage),
        )
        ranking = np.argsort(values / self._prices(groups), kind="stable").tolist()
        rebuildable = (
            position
            for position in ranking[_FINALISTS:]
            if self.dependence.curved_share(candidates[position], present) > _REBUILDABLE
        )
        return [*ranking[:_FINALISTS], *islice(rebuildable, _FINALISTS)]

    @cached_property
    def _owners(self) -> dict[int, int]:
        """Each input that has features, by the first of them."""
        features = self.dependence.inputs.features
        return {int(part[0]): index for index, part in enumerate(features) if len(part)}

    def _present(self, stage: Stage) -> list[int]:
        return [self._owners[first] for first in stage.features.tolist() if first in self._owners]

    def _prices(self, groups: list[Indices]) -> Floats | float:
        costs = self.dependence.inputs.costs
        return 1.0 if costs is None else costs[[self._owners[int(group[0])] for group in groups]]

    def _as_trained(self, problem: Problem, stage: Stage) -> Stage:
        return Stage(stage.features, stage.layers, _Notes(problem.performance(stage)))

    def _repaired(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        goal, positions = self._goal(problem, stage), stage.positions(kept).tolist()
        return Stage(kept, as_layers(_core.partial_reduce(goal, positions, problem.runtime)))

    def _goal(self, problem: Problem, stage: Stage) -> tuple[Layers, Data, Moments, float]:
        features, (means, covariance) = stage.features, problem.moments
        moments = Moments(means[features], covariance[features[:, None], features])
        return stage.layers, problem.train.columns(features), moments, _RIDGE


def _untrained(problem: Problem, features: Indices) -> Stage:
    """The full network's shape on these features, with random weights."""
    layers = problem.original.layers
    sizes = [len(features), *(layer.units for layer in layers)]
    drawn = initial_layers(sizes, "identity", np.random.default_rng(problem.seed))
    pairs = zip(drawn, layers, strict=True)
    return Stage(features, tuple(new._replace(activation=old.activation) for new, old in pairs))
