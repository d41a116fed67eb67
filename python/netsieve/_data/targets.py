"""How the user's y becomes a network's targets, and its outputs become predictions."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import as_floats, check_choice
from .._base.pickling import part
from .._base.types import Floats
from .categories import refuse_numbers_as_text
from .cells import is_gap
from .columns import standardization
from .series import as_array, column_values, is_declared_categorical
from .table import labels_of, series_of

MOST_CLASSES = 1000
# Each function of the targets that a network may predict, and its inverse.
TRANSFORMS: dict[str, tuple[Any, Any]] = {"log": (np.log, np.exp), "log1p": (np.log1p, np.expm1)}
LOGITS_HINT = "if its outputs are logits, say so with as_network(model, classes=...)"


@part
@dataclass(frozen=True, eq=False)
class Values:
    """Regression: a prediction is ``output * scale + offset``, with ``transform`` then undone."""

    offset: Floats
    scale: Floats
    names: tuple[str, ...] | None = None
    transform: str | None = None  # one of TRANSFORMS
    link: ClassVar[str] = "identity"

    @classmethod
    def fit(
        cls,
        y: Any,
        weights: Floats | None = None,
        transform: str | None = None,
        *,
        robust: bool = False,
    ) -> "Values":
        """A ``robust`` scale is that of the middle nine tenths, for a loss that outliers do not
        dominate."""
        values = as_values(y)
        if transform is not None:
            values = _transformed(values, check_choice("target_transform", transform, TRANSFORMS))
        if robust:
            counted = values if weights is None else values[weights > 0]
            low, high = np.quantile(counted, [0.05, 0.95], axis=0)
            values = np.where(low < high, values.clip(low, high), values)
        return cls(*standardization(values, weights), target_names(y), transform)

    @property
    def width(self) -> int:
        return len(self.offset)

    def encode(self, y: Any) -> Floats:
        names = target_names(y)
        if self.names and names and names != self.names and sorted(names) == sorted(self.names):
            y = y.select(self.names) if hasattr(type(y), "select") else y[list(self.names)]
        values = as_values(y)
        if values.shape[1] != self.width:
            raise ValueError(
                f"y has {values.shape[1]} columns, but the model has {self.width} outputs; "
                f"{LOGITS_HINT}"
            )
        if self.transform:
            values = _transformed(values, self.transform)
        return (values - self.offset) / self.scale

    def decode(self, outputs: Floats) -> Floats:
        """Refuses a prediction that overflows."""
        if outputs.size == 1 and not self.transform:  # Python is quicker than NumPy with one value
            value = outputs.item() * self.scale.item() + self.offset.item()
            if math.isfinite(value):
                return np.array([value])
        try:
            with np.errstate(over="raise"):
                values: Floats = outputs * self.scale + self.offset
                values = TRANSFORMS[self.transform][1](values) if self.transform else values
        except FloatingPointError:
            raise ValueError(
                "a prediction overflows, since X lies far from the rows that the model was "
                "fitted on"
            ) from None
        return values.ravel() if self.width == 1 else values

    def performance(self, outputs: Floats, targets: Floats, weights: Floats | None) -> float:
        """R² in raw units, averaged over the outputs that vary, from encoded (rows, outputs)."""
        if weights is not None:
            counted = weights > 0
            outputs, targets, weights = outputs[counted], targets[counted], weights[counted]
        predicted, wanted = (self.decode(part).reshape(part.shape) for part in (outputs, targets))
        varies = np.ptp(wanted, axis=0) > 0
        if not varies.any():
            raise ValueError("y is constant, so performance has no meaning")
        scales = standardization(wanted, weights)[1]
        with np.errstate(over="ignore"):
            errors = np.average(((predicted - wanted) / scales) ** 2, axis=0, weights=weights)
        return 1 - float(errors[varies].mean())


@part
@dataclass(frozen=True, eq=False)
class Labels:
    """Classification: one logit for the second of two classes, or one for each class."""

    classes: NDArray[Any]
    link: str  # "logistic" or "softmax"
    names: tuple[str, ...] | None = None

    @classmethod
    def fit(cls, y: Any, weights: Floats | None = None) -> "Labels":
        labels = as_labels(y)
        try:
            classes = np.unique(labels)
        except TypeError:
            raise TypeError("y mixes text and numbers; give labels of one type") from None
        if len(classes if weights is None else np.unique(labels[weights > 0])) < 2:
            raise ValueError("y has only one class; a classifier needs at least two")
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes)} classes, and the limit is {MOST_CLASSES}; if it is a "
                "quantity, convert it to numbers and regress it"
            )
        return cls(classes, "logistic" if len(classes) == 2 else "softmax", target_names(y))

    @property
    def width(self) -> int:
        return 1 if self.link == "logistic" else len(self.classes)

    def encode(self, y: Any) -> Floats:
        lookup = {label: code for code, label in enumerate(self.classes.tolist())}
        try:
            codes = np.array([lookup[label] for label in as_labels(y).tolist()])
        except KeyError as error:
            raise ValueError(f"y holds {error}, which is not one of the model's classes") from None
        wanted = np.arange(len(self.classes))[-self.width :]
        targets: Floats = (codes[:, None] == wanted).astype(np.float64)
        return targets

    def probabilities(self, outputs: Floats) -> Floats:
        """(rows, classes), from outputs that have been through the link."""
        return np.concatenate((1.0 - outputs, outputs), 1) if self.link == "logistic" else outputs

    def decode(self, outputs: Floats) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes[self.probabilities(outputs).argmax(axis=1)]
        return labels


Target: TypeAlias = Values | Labels


def is_classification(y: Any, task: str) -> bool:
    """With "auto": text, boolean, category and two-valued targets are classes."""
    if check_choice("task", task, ("auto", "regression", "classification")) != "auto":
        return task == "classification"
    if _as_array(y).shape[1:] not in ((), (1,)):
        return False
    labels = as_labels(y)
    if is_declared_categorical(_only_column(y)):
        return True
    if labels.dtype.kind not in "iuf":
        refuse_numbers_as_text("y", dict.fromkeys(labels.tolist()))
        return True
    return len(np.unique(labels)) == 2


def target_names(y: Any) -> tuple[str, ...] | None:
    labels: list[Any] = labels_of(y) if hasattr(y, "columns") else [getattr(y, "name", None)]
    return tuple(labels) if all(isinstance(label, str) and label for label in labels) else None


def _as_array(y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("this requires y to be passed, but the target y is None")
    array = as_array(y)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"y must be a non-empty vector or matrix, but its shape is {array.shape}")
    return array


def as_values(y: Any) -> Floats:
    array = _as_array(y)
    if array.dtype == object and any(map(is_gap, array.flat)):
        raise ValueError("y contains missing values; remove those rows")
    return as_floats("y", array).reshape(len(array), -1)


def _transformed(values: Floats, transform: str) -> Floats:
    least = -1 if transform == "log1p" else 0
    if values.min() <= least:
        raise ValueError(f"y holds {values.min():g}, but {transform} needs values above {least}")
    transformed: Floats = TRANSFORMS[transform][0](values)
    return transformed


def _only_column(y: Any) -> Any:
    if hasattr(y, "columns"):
        return series_of(y, 0)
    return y if hasattr(y, "isna") or is_declared_categorical(y) else np.ravel(as_array(y))


def as_labels(y: Any) -> NDArray[Any]:
    array = _as_array(y)
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must be one column of class labels, but its shape is {array.shape}")
    values = column_values(_only_column(y), "y")
    if values.dtype != object:
        as_floats("y", values)
    elif any(label is None for label in values):
        raise ValueError("y contains missing values; remove those rows")
    if array.dtype != object:
        return array.ravel()
    # Whole numbers and booleans held as objects keep their type.
    return values if values.dtype == object else np.array(array.ravel().tolist())


def plain_target(outputs: int, classes: ArrayLike | None) -> Target:
    """Unscaled values, or logits for ``classes``."""
    if classes is None:
        return Values(np.zeros(outputs), np.ones(outputs))
    labels = np.array(classes)
    if labels.shape != (max(outputs, 2),) or len(set(labels.tolist())) != len(labels):
        raise ValueError(f"classes must hold {max(outputs, 2)} different labels, got {classes!r}")
    return Labels(labels, "logistic" if outputs == 1 else "softmax")
