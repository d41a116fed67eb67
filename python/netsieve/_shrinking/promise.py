"""The promise: which candidates count as within ``max_drop``, and whether anything was learned."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._base.checks import ROUNDING
from .._base.runtime import runtime_for
from .._base.types import Data, Floats
from .._data.table import Table
from .._formats.precision import rounded_outputs
from .._model.model import Model
from .._relevance.problem import Stage
from .._teachers.black_box import BlackBox
from .._validation.judge import Design, Judge, Verdict
from .._validation.parts import Part
from .._validation.plan import Split
from .._validation.row_errors import beats_the_mean, gain_over_the_mean
from .._validation.scoring import judge_for
from .._validation.splits import clusters_of
from .options import Options
from .teacher import Teacher

# The part of max_drop that one kind of step may use, so that some is left for the next.
SHARE = 0.5
_CALIBRATION_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Delivery:
    """Gives a candidate's outputs in the number type that the user gets."""

    top: Model
    options: Options
    calibration: Floats  # the features from which integers take their scales

    @classmethod
    def of(cls, top: Model, fitted: Part, options: Options) -> "Delivery":
        count = min(len(fitted), _CALIBRATION_ROWS if options.dtype.startswith("int") else 1)
        return cls(top, options, fitted.take(np.arange(count)).encoded_for(top).features)

    def outputs(self, stage: Stage, features: Floats) -> Floats:
        """``features`` are those of ``top``."""
        model, runtime = stage.model_from(self.top), runtime_for(self.options.n_jobs)
        own = (stage.features_among(self.top, part) for part in (self.calibration, features))
        return rounded_outputs(model, self.options.dtype, next(own), next(own), runtime)

    def answer(self, stage: Stage, table: Table) -> Floats:
        return self.outputs(stage, self.top.encoding.transform(table, warn=False))


@dataclass
class Promise:
    judge: Judge  # against the reference
    max_drop: float
    delivery: Delivery
    features: Floats  # of the rows on which candidates are compared
    # A black box may be out of any network's reach. Then its surrogate is the next best thing.
    second_judge: Judge | None = None
    top: Verdict | None = None  # the surrogate's
    is_overruled: bool = False  # whether a budget or a limit made the choice
    _verdicts: dict[tuple[Judge, Stage], Verdict] = field(default_factory=dict)

    @classmethod
    def of(cls, split: Split, teacher: Teacher, options: Options) -> "Promise":
        part, top = split.searched, teacher.top
        outputs = teacher.reference.outputs(part.table)
        expected = teacher.expected(part.table) if teacher.expected else outputs
        design = Design(len(split.training), split.turns)
        judging = partial(judge_for, part, top.target, options.loss, options.scoring, design)
        judge = judging(outputs, expected, teacher.reference.outputs)
        delivery = Delivery.of(top, split.fitted, options)
        promise = cls(judge, options.max_drop, delivery, part.encoded_for(top).features)
        if not teacher.is_network:
            surrogate = BlackBox.of_network(top, top.target, options.n_jobs).outputs
            promise.second_judge = judging(surrogate(part.table), expected, surrogate)
            promise.top = judge.verdict(surrogate(part.table), surrogate)
        return promise

    @property
    def is_doubtful(self) -> bool:
        """Whether the labels are too few to show a loss of ``max_drop``, which leaves the judge
        with little but the teacher's word."""
        own = (verdict for (judge, _), verdict in self._verdicts.items() if judge is self.judge)
        close = [v for v in own if v.resolution and v.low <= self.max_drop]
        return bool(close and np.median([v.resolution for v in close]) > self.max_drop)

    def verdict(self, stage: Stage, judge: Judge | None = None) -> Verdict:
        key = judge or self.judge, stage
        if key not in self._verdicts:
            outputs = self.delivery.outputs(stage, self.features)
            self._verdicts[key] = key[0].verdict(outputs, partial(self.delivery.answer, stage))
        return self._verdicts[key]

    def expected_within(self, loss: float) -> list[Stage]:
        """The candidates so far that are expected to lose no more, vouched for or not."""
        found = self._verdicts.items()
        return [stage for (judge, stage), own in found if judge is self.judge and own.loss <= loss]

    def accepts(self, stage: Stage, share: float = 1.0, spent: float = 0.0) -> bool:
        """Whether the judge vouches for ``max_drop``, and expects the candidate to use no more
        than this ``share`` of what was left after ``spent``."""
        verdict, most = self.verdict(stage), self.max_drop + ROUNDING
        if verdict.vouches_for(self.max_drop):
            return verdict.loss <= spent + share * (most - spent) + ROUNDING
        if self.second_judge is None or self.top is None:
            return False
        if self.top.observed <= most < verdict.observed:
            return False
        second = self.verdict(stage, self.second_judge)
        return second.vouches_for(self.max_drop) and second.loss <= share * SHARE * most


def has_learned(
    data: Data, outputs: Floats, loss: str, split: Split, teacher: Teacher | None
) -> bool:
    """Whether the full model's outputs beat the mean on these judged rows, and by more than chance.

    If that is in doubt, or the rows are not independent, the fitted rows count too, with outputs
    from networks of the ``teacher`` that have not seen them. In time those can only confirm, since
    the stretches on both sides of one give some of it away.
    """
    if gain_over_the_mean(outputs, data, loss) <= 0:
        return False
    beats = partial(beats_the_mean, loss=loss, in_time=split.is_in_time)
    is_clear, clusters = beats(outputs, data), clusters_of(data)
    is_independent = 2 * (clusters.max() + 1) > len(clusters)
    if teacher is None or teacher.out_of_fold is None or (is_clear and is_independent):
        return is_clear
    if split.is_in_time and not is_clear:
        return False
    rows, predicted = teacher.out_of_fold()
    if not len(rows):
        return is_clear
    others = split.fitted.labels(teacher.top.target).rows(rows)
    weights = [np.ones(len(d.targets)) if d.weights is None else d.weights for d in (data, others)]
    targets = np.vstack([data.targets, others.targets])
    clusters = np.r_[len(rows) + clusters, clusters_of(others)]
    both = Data(targets, targets, np.hstack([w / w.mean() for w in weights]), data.link, clusters)
    return beats(np.vstack([outputs, predicted]), both)
