"""Fewer parameters on the same inputs: units leave, and so do the corners of the inputs' curves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .. import _core
from .._base.types import Data, Layers, Runtime, as_layers
from .._relevance.problem import Problem, Stage
from .._teachers.curves import price_of_a_parameter, straightened, thinned, trained
from .._teachers.distillation import THOROUGH, Student
from .refitting import Retraining

_BOLDNESS = 10, 3  # the multiples of their price at which curves are thinned on trial


@dataclass(frozen=True)
class Slimming:
    """It sees only the teacher's predictions, and never the judged rows."""

    problem: Problem
    method: Retraining
    max_drop: float

    def pruned(self, stage: Stage, units: int) -> Stage:
        """The curves are thinned along with the units, at the price that a parameter now has."""
        rows, runtime = self._rows(stage, self.problem.train), self.problem.runtime
        cut = replace(stage, layers=pruned(stage.layers, rows, units, runtime), notes=None)
        if not cut.model_from(self.problem.model).encoding.curved:
            return cut
        loss = max(self.problem.full_performance - self.agreement(stage), self.max_drop)
        return _with(cut, thinned(self._student(cut), loss, runtime))

    def with_fewer_corners(self, problem: Problem, stage: Stage) -> Iterator[Stage]:
        """Thinning cannot know what the weights would make up for. So bolder cuts are trained, and
        offered if they lose less than the price of the parameters that they save."""
        if not stage.model_from(self.problem.model).encoding.curved:
            return
        student, most = self._student(stage), self.max_drop
        for boldness in _BOLDNESS:
            cut = thinned(student, boldness * most, problem.runtime)
            if (saved := student.model.n_parameters - cut.model.n_parameters) <= 0:
                return
            trial = _with(stage, trained(cut, THOROUGH, problem.seed, problem.runtime))
            lost = self.agreement(stage) - self.agreement(trial)
            if lost <= saved * price_of_a_parameter(student.model, most):
                yield trial

    def tuned(self, problem: Problem, stage: Stage, steps: int) -> Stage:
        if not self.problem.model.encoding.curved:
            return self.method.tuned(problem, [stage], steps)[0]
        return _with(stage, trained(self._student(stage), steps, problem.seed, problem.runtime))

    def without_curves(self, stage: Stage) -> Stage:
        return _with(stage, straightened(self._student(stage)))

    def _student(self, stage: Stage) -> Student:
        return Student(
            stage.model_from(self.problem.model), self._rows(stage, self.method.transfer)
        )

    def _rows(self, stage: Stage, data: Data) -> Data:
        return data._replace(features=stage.features_among(self.problem.model, data.features))

    def agreement(self, stage: Stage) -> float:
        rows = self._rows(stage, self.problem.test)
        return _core.performance(stage.layers, rows, None, self.problem.runtime)[0]


def n_units(stage: Stage) -> int:
    return sum(layer.units for layer in stage.layers[:-1])


def _with(stage: Stage, student: Student) -> Stage:
    return Stage(stage.features, student.model.layers, encoding=student.model.encoding)


def pruned(layers: Layers, data: Data, units: int, runtime: Runtime) -> Layers:
    """Without the least relevant units, repaired by least squares."""
    return as_layers(_core.prune_by_competition(layers, data, units, data, -math.inf, runtime))


def descend(
    stage: Stage,
    smaller: Callable[[Stage, int], Stage],
    accepts: Callable[[Stage], bool],
    is_close: Callable[[Stage], bool] = lambda stage: False,
    finest: float = 0.0,
) -> Stage:
    """The smallest accepted stage on the way down, a third of the units at a time. ``smaller``
    gives one with so many units. The walk goes on past a refused stage that ``is_close``. After
    that, each refusal halves the step, until it is less than the share ``finest`` of the units."""
    best = stage
    while (units := n_units(stage)) >= len(stage.layers):
        stage = smaller(stage, units - max(units // 3, 1))
        if accepts(stage):
            best = stage
        elif not is_close(stage):
            break
    step = n_units(best) // 6
    while (
        step >= max(finest * (units := n_units(best)), 1) and units - step >= len(best.layers) - 1
    ):
        trial = smaller(best, units - step)
        if accepts(trial):
            best = trial
        else:
            step //= 2
    return best
