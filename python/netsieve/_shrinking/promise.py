"""The promise: which candidates count as within ``max_drop``, and whether anything was learned."""

from dataclasses import dataclass, field

import numpy as np

from .._base.runtime import runtime_for
from .._base.types import Data
from .._relevance.path import ROUNDING
from .._relevance.problem import Stage
from .._teachers.black_box import BlackBox
from .._validation.row_errors import beats_the_mean, gain_over_the_mean
from .judge import ErrorJudge, Judge, Verdict
from .options import Options
from .scoring import ScorerJudge
from .split import Split
from .teacher import Teacher

# The part of max_drop that one kind of step may use, so that some is left for the next.
SHARE = 0.5


@dataclass
class Promise:
    judge: Judge  # against the reference
    max_drop: float
    # A black box may be out of any network's reach. Then its surrogate is the next best thing.
    second_judge: Judge | None = None
    top: Verdict | None = None  # the surrogate's
    is_overruled: bool = False  # whether a budget or a limit made the choice
    _verdicts: dict[Stage, Verdict] = field(default_factory=dict)

    @classmethod
    def of(cls, split: Split, teacher: Teacher, options: Options) -> "Promise":
        judge = judge_for(split, teacher, options, teacher.reference)
        if teacher.is_network:
            return cls(judge, options.max_drop)
        top = teacher.top
        surrogate = BlackBox.of_network(top, top.target, options.n_jobs)
        verdict = judge.verdict(Stage(np.arange(top.encoding.width), top.layers))
        return cls(judge, options.max_drop, judge_for(split, teacher, options, surrogate), verdict)

    @property
    def is_doubtful(self) -> bool:
        """Whether the labels are too few to show a loss of ``max_drop``, which leaves the judge
        with little but the teacher's word."""
        close = [v for v in self._verdicts.values() if v.resolution and v.low <= self.max_drop]
        return bool(close and np.median([v.resolution for v in close]) > self.max_drop)

    def verdict(self, stage: Stage) -> Verdict:
        if stage not in self._verdicts:
            self._verdicts[stage] = self.judge.verdict(stage)
        return self._verdicts[stage]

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
        second = self.second_judge.verdict(stage)
        return second.vouches_for(self.max_drop) and second.loss <= share * SHARE * most


def judge_for(split: Split, teacher: Teacher, options: Options, reference: BlackBox) -> Judge:
    part, top, runtime = split.judged, teacher.top, runtime_for(options.n_jobs)
    if options.scoring is not None:
        return ScorerJudge(options.scoring, part, top, reference.outputs, runtime)
    data, outputs = part.encoded_for(top), reference.outputs(part.table)
    return ErrorJudge(
        data, part.clusters, top.target, options.loss, outputs, teacher.expected, runtime
    )


def has_learned(split: Split, teacher: Teacher, loss: str) -> bool:
    """Whether the full model beats the mean on the judged rows, and does so by more than chance,
    there or together with the fitted rows' predictions from networks that have not seen them."""
    part = split.judged
    data, clusters = part.encoded_for(teacher.top), part.clusters
    outputs = teacher.reference.outputs(part.table)
    if gain_over_the_mean(outputs, data, clusters, loss) <= 0:
        return False
    if teacher.out_of_fold is not None and not beats_the_mean(outputs, data, clusters, loss):
        rows, predicted = teacher.out_of_fold()
        if not len(rows):
            return False
        others = split.fitted.encoded_for(teacher.top).rows(rows)
        weights = [
            np.ones(len(d.targets)) if d.weights is None else d.weights for d in (data, others)
        ]
        targets = np.vstack([data.targets, others.targets])
        data = Data(targets, targets, np.hstack([w / w.mean() for w in weights]), data.link)
        outputs = np.vstack([outputs, predicted])
        clusters = np.r_[-1 - clusters, split.fitted.clusters[rows]]
    return beats_the_mean(outputs, data, clusters, loss)
