"""Backward elimination: remove the least relevant input, adjust the network, and ask again."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import ROUNDING, check_choice, check_count, check_flag, check_number
from .._base.runtime import progress
from .._base.types import RandomState
from .._base.warning import warns_once
from .._data.inputs import Inputs
from .._network import network_of
from .any_model import problem_for
from .methods import as_method
from .path import EliminationPath, Step
from .problem import Method, Problem, Stage
from .ranking import score_inputs
from .stand_ins import Dependence

# An input returns only for a gain above this, or rounding could make the search cycle.
_LEAST_GAIN = 1e-7
_FEW_INPUTS = 30


@warns_once
def backward_elimination(
    model: Any,
    X: Any,
    y: Any,
    *,
    method: str | Method = "partial_retraining",
    validation_data: Any = None,
    groups: Any = None,
    keep: Any = None,
    costs: Any = None,
    budget: float | None = None,
    step: float | str = 1,
    floating: bool = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> EliminationPath:
    """Remove inputs one by one, the least relevant first, with a usable network at each size.

    Parameters
    ----------
    model, X, y, method, validation_data, groups
        As in ``input_relevance``.
    keep : names or indices of columns, or names of groups, optional
        Inputs that are never removed.
    costs : mapping from such a name or index to a positive number, or one number per column
        Inputs are then ranked by relevance, clipped at zero, over cost, and the dearer one
        leaves on a tie. A group has its own entry, or else its columns' sum; whatever has no
        entry costs 1.
    budget : float, optional
        Money left over by the best subset within this cost buys removed inputs back, and the
        sizes so reached hold those subsets. ``path.best_within(budget)`` gives the best.
    step : int, float or "auto"
        How many inputs leave at a time, or the share of those that remain; "auto" is a tenth
        down to 30 inputs, then one. Inputs that stand in for each other are scored again
        before a second of them leaves.
    floating : bool
        After each removal, let removed inputs return while that beats the best subset seen at
        their size and costs no more. Needs ``step=1``.
    sample_weight, random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    problem, method, is_surrogate = problem_for(
        model,
        X,
        y,
        as_method(method),
        groups=groups,
        keep=keep,
        validation_data=validation_data,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    inputs = Inputs.of(problem.model.encoding, groups, keep, costs)
    Elimination.check_options(inputs, step, floating, budget)
    elimination = Elimination(problem, method, inputs, step, floating, budget)
    path = elimination.run(Dependence.of(problem, inputs), verbose=verbose)
    return replace(path, _is_surrogate=is_surrogate)


def stride(step: float | str, floating: bool, size: int) -> int:
    """How many of ``size`` inputs leave next."""
    if isinstance(step, str):
        return 1 if floating else max(1, min(size // 10, size - _FEW_INPUTS))
    return int(step) if step >= 1 else max(1, math.floor(step * size))


@dataclass
class Elimination:
    problem: Problem
    method: Method
    inputs: Inputs
    step: float | str = 1
    floating: bool = False
    budget: float | None = None
    best: dict[int, Step] = field(default_factory=dict)  # by size
    removed: list[int] = field(default_factory=list)

    @staticmethod
    def check_options(inputs: Inputs, step: Any, floating: Any, budget: Any) -> None:
        if isinstance(step, str):
            check_choice("step", step, ["auto"])
        elif isinstance(step, Integral):
            check_count("step", step)
        else:
            check_number("step", step, 0, 1, strict=True)
        if check_flag("floating", floating) and step not in (1, "auto"):
            raise ValueError(f"floating=True needs step=1, got step={step!r}")
        if budget is not None:
            subsets = [inputs.mandatory] if inputs.mandatory else [{i} for i in range(len(inputs))]
            if min(map(inputs.cost_of, subsets)) > check_number("budget", budget) * (1 + ROUNDING):
                what = "the inputs in keep" if inputs.mandatory else "any one input"
                raise ValueError(f"budget is {budget:g}, which does not pay for {what}")

    def run(self, dependence: Dependence, least: int = 1, verbose: int = 0) -> EliminationPath:
        """Go down to ``least`` inputs, or to the mandatory ones."""
        everything = tuple(range(len(self.inputs)))
        least = max(least, len(self.inputs.mandatory))
        stage = self.method._begin(self.problem)
        current = self.record(Step(everything, stage, self.problem.performance(stage)))
        total = len(everything) - least
        with progress(self.problem.runtime, verbose, "removing", total, "input") as bar:
            while (size := len(current.present)) > least:
                current = self.remove(
                    current, min(stride(self.step, self.floating, size), size - least)
                )
                while self.floating and (better := self.best_return(current)):
                    current = self.record(better)
                if bar.advance:
                    bar.advance(size - len(current.present))
        last = current.present if len(current.present) == 1 and not self.inputs.mandatory else ()
        order = np.array([*self.removed, *last], np.intp)
        if self.budget is not None:
            self.spend_the_rest()
        return EliminationPath(
            self.inputs.names,
            order,
            np.array(sorted(self.best, reverse=True), np.intp),
            self.method.name,
            _steps={k: s._replace(stage=s.stage.without_notes()) for k, s in self.best.items()},
            _network=network_of(self.problem.model),
            _dependence=dependence,
        )

    def unused(self, current: Step) -> list[int]:
        """The inputs that the network ignores, the dearest first. They leave without a score."""
        free = (index for index in current.present if index not in self.inputs.mandatory)
        unused = [index for index in free if not len(self.inputs.features[index])]
        costs = self.inputs.costs
        return unused if costs is None else sorted(unused, key=lambda index: -costs[index])

    def ranked(self, current: Step) -> list[int]:
        """The inputs that may leave, the least relevant first. Ties go to the lowest index."""
        candidates = [index for index in current.present if index not in self.inputs.mandatory]
        scores = score_inputs(self.problem, self.method, current.stage, self.inputs, candidates)
        # Duplicates differ by rounding alone, which must not decide between them.
        values = scores.values.round(9) if self.method.unit == "performance" else scores.values
        keys: list[Any] = [values]
        if self.inputs.costs is not None:
            costs = self.inputs.costs[candidates]
            keys = [values, -costs, values.clip(0) / costs]
        return [candidates[position] for position in np.lexsort(keys)]

    def remove(self, current: Step, count: int) -> Step:
        while count:
            unused = self.unused(current)
            leaving = (unused or self.ranked(current))[:count]
            if count > 1 and not unused:
                leaving = self.separable(current.stage, leaving)
            self.removed += leaving
            current = self.reduced(current, set(current.present) - set(leaving))
            count -= len(leaving)
        return self.record(current)

    def separable(self, stage: Stage, leaving: list[int]) -> list[int]:
        """Those of ``leaving`` that did not owe their score to one that leaves before them."""
        covariance = self.problem.moments.covariance[stage.features[:, None], stage.features]
        groups = [stage.positions(self.inputs.features[index]).tolist() for index in leaving]
        return [leaving[at] for at in _core.separable(covariance, groups, self.problem.runtime)]

    def reduced(self, source: Step, present: Iterable[int]) -> Step:
        present = tuple(sorted(present))
        features = self.inputs.features_of(present)
        if len(features) == len(source.stage.features):
            return source._replace(present=present)
        stage = self.method._reduce(self.problem, source.stage, features)
        return Step(present, stage, self.problem.performance(stage))

    def record(self, step: Step) -> Step:
        if len(step.present) not in self.best or self.is_better(step):
            self.best[len(step.present)] = step
        return step

    def is_better(self, step: Step) -> bool:
        rival, cost = self.best[len(step.present)], self.inputs.cost_of
        return (
            step.performance > rival.performance + _LEAST_GAIN
            and step.present != rival.present
            and cost(step.present) <= cost(rival.present)
        )

    def extended(self, present: tuple[int, ...], returning: int) -> Step:
        return self.reduced(self.best[len(self.inputs)], (*present, returning))

    def best_return(self, current: Step) -> Step | None:
        """The floating step: one more input, if that beats the best subset of its size."""
        rival = set(self.best[min(len(current.present) + 1, len(self.inputs))].present)
        trials = {
            index: self.extended(current.present, index)
            for index in self.removed
            if {*current.present, index} != rival
        }
        better = [index for index, trial in trials.items() if self.is_better(trial)]
        if not better:
            return None
        returning = max(better, key=lambda index: trials[index].performance)
        self.removed.remove(returning)
        return trials[returning]

    def is_affordable(self, present: Iterable[int]) -> bool:
        return self.budget is None or self.inputs.cost_of(present) <= self.budget * (1 + ROUNDING)

    def spend_the_rest(self) -> None:
        """Ranking by relevance over cost can overshoot the budget, or never come within it, so
        inputs are bought back from the best affordable subset and from the mandatory ones."""
        affordable = [step for step in self.best.values() if self.is_affordable(step.present)]
        found = max(affordable, key=lambda step: step.performance, default=None)
        if found is not None:
            self.buy_back(found.present, found.performance)
        if found is None or self.inputs.costs is not None:
            self.buy_back(tuple(self.inputs.mandatory), -math.inf)

    def buy_back(self, present: tuple[int, ...], performance: float) -> None:
        while True:
            absent = sorted(set(range(len(self.inputs))) - set(present))
            trials = (
                self.extended(present, i) for i in absent if self.is_affordable((*present, i))
            )
            trial = max(trials, key=lambda step: step.performance, default=None)
            if trial is None or trial.performance <= performance + _LEAST_GAIN:
                return
            present, _, performance = trial
            rival = self.best.get(len(present))
            if not (
                rival and self.is_affordable(rival.present) and rival.performance >= performance
            ):
                self.best[len(present)] = trial
