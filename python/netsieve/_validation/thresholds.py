"""The probability above which the second of two classes is best predicted, for a scorer."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from .._base.types import Floats
from .._data.targets import Labels
from .judge import Design
from .parts import Part
from .scoring import ScorerJudge, judge_for

# The thresholds that are tried, as logits. Few rows of a rare class make a jagged score, so it is
# averaged over about this distance.
_STEP, _FARTHEST, _SMOOTHING = 0.25, 9.0, 0.25
_AS_GOOD = 0.002  # of the gain over 0.5


def scores_decisions(scoring: Any, part: Part, target: Labels) -> bool:
    """Whether the threshold matters to the scorer, by a trial on nearly certain answers."""
    outputs = 0.2 + 0.6 * part.labels(target).targets
    try:
        scores = _scores(scoring, part, target, outputs, np.array([0.1, 0.5, 0.9]))
    except ValueError:  # it makes rows of its own
        return False
    return len(np.unique(scores)) > 1


def best_threshold(
    scoring: Any, part: Part, target: Labels, outputs: Floats, slack: float
) -> float:
    """From probabilities of models that have not seen these rows. It stays 0.5 unless another
    gains more than ``slack``. Of those that are as good, as for recall, the nearest is taken."""
    logits = np.arange(-_FARTHEST, _FARTHEST + _STEP, _STEP)
    thresholds = np.array([float(f"{own:.4g}") for own in expit(logits)])
    scores = _scores(scoring, _typical(part, target, outputs), target, outputs, thresholds)
    if not (is_scored := np.isfinite(scores)).any():
        return 0.5
    scores = np.where(is_scored, scores, scores[is_scored].min())
    smooth = gaussian_filter1d(scores, _SMOOTHING / _STEP, mode="nearest")
    if (gain := smooth.max() - smooth[logits == 0][0]) <= slack:
        return 0.5
    close = np.flatnonzero(smooth >= smooth.max() - _AS_GOOD * gain)
    return float(thresholds[close[np.abs(logits[close]).argmin()]])


def _typical(part: Part, target: Labels, outputs: Floats) -> Part:
    """The rows with labels free of chance. A logistic curve in the outputs' logits gives each row
    its probability, and from the least likely up, a row is a case each time that their sum passes
    a whole number. The curve has two parameters, where the best cut of the real labels would
    follow each of a few cases."""
    logits, data = logit(outputs[:, -1:]).clip(-2 * _FARTHEST, 2 * _FARTHEST), part.labels(target)
    if not np.ptp(data.targets[:, -1]):
        return part
    weights = None if data.weights is None else data.weights / data.weights.mean()
    curve = LogisticRegression().fit(logits, data.targets[:, -1], weights)
    order, labels = np.argsort(logits[:, 0], kind="stable"), np.empty(len(logits), np.intp)
    labels[order] = np.diff(
        np.rint(curve.predict_proba(logits[order])[:, 1].cumsum()), prepend=0
    ).clip(0, 1)
    return replace(part, y=target.classes[labels]) if np.ptp(labels) else part


def _scores(
    scoring: Any, part: Part, target: Labels, outputs: Floats, thresholds: Floats
) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # of a class that is never predicted
        judge = judge_for(part, target, "squared_error", scoring, Design(), outputs, outputs)
        assert isinstance(judge, ScorerJudge)
        return judge.at_thresholds(outputs, thresholds)
