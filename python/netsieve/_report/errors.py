"""A summary of a model's errors on validation rows. It counts every row, and keeps none."""

from typing import Any, NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.types import Floats, Indices
from .._data.targets import Labels, Target, Values
from .._page.effects import rounded
from .._plots.decisions import Decisions
from .._plots.predictions import MOST_TARGETS, Density

Facts = dict[str, Any]
_WORST = 5
_BARS, _MOST_BINS = 1 / (1 + np.exp(-np.linspace(-12, 12, 193))), 10
_CELLS = 40  # along each side of the picture of predicted against actual values


@part
class Errors(NamedTuple):
    figures: Facts  # a regression's refer to each target by its position
    densities: tuple[Density, ...] = ()
    decisions: Decisions | None = None


def errors_of(
    target: Target, y: Any, outputs: Floats, weights: Floats | None, rows: Indices
) -> Errors:
    """``outputs`` have been through the link, and ``rows`` are the rows' positions in X. Means and
    rates are weighted, and counts are not."""
    wanted, weights = target.encode(y), np.ones(len(rows)) if weights is None else weights
    if isinstance(target, Labels):
        summary = _of_labels if target.is_multilabel else _of_classes
        curves = _decisions(target, wanted, outputs, weights) if target.is_binary else None
        return Errors(summary(target, wanted, outputs, weights), (), curves)
    return _of_values(target, wanted, outputs, weights, rows)


def _of_values(
    target: Values, wanted: Floats, outputs: Floats, weights: Floats, rows: Indices
) -> Errors:
    """The worst rows are those furthest off in any target, relative to that target's spread."""
    actual, predicted = (target.decode(part).reshape(part.shape) for part in (wanted, outputs))
    errors = predicted - actual
    relative = np.abs(errors) / np.where(np.ptp(actual, axis=0) > 0, actual.std(axis=0), np.inf)
    worst = np.argsort(-relative.max(axis=1), kind="stable")[:_WORST]
    figures = {
        "mean_absolute_error": np.average(np.abs(errors), 0, weights).tolist(),
        "worst_errors": [
            {"row": int(rows[row]), "target": at, "error": float(f"{errors[row, at]:.3g}")}
            for row, at in zip(worst, relative[worst].argmax(axis=1).tolist(), strict=True)
        ],
    }
    return Errors(figures, tuple(map(_density, actual.T[:MOST_TARGETS], predicted.T)))


def _density(actual: Floats, predicted: Floats) -> Density:
    low, high = min(actual.min(), predicted.min()), max(actual.max(), predicted.max())
    margin = (high - low) / _CELLS or 0.1 * abs(high) or 1.0
    low, high = rounded(np.array([low - margin, high + margin]), margin).tolist()
    cells = ((np.array([predicted, actual]) - low) / (high - low) * _CELLS).astype(np.intp)
    counts = np.zeros((_CELLS, _CELLS), np.int32)
    np.add.at(counts, tuple(cells.clip(0, _CELLS - 1)), 1)
    return Density(low, high, counts)


def _of_labels(target: Labels, wanted: Floats, outputs: Floats, weights: Floats) -> Facts:
    """Each label is a question of two classes."""
    either = Labels(np.array([0, 1]), "logistic")
    each = [
        _of_classes(either, wanted[:, [j]], outputs[:, [j]], weights) for j in range(target.width)
    ]
    return {"labels": dict(zip(map(str, target.classes.tolist()), each, strict=True))}


def _of_classes(target: Labels, wanted: Floats, outputs: Floats, weights: Floats) -> Facts:
    """``confusion[i][j]`` counts the rows of class i that were called j. The base rate is the
    accuracy of always naming the commonest class. AUC is averaged over the classes present."""
    from sklearn.metrics import roc_auc_score

    count, shares = len(target.classes), target.probabilities(outputs)
    actual = target.probabilities(wanted).argmax(axis=1)
    called = target.probabilities(target.encode(target.decode(outputs))).argmax(axis=1)
    confusion = np.bincount(actual * count + called, minlength=count**2).reshape(count, count)
    totals, hits = (np.bincount(actual, w, count) for w in (weights, weights * (actual == called)))
    present = np.flatnonzero(totals)
    ranked = present[1:] if count == 2 or len(present) == 1 else present
    areas = [roc_auc_score(actual == c, shares[:, c], sample_weight=weights) for c in ranked]
    return {
        "classes": list(map(str, target.classes.tolist())),
        "class_counts": confusion.sum(axis=1).tolist(),
        "accuracy": float(hits.sum() / totals.sum()),
        "base_rate": float(totals.max() / totals.sum()),
        "auc": float(np.mean(areas)) if areas else None,
        "recall": [float(h / n) if n else None for h, n in zip(hits, totals, strict=True)],
        "confusion": confusion.tolist(),
        "threshold": target.threshold if target.is_binary else None,
    }


def _decisions(
    target: Labels, wanted: Floats, outputs: Floats, weights: Floats
) -> Decisions | None:
    """For the rarer of two classes, on a fixed grid of probabilities."""
    labels, shares = target.probabilities(wanted), target.probabilities(outputs)
    rare = int(np.average(labels[:, 1], weights=weights) <= 0.5)
    own, probabilities = weights * labels[:, rare], shares[:, rare]
    if not own.any():
        return None
    cells = np.searchsorted(_BARS, probabilities)
    rows, hits, claimed, counts = (
        np.bincount(cells, each, len(_BARS) + 1)
        for each in (weights, own, weights * probabilities, None)
    )
    called, found = (each[::-1].cumsum()[::-1] for each in (rows, hits))
    curve = np.array([found / found[0], found / called.clip(1e-300)])[:, called > 0]
    # Each bin holds about as many of the class as the others, by the model's own word.
    count = int(np.clip(np.sqrt(np.count_nonzero(own)), 2, _MOST_BINS))
    bins = (count * (claimed.cumsum() - claimed / 2) / max(claimed.sum(), 1e-300)).astype(np.intp)
    total, claimed, hits, counts = (
        np.bincount(bins, each) for each in (rows, claimed, hits, counts)
    )
    calibration = np.array([claimed, hits, counts * total])[:, total > 0] / total[total > 0]
    is_called = target.chosen(shares) == rare
    precision = (
        own[is_called].sum() / weights[is_called].sum() if weights[is_called].any() else np.nan
    )
    chosen = float(own[is_called].sum() / own.sum()), float(precision)
    share, mean = own.sum() / weights.sum(), np.average(probabilities, weights=weights)
    name = str(target.classes.tolist()[rare])
    return Decisions(name, float(share), float(mean), curve.round(3), chosen, calibration.round(4))
