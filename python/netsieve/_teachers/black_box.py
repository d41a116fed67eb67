"""Any fitted model or function, as a source of predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._base.checks import as_floats
from .._base.runtime import runtime_for
from .._base.types import Data, Floats
from .._data.table import Table
from .._data.targets import Labels, Target, is_classification
from .._formats.chain.values import NoChain
from .._model.forward import linked
from .._model.model import Model
from .._network import as_model
from .._network.convert import as_function
from .._network.quantized import QuantizedNetwork
from .._validation.answers import restated
from .calibration import shifted, shifts_for

# The first is XGBoost's: its booster's ``predict`` takes only its own matrix type.
_METHODS = ("inplace_predict", "predict", "__call__")
_ARGUMENT = "the model's predictions"


def is_fitted(model: Any) -> bool:
    """False only for an estimator that is still to be fitted."""
    try:
        if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def imported(model: Any, table: Table) -> Model | None:
    """The model on the table's columns, or None if it predicts but is no network."""
    try:
        plain = as_model(model, table.n_columns)
    except NoChain:
        return None
    except (TypeError, ValueError):
        if not is_fitted(model) or not any(hasattr(model, name) for name in _METHODS):
            raise
        return None
    return plain.aligned(table)


def classifies(model: Any, y: Any, task: str) -> bool:
    """The model's own task or, if it does not say, that of ``task`` and y."""
    if isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model)):
        return bool(is_classifier(model))
    if isinstance(model, QuantizedNetwork):
        return model.classes is not None
    return hasattr(model, "predict_proba") or is_classification(y, task)


@dataclass(frozen=True, eq=False)
class BlackBox:
    """Gives a model's predictions as a network with this ``target`` would: scaled values, or
    probabilities."""

    predict: Callable[[Any], Any]
    target: Target
    classes: Any = None  # the labels of the model's columns, if it names them
    form: str = "values"  # or "probabilities", "logits", "labels" or a network's "outputs"
    confusion: Floats | None = None  # for "labels": each class's share, given the model's label
    least: Floats | None = None  # the smallest values of y, if they go through a logarithm
    shifts: Floats | None = None  # of a classifier's logits, which calibrate it

    @classmethod
    def of_network(cls, model: Model, target: Target, n_jobs: int | None) -> "BlackBox":
        def outputs(table: Table) -> Floats:
            features = model.encoding.transform(table, warn=False)
            own = _core.predict(model.layers, features, model.target.link, runtime_for(n_jobs))
            return restated(own, model.target, target)

        return cls(outputs, target, form="outputs")

    @classmethod
    def of(cls, model: Any, target: Target, table: Table, data: Data) -> "BlackBox":
        """``data`` holds the table's rows. They show what a classifier's outputs are, and how
        far a bare label can be trusted."""
        model = as_function(model, table, isinstance(target, Labels)) or model
        names = ("predict_proba", *_METHODS) if isinstance(target, Labels) else _METHODS
        box = cls(next(getattr(model, name) for name in names if hasattr(model, name)), target)
        if not isinstance(target, Labels):
            least = target.decode(data.targets.min(axis=0, keepdims=True))
            return replace(box, least=least) if target.transform else box
        if target.is_multilabel:
            given = box._predictions(table)
            return replace(
                box, form="probabilities" if 0 <= given.min() <= given.max() <= 1 else "logits"
            )
        box = replace(box, classes=getattr(model, "classes_", getattr(model, "classes", None)))
        given = box._predictions(table)
        if given.shape[1] == 1 and set(given[:, 0].tolist()) <= set(target.classes.tolist()):
            chosen, actual = map(target.probabilities, (target.encode(given), data.targets))
            # Laplace's rule keeps a label that was never wrong here from counting as certain.
            counts = chosen.T @ actual + 1 / len(target.classes)
            return replace(box, form="labels", confusion=counts / counts.sum(axis=1)[:, None])
        if given.dtype.kind not in "iuf":
            raise ValueError(f"the model predicts {given[0, 0]!r}, but y has other labels")
        sums_to_one = given.shape[1] == 1 or np.allclose(given.sum(axis=1), 1, atol=1e-3)
        are_shares = given.min() >= 0 and given.max() <= 1 and sums_to_one
        return replace(box, form="probabilities" if are_shares else "logits")

    def outputs(self, table: Table) -> Floats:
        """(rows, the target's width)."""
        outputs = self._as_given(table)
        return outputs if self.shifts is None else shifted(outputs, self.shifts, self.target.link)

    def calibrated(self, table: Table, data: Data) -> "BlackBox":
        """With the class shares of ``data``, which holds the table's rows."""
        if not isinstance(self.target, Labels):
            return self
        return replace(self, shifts=shifts_for(self._as_given(table), data, are_labels=True))

    def _as_given(self, table: Table) -> Floats:
        if self.form == "outputs":
            return np.asarray(self.predict(table))
        given, target = self._predictions(table), self.target
        if target.link == "multilabel":
            if given.shape[1] != target.width:
                raise ValueError(
                    f"the model gives {given.shape[1]} labels, but y has {target.width}"
                )
            values = as_floats(_ARGUMENT, given)
            return linked(target.link, values) if self.form == "logits" else values.clip(0, 1)
        if not isinstance(target, Labels):
            if given.shape[1] != target.width:
                raise ValueError(
                    f"the model has {given.shape[1]} outputs, but y has {target.width} columns; "
                    'if they are for classes, say task="classification"'
                )
            values = as_floats(_ARGUMENT, given)
            return target.encode(values if self.least is None else np.maximum(values, self.least))
        if self.confusion is not None:
            shares = target.probabilities(target.encode(given)) @ self.confusion
        else:
            shares = self._probabilities(as_floats(_ARGUMENT, given), target)
        return np.ascontiguousarray(shares[:, -target.width :])

    def _probabilities(self, given: Floats, target: Labels) -> Floats:
        """One column for each of the target's classes."""
        if given.shape[1] == 1:
            given = np.hstack([np.zeros_like(given) if self.form == "logits" else 1 - given, given])
        if self.form == "logits":
            given = np.exp(given - given.max(axis=1, keepdims=True))
        own = np.asarray(target.classes if self.classes is None else self.classes).tolist()
        matches = np.array([[a == b for b in target.classes.tolist()] for a in own], np.float64)
        if len(own) != given.shape[1] or matches.sum() < 2:
            raise ValueError(
                f"the model gives {given.shape[1]} probabilities, for the classes {own[:10]}, "
                f"but y holds {target.classes[:10].tolist()}"
            )
        shares = (given.clip(0) @ matches).clip(np.finfo(float).tiny)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _predictions(self, table: Table) -> np.ndarray:
        given = self.predict(table.source)
        if self.target.link == "multilabel" and isinstance(given, list):  # a matrix for each label
            given = np.column_stack([np.asarray(own)[:, -1] for own in given])
        given = np.asarray(given)
        if given.ndim not in (1, 2) or len(given) != table.n_rows:
            raise ValueError(
                f"the model must give one prediction for each row, but for {table.n_rows} rows "
                f"it gave the shape {given.shape}"
            )
        return given.reshape(len(given), -1)
