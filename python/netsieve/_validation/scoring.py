"""Scorers: what a name or a callable means, and a judge that measures by one."""

import copy
import inspect
import math
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from .._base.types import Floats, Indices
from .._data.table import Table
from .._data.targets import Labels, Target, plain_target
from .judge import Answering, Design, ErrorJudge, Judge, Verdict, t_quantile
from .parts import Part
from .splits import deal

_JACKKNIFE_GROUPS = 10
# For a scorer that takes no weights, a row of average weight is repeated at most so often.
_MOST_REPEATS = 10


def checked_scorer(scoring: Any) -> Any:
    if not isinstance(scoring, str) and not callable(scoring):
        raise TypeError(f"scoring must be a scikit-learn scorer or its name, got {scoring!r}")
    if getattr(scoring, "__module__", "").startswith("sklearn.metrics._") and hasattr(
        scoring, "__name__"
    ):
        raise TypeError(f"scoring is a metric; wrap it as make_scorer({scoring.__name__})")
    return get_scorer(scoring)


def is_for_classes(scoring: Any) -> bool:
    """Whether a scorer that scikit-learn made refuses quantities, and takes classes."""
    scorer, y = checked_scorer(scoring), np.array([1, 2, 1, 2])

    def works(classes: list[int] | None) -> bool:
        estimator = _estimator(plain_target(1, classes), y, np.c_[[0.2, 0.6, 0.7, 0.8]], None)
        try:
            with warnings.catch_warnings(action="ignore"):
                scorer(estimator, y, y)
        except Exception:  # a user's metric may raise anything
            return False
        return True

    return type(scorer).__module__.startswith("sklearn.") and not works(None) and works([1, 2])


def judge_for(
    part: Part,
    target: Target,
    loss: str,
    scoring: Any,
    design: Design,
    reference: Floats,
    expected: Floats,
    answering: Answering | None = None,
) -> Judge:
    """The outputs are those of the reference and of the teacher; ``answering`` is the first's."""
    by_error = ErrorJudge(part.labels(target), target, loss, reference, expected, design)
    if scoring is None:
        return by_error
    return ScorerJudge(scoring, part, target, reference, answering, by_error)


