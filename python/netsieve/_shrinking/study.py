"""The first half of shrinking: eliminate a network's inputs, and choose how many to keep."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .. import _core
from .._relevance.elimination import Elimination, stride
from .._relevance.path import ROUNDING
from .._relevance.problem import Stage
from .._relevance.stand_ins import Dependence
from .refitting import Retraining
from .rivals import LARGEST_SIZE, Rivals
from .start import Options, Start
from .tuning import brief_settings, taught

# How much of a loss that only the training rows show is taken to be real.
_TRAINING_TRUST = 0.3


class Study:
    """Runs the elimination as it is made. Choosing a size may then improve ``path`` there."""

    def __init__(self, start: Start, options: Options) -> None:
        self._given, self._budget = start.problem, options.budget
        self.problem = problem = taught(start.problem)
        self.full_performance = problem.performance(problem.original)
        self._full_fit = self._fit(problem.original)
        # The size of the residuals, relative to the target's.
        self.noise = math.sqrt(np.clip(1 - self.full_performance, 0, 1))
        dependence = Dependence.of(problem, start.inputs)
        settings = brief_settings(len(problem.train.features), 400, 0.005, self.noise)
        self._method = Retraining(
            dependence, settings, partial(stride, options.step, options.floating)
        )
        elimination = Elimination(
            problem, self._method, start.inputs, options.step, options.floating, options.budget
        )
        self.path = elimination.run(dependence, start.least, options.verbose)
        self._rivals = Rivals(problem, start.inputs, self.path.order.tolist())

    def cautious_performance(self, stage: Stage) -> float:
        """The validation performance, less a part of any further loss on the training rows.

        Of many networks, one passes on few validation rows by luck. The correction stays within
        two standard errors of the loss, each about 2·noise·√(loss / rows).
        """
        performance = self.problem.performance(stage)
        training_loss = max(self._full_fit - self._fit(stage), 0.0)
        unseen = max(training_loss - (self.full_performance - performance), 0.0)
        error = 2 * self.noise * math.sqrt(training_loss / len(self.problem.test.features))
        return performance - min(_TRAINING_TRUST * unseen, 2 * error)

    def choose_size(self, max_drop: float) -> int:
        """The cheapest size within ``max_drop``, or the best that the budget allows."""
        floor, sizes = self.full_performance - max_drop - ROUNDING, self.path.sizes.tolist()
        if self._budget is not None:
            sizes = [
                size for size in sizes if self.path.cost(size) <= self._budget * (1 + ROUNDING)
            ]

        def passes(size: int) -> bool:
            step = self.path._step(size)
            return step.performance >= floor and self.cautious_performance(step.stage) >= floor

        # Without a budget, the full size always passes.
        size: int | None = next(filter(passes, sorted(sizes, key=self.path.cost)), None)
        if size is None:
            size = self.path.best_within(self._budget or 0.0)
            self.challenge(size)
            return size
        while size - 1 in sizes and self.challenge(size - 1) and passes(size - 1):
            size -= 1
        return size

    def challenge(self, size: int) -> bool:
        """Look for a better subset of this size, and tell whether the path now holds one."""
        if size > LARGEST_SIZE or size == len(self.path.input_names):
            return False
        incumbent = self.path._step(size)
        winner = self._method.contest(self.problem, incumbent, self._rivals.of(incumbent.present))
        self.path = replace(self.path, _steps=self.path._steps | {size: winner})
        return winner is not incumbent

    def _fit(self, stage: Stage) -> float:
        """The performance on the training rows, with their own targets."""
        columns = stage.features.tolist()
        return _core.performance(stage.layers, self._given.train, columns, self._given.runtime)[0]
