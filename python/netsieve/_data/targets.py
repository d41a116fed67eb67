"""How the user's y becomes a network's targets, and its outputs become predictions."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import as_floats, check_choice
from .._base.pickling import part
from .._base.types import Floats, Indices
from .categories import refuse_numbers_as_text
from .cells import is_gap
from .columns import standardization
from .kinds import ends_in_nines, gap_codes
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
        values = _without_gap_codes(as_values(y))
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

    def encode(self, y: Any, *, has_gap_codes: bool = False) -> Floats:
        """A gap's code gets an ordinary value; its row must get the weight 0."""
        values = as_values(_in_order(y, self.names))
        values = _without_gap_codes(values) if has_gap_codes else values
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
    """Classification: one logit for the second of two classes, or one for each class. With several
    labels to a row, ``classes`` names them, and each has a logit and a probability of its own.
    Of two classes, the second is predicted where its probability is above ``threshold``."""

    classes: NDArray[Any]
    link: str  # "logistic", "softmax" or "multilabel"
    names: tuple[str, ...] | None = None
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if self.threshold != 0.5 and not (self.is_binary and 0 < self.threshold < 1):
            raise ValueError(
                f"a threshold needs two classes, and must lie between 0 and 1; got {self.threshold}"
            )

    @classmethod
    def fit(cls, y: Any, weights: Floats | None = None) -> "Labels":
        if _as_array(y).shape[1:] not in ((), (1,)):
            flags, names = _as_flags(y), target_names(y)
            if not np.ptp(flags if weights is None else flags[weights > 0], axis=0).any():
                raise ValueError("y has the same labels in every row; a classifier needs others")
            is_named = names and len(set(names)) == len(names)
            return cls(np.array(names if is_named else range(flags.shape[1])), "multilabel", names)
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

    @property
    def is_multilabel(self) -> bool:
        return self.link == "multilabel"

    @property
    def is_binary(self) -> bool:
        """Whether one probability tells the other."""
        return len(self.classes) == 2 and not self.is_multilabel

    @property
    def margin(self) -> float:
        """The threshold, as the amount by which the second logit must exceed the first."""
        return math.log(self.threshold / (1 - self.threshold))

    def encode(self, y: Any) -> Floats:
        if self.is_multilabel:
            flags = _as_flags(_in_order(y, self.names))
            if flags.shape[1] != self.width:
                raise ValueError(
                    f"y has {flags.shape[1]} columns, but the model has {self.width} labels"
                )
            return flags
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
        if self.is_multilabel:
            return (outputs > 0.5).astype(np.int64)
        labels: NDArray[Any] = self.classes[self.chosen(self.probabilities(outputs))]
        return labels

    def chosen(self, probabilities: Floats) -> Indices:
        """The position of each row's predicted class, from (rows, classes)."""
        if self.threshold == 0.5:
            return np.asarray(probabilities.argmax(axis=1))
        return (probabilities[:, 1] > self.threshold).astype(np.intp)


Target: TypeAlias = Values | Labels


def is_classification(y: Any, task: str) -> bool:
    """With "auto": text, boolean, category and two-valued targets are classes, and several columns
    of 0 and 1 are labels."""
    if check_choice("task", task, ("auto", "regression", "classification")) != "auto":
        return task == "classification"
    if _as_array(y).shape[1:] not in ((), (1,)):
        return bool(np.isin(as_values(y), (0, 1)).all())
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


def target_gap_codes(values: Floats) -> dict[int, tuple[float, ...]]:
    """The codes, such as -999, of each column that has any."""
    suspects = np.flatnonzero(ends_in_nines(values)).tolist()
    return {at: codes for at in suspects if (codes := gap_codes(values[:, at]))}


def _without_gap_codes(values: Floats) -> Floats:
    for at, codes in target_gap_codes(values).items():
        is_code, values = np.isin(values[:, at], codes), values.copy()
        values[is_code, at] = values[~is_code, at][0]
    return values


def _as_flags(y: Any) -> Floats:
    array = _as_array(y)
    if not (array.dtype == object and any(map(is_gap, array.flat))):
        others = array[(array != 0) & (array != 1) & (array == array)]
        if others.size:
            raise ValueError(
                f"y must be one column of classes, or columns of 0 and 1 for several labels, but "
                f"its shape is {array.shape} and it holds {others[:1].tolist()[0]!r}"
            )
    return as_values(y)


def _in_order(y: Any, names: tuple[str, ...] | None) -> Any:
    """A frame's columns in the order in which they were fitted."""
    given = target_names(y)
    if names and given and given != names and sorted(given) == sorted(names):
        return y.select(names) if hasattr(type(y), "select") else y[list(names)]
    return y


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