class ScorerJudge(Judge):
    """A score need not be a mean over rows, so its variance comes from the jackknife, which
    leaves out a tenth of the rows at a time."""

    def __init__(
        self,
        scoring: Any,
        part: Part,
        target: Target,
        reference: Floats,
        answering: Answering | None,
        by_error: ErrorJudge,
    ) -> None:
        self._scorer, self._target, self._by_error = checked_scorer(scoring), target, by_error
        self.measure, data = scoring if isinstance(scoring, str) else "score", part.labels(target)
        groups = deal(data, _JACKKNIFE_GROUPS, np.random.default_rng(0))
        if isinstance(
            target, Labels
        ):  # many scorers need every class, so the last rows of one stay
            for is_own in target.probabilities(data.targets).T > 0:
                groups[is_own & (len(np.unique(groups[is_own])) == 1)] = -1
        samples = [
            np.flatnonzero(groups != group) for group in (-2, *np.unique(groups[groups >= 0]))
        ]
        self._samples = [(rows, part.take(rows)) for rows in samples if len(rows)]
        if part.weights is not None and not self._takes_weights(reference, answering):
            unit = max(part.weights.min(), part.weights.mean() / _MOST_REPEATS)
            repeats = np.rint(part.weights / unit).clip(1).astype(np.intp)
            plain = Part(part.table, part.y, None, part.positions, part.clusters)
            samples = [rows.repeat(repeats[rows]) for rows, _ in self._samples]
            self._samples = [(rows, plain.take(rows)) for rows in samples]
        self._reference = self._scores(reference, answering)
        self.full_performance = float(self._reference[0])
        if not math.isfinite(self.full_performance):
            raise ValueError(f"scoring gives {self.full_performance} for the full model")
        constant = np.broadcast_to(np.average(data.targets, 0, data.weights), data.targets.shape)
        with warnings.catch_warnings(action="ignore"):
            self._is_blind = self._margin_over(self._scores(constant, answering)) <= 0

    def verdict(self, outputs: Floats, answering: Answering | None = None) -> Verdict:
        scores = self._scores(outputs, answering)
        loss, margin = float(self._reference[0] - scores[0]), _margin(self._reference - scores)
        verdict = Verdict(float(scores[0]), loss, loss, loss - margin, loss + margin, margin)
        if not self._is_blind and (loss or margin):
            return verdict
        other = self._by_error.verdict(outputs)
        return verdict._replace(loss=max(loss, other.loss), high_by_error=other.high)

    def interval(
        self, outputs: Floats, answering: Answering | None = None, inflation: float = 1.0
    ) -> tuple[float, float]:
        scores = self._scores(outputs, answering)
        margin = _margin(scores) * math.sqrt(inflation)
        return float(scores[0] - margin), float(scores[0] + margin)

    def at_thresholds(self, outputs: Floats, thresholds: Floats) -> Floats:
        """The score of two classes' probabilities on all rows, at each threshold."""
        judge, scores = copy.copy(self), []
        for threshold in thresholds.tolist():
            judge._target = replace(self._target, threshold=threshold)
            scores.append(judge._score(*self._samples[0], outputs, None))
        return np.array(scores)

    def _margin_over(self, scores: Floats) -> float:
        """The least by which the reference is ahead of these; NaN if they have no score."""
        return float(self._reference[0] - scores[0] - _margin(self._reference - scores))

    def _takes_weights(self, outputs: Floats, answering: Answering | None) -> bool:
        if not type(self._scorer).__module__.startswith("sklearn."):
            parameters = inspect.signature(self._scorer).parameters.values()
            return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
        try:
            self._score(*self._samples[0], outputs, answering)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            return False
        return True

    def _scores(self, outputs: Floats, answering: Answering | None) -> Floats:
        """On all rows, and then without each tenth."""
        scores = [self._score(rows, part, outputs, answering) for rows, part in self._samples]
        return np.array(scores, np.float64)

    def _score(
        self, rows: Indices, part: Part, outputs: Floats, answering: Answering | None
    ) -> float:
        X, target = part.table.source, self._target
        weights = {} if part.weights is None else {"sample_weight": part.weights}
        estimator = _estimator(target, X, outputs[rows], answering)
        try:
            return float(self._scorer(estimator, X, part.y, **weights))
        except ValueError:
            if target.link != "softmax" or (present := target.encode(part.y).any(axis=0)).all():
                raise
        # The scorer takes the classes from y, and these rows lack some. A row of no weight shows
        # it each of those; if it has no score for such a class, the others' shares are scored.
        assert isinstance(target, Labels)
        lacking = target.classes[~present]
        padding = np.r_[np.arange(len(rows)), np.zeros(len(lacking), np.intp)]
        padded, own = (
            part.table.take(padding).source,
            weights.get("sample_weight", np.ones(len(rows))),
        )
        estimator = _estimator(target, padded, outputs[rows][padding], answering)
        y, own = np.r_[np.ravel(part.y), lacking], np.r_[own, np.zeros(len(lacking))]
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            if math.isfinite(score := float(self._scorer(estimator, padded, y, sample_weight=own))):
                return score
        shares = outputs[rows][:, present].clip(np.finfo(float).tiny)
        among = Labels(target.classes[present], "softmax")
        estimator = _estimator(among, X, shares / shares.sum(axis=1, keepdims=True), None)
        return float(self._scorer(estimator, X, part.y, **weights))


def _margin(values: Floats) -> float:
    """Half a 90% interval, from a figure on all rows and then its jackknife values."""
    others = values[1:][np.isfinite(values[1:])]
    freedom = len(others) - 1
    return t_quantile(freedom) * math.sqrt(freedom * np.var(others)) if freedom > 0 else math.inf


def _estimator(target: Target, X: Any, outputs: Floats, answering: Answering | None) -> Any:
    return (_Classifier if isinstance(target, Labels) else _Regressor)(
        target, X, outputs, answering
    )


class _Estimator(BaseEstimator):
    """A network in the form that a scorer calls, with its outputs for the rows X at hand."""

    def __init__(self, target: Any, X: Any, outputs: Floats, answering: Answering | None) -> None:
        self.target, self.X, self.outputs, self.answering = target, X, outputs, answering

    def predict(self, X: Any) -> Any:
        return self.target.decode(self._outputs(X))

    def _outputs(self, X: Any) -> Floats:
        if X is self.X:
            return self.outputs
        if self.answering is None:
            raise ValueError("here, scoring must predict for the very rows that it is given")
        return self.answering(Table.of(X))


class _Regressor(RegressorMixin, _Estimator):
    pass


class _Classifier(ClassifierMixin, _Estimator):
    @property
    def classes_(self) -> Any:
        target = self.target
        return np.tile([0, 1], (target.width, 1)) if target.is_multilabel else target.classes

    def predict_proba(self, X: Any) -> Any:
        return self.target.probabilities(self._outputs(X))
