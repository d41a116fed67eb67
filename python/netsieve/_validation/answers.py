"""What models say about rows that they have not seen, gathered over folds or batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._data.targets import Labels, Target, Values
from .parts import Part
from .plan import Plan

# If two folds each train on the other, their errors are tied together. That raises the variance of
# their sum by a factor from 1, for a model whose errors are its own, to nearly 2 for least squares
# on many columns. The middle is taken.
INFLATION = 1.5


class Answers(NamedTuple):
    part: Part
    target: Target
    outputs: dict[str, Floats]  # by the model's role
    inflation: float = 1.0

    def restated(self, target: Target) -> "Answers":
        """For another fit's target, which may have other offsets and scales."""
        outputs = {role: restated(own, self.target, target) for role, own in self.outputs.items()}
        return self._replace(target=target, outputs=outputs)


def pooled(plan: Plan, turns: Sequence[Answers], target: Target) -> Answers:
    """The answers of all folds, each row's from the fit that held it out."""
    turns = [turn.restated(target) for turn in turns]
    if len(turns) == 1:
        return turns[0]
    part = plan.rows.take(np.concatenate([turn.part.positions for turn in turns]))
    outputs = {role: np.vstack([turn.outputs[role] for turn in turns]) for role in turns[0].outputs}
    return Answers(part, target, outputs, INFLATION)


def most_typical(predictions: Sequence[Floats]) -> int:
    """Which fit is nearest to the average of all. No label has a say, so the pooled figure does
    not flatter it."""
    return int(np.square(predictions - np.mean(predictions, axis=0)).sum(axis=(1, 2)).argmin())


def restated(outputs: Floats, own: Target, wanted: Target) -> Floats:
    if own is wanted:
        return outputs
    if isinstance(own, Labels):
        shares = own.probabilities(outputs)
        if isinstance(wanted, Labels) and wanted.threshold != own.threshold:
            # A fit keeps its own decisions, since another's threshold may have seen these rows.
            bar, second = wanted.threshold, shares[:, 1]
            second = np.where(own.chosen(shares), second.clip(bar + 1e-9), second.clip(max=bar))
            shares = np.column_stack([1 - second, second])
        return np.ascontiguousarray(shares[:, -wanted.width :])
    assert isinstance(wanted, Values)
    return (outputs * own.scale + own.offset - wanted.offset) / wanted.scale
