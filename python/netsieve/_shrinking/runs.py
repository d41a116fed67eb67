"""One shrinking on one split, and the claim that the judged rows of one or several bear out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.table import Table
from .._model.fixed.model import WEIGHT_LIMITS, FixedModel
from .._model.fixed.quantize import quantize
from .._model.model import Model
from .._relevance.problem import Stage
from .._teachers.black_box import BlackBox
from .._teachers.ensemble import is_learnable
from .._validation.answers import Answers, most_typical, pooled, restated
from .._validation.judge import Design, Verdict
from .._validation.plan import Plan, Split
from .._validation.scoring import judge_for
from .ladder import Ladder
from .options import SizeLimit
from .promise import SHARE, Delivery, has_learned
from .start import Setting

# Given the plan, its one split, the answers for the judged rows and a function that answers for
# any others, gives the answers for still more rows that were not fitted.
Widening: TypeAlias = Callable[
    [Plan, Split, Answers, Callable[[Table], dict[str, Floats]]], Answers
]


@dataclass(frozen=True, eq=False)
class Run:
    ladder: Ladder
    size: int  # the number of inputs
    small: Model
    stage: Stage  # the same, on the features of the delivery's model
    delivery: Delivery

    @classmethod
    def of(
        cls,
        setting: Setting,
        split: Split,
        limit: SizeLimit | None,
        prune: bool,
        rng: np.random.Generator,
    ) -> "Run":
        options = setting.options
        ladder = Ladder.eliminating(setting.start(split, rng, delivers=True), options, rng)
        step = ladder.fewest_inputs(SHARE)
        if prune:
            step = ladder.fewest_parameters(step)
        if limit is not None:
            step = ladder.within(limit, step)
        step = ladder.calibrated(step)
        teacher, size = ladder.start.teacher, len(step.present)
        full, is_vouched = (
            teacher.full,
            ladder.promise.verdict(step.stage).vouches_for(options.max_drop),
        )
        is_free = size == len(ladder.inputs) and (limit is None or limit.fits(full))
        if teacher.is_network and is_free and not is_vouched:
            # The first rung may be clipped or narrowed, but the full network itself loses nothing.
            whole = Stage(np.arange(full.encoding.width), full.layers)
            return cls(ladder, size, full, whole, Delivery.of(full, split.fitted, options))
        return cls(ladder, size, ladder.model_of(step), step.stage, ladder.promise.delivery)

    def quantized(self) -> FixedModel | None:
        """The very integers that were judged."""
        options, rows = self.ladder.options, self.delivery.calibration
        if options.dtype not in WEIGHT_LIMITS:
            return None
        features = self.stage.features_among(self.delivery.top, rows)
        return quantize(self.small, features, options.dtype, runtime_for(options.n_jobs))

    def answer(self, table: Table) -> Floats:
        """The small network's outputs, on the scale of the teacher's."""
        target = self.ladder.start.teacher.top.target
        return restated(self.delivery.answer(self.stage, table), self.small.target, target)

    def outputs(self, table: Table) -> dict[str, Floats]:
        """By role. A teacher that is no network has its own, beside its surrogate."""
        teacher = self.ladder.start.teacher
        outputs = {"small": self.answer(table), "full": teacher.reference.outputs(table)}
        if teacher.expected:
            outputs["expected"] = teacher.expected(table)
        if not teacher.is_network:
            own = BlackBox.of_network(teacher.full, teacher.top.target, self.ladder.options.n_jobs)
            outputs |= {"teacher": outputs["full"], "full": own.outputs(table)}
        return outputs

    def answers(self) -> Answers:
        part, target = self.ladder.start.split.judged, self.ladder.start.teacher.top.target
        return Answers(part, target, self.outputs(part.table))


class Claim(NamedTuple):
    """The run that is handed back, and its figures from every judged row."""

    plan: Plan
    run: Run
    turns: Sequence[Run]
    answers: Answers
    measure: str
    performances: dict[str, float]  # by role
    interval: tuple[float, float]  # for the small network's performance
    verdict: Verdict
    learned: bool

    @classmethod
    def of(cls, setting: Setting, turns: Sequence[Run], widen: Widening | None = None) -> "Claim":
        plan, options, run = setting.plan, setting.options, _most_typical(setting, turns)
        split, teacher = run.ladder.start.split, run.ladder.start.teacher
        answers = pooled(plan, [turn.answers() for turn in turns], teacher.top.target)
        if widen is not None and len(turns) == 1:
            answers = widen(plan, split, answers, run.outputs)
        part, target, outputs, inflation = answers
        reference = outputs.get("teacher", outputs["full"])
        expected = outputs.get("expected", reference)
        judge = judge_for(
            part,
            target,
            options.loss,
            options.scoring,
            Design(len(split.training), split.turns, len(turns) > 1),
            reference,
            expected,
            teacher.reference.outputs,
        )
        verdict = judge.verdict(outputs["small"], run.answer)
        performances = {"small": verdict.performance, "full": judge.full_performance}
        if any(turn.ladder.start.teacher.is_stack for turn in turns):
            performances["stack"] = judge.verdict(expected, teacher.expected).performance
        if not teacher.is_network:
            own = BlackBox.of_network(teacher.full, target, options.n_jobs).outputs
            surrogate = judge.verdict(outputs["full"], own).performance
            performances |= {"teacher": judge.full_performance, "full": surrogate}
        interval = judge.interval(outputs["small"], run.answer, inflation)
        alone = teacher if len(turns) == 1 else None
        learned = has_learned(part.labels(target), reference, options.loss, split, alone)
        claim = cls(
            plan, run, turns, answers, judge.measure, performances, interval, verdict, learned
        )
        return claim._withheld() if setting.model == "seen" else claim

    @property
    def full_performance(self) -> float:
        return self.performances.get("teacher", self.performances["full"])

    def _withheld(self) -> "Claim":
        """Rows that the teacher may have seen flatter it, and make a loss look larger than it is.
        So they give no performance, and only the upper end of the loss."""
        ladder, rng = self.run.ladder, np.random.default_rng(0)
        return self._replace(
            performances=dict.fromkeys(self.performances, math.nan),
            interval=(-math.inf, math.inf),
            verdict=self.verdict._replace(low=-math.inf),
            learned=self.learned and is_learnable(ladder.real_rows, rng, ladder.problem.runtime),
        )


def _most_typical(setting: Setting, turns: Sequence[Run]) -> Run:
    if len(turns) == 1:
        return turns[0]
    table = setting.plan.rows.table.take(setting.plan.data.counted)
    targets = [turn.ladder.start.teacher.top.target for turn in turns]
    pairs = zip(turns, targets, strict=True)
    return turns[most_typical([restated(t.answer(table), own, targets[0]) for t, own in pairs])]
