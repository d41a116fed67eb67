"""The candidates, from large to small: first with fewer inputs, and then with fewer units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from .. import _core
from .._base.checks import ROUNDING
from .._base.runtime import draw_seed, progress, runtime_for
from .._base.types import Data, as_layers
from .._data.inputs import Inputs
from .._model.model import Model
from .._relevance.elimination import Elimination, stride
from .._relevance.path import EliminationPath, Step
from .._relevance.problem import Problem, Stage
from .._relevance.stand_ins import Dependence, shrinkage_for
from .._teachers.calibration import shifts_for, with_shifts
from .._teachers.distillation import BRIEF, LONG, THOROUGH, watched_rows
from .._teachers.ensemble import HIDDEN_LAYER_SIZES
from .._validation.answers import Answers, pooled
from .._validation.judge import ErrorJudge
from .._validation.plan import Plan
from .options import Options, SizeLimit
from .promise import SHARE, Promise
from .refitting import Retraining
from .rivals import LARGEST_SIZE, Rivals
from .slimming import Slimming, descend, n_units
from .start import Start

# A step down first tries to remove a third of the units, and gives up below this share.
_FINEST_STEP = 0.1
# Up to so many inputs return, until the judge's bound is within this part of max_drop.
_MOST_RETURNED, _ROOM = 3, 0.75


@dataclass(eq=False)
class Ladder:
    """The teacher's eliminated inputs, and the other rungs as they are asked for. Only ``promise``
    looks at the judged rows."""

    start: Start
    options: Options
    promise: Promise
    inputs: Inputs
    real_rows: Data  # the fitted rows, with their own labels
    problem: Problem
    _method: Retraining
    _path: EliminationPath

    @classmethod
    def eliminating(cls, start: Start, options: Options, rng: np.random.Generator) -> "Ladder":
        teacher, promise = start.teacher, Promise.of(start.split, start.teacher, options)
        inputs, real = options.inputs_of(teacher.top), start.split.fitted.encoded_for(teacher.top)
        # A teacher that always says the same leaves only the labels to learn from.
        transfer = teacher.transfer if np.ptp(teacher.transfer.targets, axis=0).any() else real
        rows, runtime, seed = watched_rows(transfer), runtime_for(options.n_jobs), draw_seed(rng)
        problem = Problem(teacher.top, rows, rows, runtime, seed, shrinkage_for(real))
        dependence = Dependence.of(Problem(teacher.top, real, real, runtime, seed), inputs)
        method = Retraining(dependence, transfer, partial(stride, options.step, options.floating))
        problem = replace(problem, model=_narrowed(problem, method, promise))
        elimination = Elimination(
            problem, method, inputs, options.step, options.floating, options.budget
        )
        path = elimination.run(dependence, start.least, options.verbose)
        return cls(start, options, promise, inputs, real, problem, method, path)

    @property
    def _steps(self) -> dict[int, Step]:
        return self._path._steps

    @cached_property
    def _slimming(self) -> Slimming:
        return Slimming(self.problem, self._method, self.options.max_drop)

    @cached_property
    def _rivals(self) -> Rivals:
        return Rivals(self.problem, self.inputs, self._path.order.tolist())

    def answers(self, sizes: Iterable[int]) -> Answers:
        """The outputs for the searched rows at each size, or the nearest that was reached."""
        top, outputs = self.problem.model, {}
        for size in sizes:
            stage = self._steps[min(self._steps, key=lambda own: abs(own - size))].stage
            own = self.promise.features.take(stage.features, axis=1)
            outputs[str(size)] = _core.predict(
                stage.layers, own, top.target.link, self.problem.runtime
            )
        return Answers(self.start.split.searched, top.target, outputs)

    def path(self, plan: Plan, turns: Sequence["Ladder"] = ()) -> EliminationPath:
        """The elimination, with each size's performance on the judged rows of all ``turns``."""
        blank, top = self.start.blank, self.problem.model
        found = pooled(plan, [own.answers(self._steps) for own in turns or [self]], top.target)
        labels = found.part.labels(top.target)
        judge = ErrorJudge(labels, top.target, "squared_error", labels.targets, labels.targets)
        steps = {
            size: step._replace(performance=judge.performance(found.outputs[str(size)]))
            for size, step in self._steps.items()
        }
        path = replace(self._path, _steps=steps)
        if blank.encoding.width == top.encoding.width:
            return path
        # The columns that screening left out have stand-ins too.
        used = (at for at, column in enumerate(top.encoding.columns) if column.width)
        data, inputs = self.start.split.fitted.encoded_for(blank), self.options.inputs_of(blank)
        dependence = Dependence.among(data, inputs, blank.encoding.features_of(used))
        return replace(path, _dependence=dependence)

    def model_of(self, step: Step) -> Model:
        model = self.problem.model.reduced(self.inputs.columns_of(step.present), step.stage.layers)
        if step.stage.encoding is None:
            return model
        own = iter(step.stage.encoding.columns)
        columns = (next(own) if column.width else column for column in model.encoding.columns)
        return replace(model, encoding=replace(model.encoding, columns=tuple(columns)))

    def fewest_inputs(self, share: float) -> Step:
        """The cheapest subset that uses at most this share of ``max_drop``, or else the best
        that the budget allows."""
        sizes = sorted(self._affordable(), key=self._path.cost)
        spent = max(self.promise.verdict(self._steps[len(self.inputs)].stage).loss, 0.0)

        def passes(size: int) -> bool:
            return self.promise.accepts(self._steps[size].stage, share, spent)

        size = next(filter(passes, sizes), None)
        if size is None and len(self.inputs) not in sizes:
            size = max(sizes, key=lambda size: self._steps[size].performance)
            self.promise.is_overruled = True
            self.challenge(size)
            return self._steps[size]
        size = size or len(self.inputs)
        while size - 1 in sizes and self.challenge(size - 1) and passes(size - 1):
            size -= 1
        return self._steps[size]

    def challenge(self, size: int) -> bool:
        """Look for a better subset of this size, and tell whether the path now holds one."""
        if size > LARGEST_SIZE or size == len(self.inputs):
            return False
        incumbent = self._steps[size]
        winner = self._method.contest(self.problem, incumbent, self._rivals.of(incumbent.present))
        self._steps[size] = winner._replace(stage=winner.stage.without_notes())
        return winner is not incumbent

    def fewest_parameters(self, step: Step) -> Step:
        """The inputs may have used up so much of the judge's bound that it refuses to let any units
        go, however little they lose. Then the next size that leaves room is tried, and taken if
        its network is half as large. Inputs that have costs are not traded so."""
        small, promise, most = self._fewest_units(step), self.promise, self.options.max_drop
        half = self.model_of(small).n_parameters / 2
        is_stuck = any(
            stage.model_from(self.problem.model).n_parameters <= half
            for stage in promise.expected_within(_ROOM * most)
        )
        if not is_stuck or self.inputs.costs is not None or self.options.budget is not None:
            return small
        larger = (self._steps[size] for size in sorted(self._steps) if size > len(step.present))
        bound = _ROOM * min(most, promise.verdict(step.stage).high)
        roomy = next(
            (
                s
                for s in islice(larger, _MOST_RETURNED)
                if promise.verdict(s.stage).vouches_for(bound)
            ),
            None,
        )
        if roomy is None:
            return small
        other = self._fewest_units(roomy)
        return other if self.model_of(other).n_parameters <= half else small

    def _fewest_units(self, step: Step) -> Step:
        """Prune and fine-tune, for as long as the judge vouches for the result."""
        # If a budget has cost more than max_drop already, units may cost what they usually do.
        most = self.promise.verdict(step.stage).loss + (1 - SHARE) * self.options.max_drop

        def accepts(stage: Stage) -> bool:
            if self.promise.is_overruled:
                return self.promise.verdict(stage).loss <= most
            return self.promise.accepts(stage)

        def is_close(stage: Stage) -> bool:
            return self.promise.verdict(stage).loss <= self.options.max_drop

        with progress(self.problem.runtime, self.options.verbose, "pruning", None, "epoch") as bar:
            problem = replace(self.problem, runtime=bar)

            def smaller(stage: Stage, units: int) -> Stage:
                return self._slimming.tuned(problem, self._slimming.pruned(stage, units), THOROUGH)

            stage = descend(step.stage, smaller, accepts, is_close, _FINEST_STEP)
            if stage is not step.stage:
                stage = next(
                    filter(accepts, self._slimming.with_fewer_corners(problem, stage)), stage
                )
                polished = self._slimming.tuned(problem, stage, LONG)
                stage = polished if accepts(polished) else stage
        return step._replace(stage=stage)

    def calibrated(self, step: Step) -> Step:
        """With the reference's mean probabilities on the real rows. Made rows hold the classes in
        other shares, and a small network smooths a rare one away."""
        stage, rows = step.stage, self.real_rows
        if rows.link == "identity":
            return step
        own = stage.features_among(self.problem.model, rows.features)
        outputs = _core.predict(stage.layers, own, rows.link, self.problem.runtime)
        wanted = self.start.teacher.reference.outputs(self.start.split.fitted.table)
        shifts = shifts_for(outputs, rows._replace(targets=wanted), are_labels=False)
        if shifts is None:
            return step
        return step._replace(stage=replace(stage, layers=with_shifts(stage.layers, shifts)))

    def within(self, limit: SizeLimit, chosen: Step) -> Step:
        """The best network that fits. Inputs are given up for units while that helps."""
        if limit.fits(self.model_of(chosen)):
            return chosen
        self.promise.is_overruled = True
        best, size = self._fitted(chosen, limit), len(chosen.present)
        for fewer in sorted(self._affordable(), reverse=True):
            if fewer >= size or (
                fewer > (1 - 2 * _FINEST_STEP) * size and fewer > min(self._steps)
            ):
                continue
            trial, size = self._fitted(self._steps[fewer], limit), fewer
            if best and trial and trial.performance <= best.performance:
                break
            best = trial or best
        if best is None:
            raise ValueError(
                f"no network fits within {limit.text}, even with {size} input(s) and one unit in "
                "each hidden layer; raise the limit"
            )
        return best

    def _fitted(self, step: Step, limit: SizeLimit) -> Step | None:
        """The step with as many units as fit."""

        def fits(stage: Stage) -> bool:
            return limit.fits(self.model_of(step._replace(stage=stage)))

        def smaller(stage: Stage, units: int) -> Stage:
            cut = self._slimming.pruned(stage, units)
            return cut if fits(cut) else self._slimming.tuned(self.problem, cut, BRIEF)

        stage = step.stage
        if not fits(stage):
            # The smallest network that is still too large is one unit from the answer.
            stage = descend(stage, smaller, lambda stage: not fits(stage))
            if n_units(stage) >= len(stage.layers):
                stage = self._slimming.pruned(stage, n_units(stage) - 1)
            elif stage.model_from(self.problem.model).encoding.curved:
                stage = self._slimming.without_curves(stage)
            else:
                return None
        stage = self._slimming.tuned(self.problem, stage, LONG)
        if not fits(stage):
            return self._fitted(step._replace(stage=stage), limit)
        return Step(step.present, stage, self._slimming.agreement(stage))

    def _affordable(self) -> list[int]:
        budget = math.inf if self.options.budget is None else self.options.budget * (1 + ROUNDING)
        return [k for k, step in self._steps.items() if self.inputs.cost_of(step.present) <= budget]


def _narrowed(problem: Problem, method: Retraining, promise: Promise) -> Model:
    """The first rung, with narrower layers if they lose little. Eliminating inputs costs about the
    square of the width."""
    top, width = problem.model, max(HIDDEN_LAYER_SIZES)
    while 2 * width <= max(top.hidden_layer_sizes, default=0) and not top.is_rbf:
        wanted = [min(size, width) for size in top.hidden_layer_sizes]
        layers = _core.prune_to_sizes(top.layers, problem.train, wanted, problem.runtime)
        cut = Stage(problem.original.features, as_layers(layers))
        [stage] = method.tuned(problem, [cut], THOROUGH)
        if promise.verdict(stage).loss <= SHARE * promise.max_drop:
            return replace(top, layers=stage.layers)
        width *= 2
    return top
