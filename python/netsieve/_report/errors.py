"""How a network's predictions went wrong on rows that it was not fitted on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from .._base.types import Floats, Indices

Facts = dict[str, Any]
_WORST = 5


class Predictions(NamedTuple):
    rows: Indices  # by which the user finds each row
    actual: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats | None = None  # a classifier's, with a column for each class
    files: list[str] | None = None  # each row's, if the table is a folder


def regression_errors(found: Predictions, targets: list[str]) -> Facts:
    """The worst rows are those furthest off in any target, relative to that target's spread."""
    actual, predicted = as_columns(found)
    errors = np.abs(predicted - actual)
    relative = errors / np.maximum(actual.std(axis=0), np.finfo(float).tiny)
    worst = np.argsort(-relative.max(axis=1), kind="stable")[:_WORST]
    return {
        "mean_absolute_error": dict(zip(targets, errors.mean(axis=0).tolist(), strict=True)),
        "worst_errors": [
            {
                "row": int(found.rows[row]),
                **({"file": found.files[row]} if found.files else {}),
                "target": targets[column],
                "actual": float(actual[row, column]),
                "predicted": float(predicted[row, column]),
            }
            for row, column in zip(worst, relative[worst].argmax(axis=1), strict=True)
        ],
    }


def classification_errors(found: Predictions, classes: NDArray[Any]) -> Facts:
    """``confusion[i][j]`` counts the rows of class i that were called j. The base rate is the
    accuracy of always naming the commonest class. AUC is averaged over the classes present."""
    codes = {label: code for code, label in enumerate(classes.tolist())}
    actual, predicted = (
        np.array([codes[label] for label in np.ravel(labels).tolist()])
        for labels in (found.actual, found.predicted)
    )
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (actual, predicted), 1)
    counts = confusion.sum(axis=1)
    present, auc = np.flatnonzero(counts), None
    if len(present) > 1 and found.probabilities is not None:
        auc = float(
            np.mean([roc_auc_score(actual == c, found.probabilities[:, c]) for c in present])
        )
    return {
        "classes": list(map(str, classes.tolist())),
        "class_counts": counts.tolist(),
        "accuracy": float(confusion.trace() / len(actual)),
        "base_rate": float(counts.max() / len(actual)),
        "auc": auc,
        "recall": [float(confusion[c, c] / n) if n else None for c, n in enumerate(counts)],
        "confusion": confusion.tolist(),
    }


def as_columns(found: Predictions) -> tuple[Floats, Floats]:
    """The actual and the predicted values, each (rows, targets)."""
    shape = len(found.rows), -1
    return np.asarray(found.actual, float).reshape(shape), found.predicted.reshape(shape)
