"""What every estimator with a ``network_`` shares."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ._checks import check_sample_weight
from ._encoding import Encoding
from ._network import Network, check_same_rows, encode
from ._table import Table
from ._targets import Labels, Target, Values
from ._types import Data, Floats


class Prepared(NamedTuple):
    """The user's rows, standardised, with what turns new rows into the same form."""

    table: Table
    encoding: Encoding
    target: Target
    data: Data


def prepare(X: Any, y: Any, sample_weight: Any, *, classify: bool) -> Prepared:
    table = Table.of(X)
    check_same_rows(table, y)
    weights = check_sample_weight(sample_weight, table.n_rows)
    target = (Labels if classify else Values).fit(y, weights)
    encoding = Encoding.fit(table, weights)
    return Prepared(table, encoding, target, encode(encoding, target, table, y, weights))


def set_fitted(estimator: BaseEstimator, table: Table, **attributes: Any) -> None:
    """Replace all fitted attributes at once, so that a fit that fails or is interrupted before
    this leaves the estimator as it was."""
    attributes["n_features_in_"] = table.n_columns
    if table.names is not None and table.names == tuple(table.source.columns):  # text labels
        attributes["feature_names_in_"] = np.array(table.names, dtype=object)
    state = {name: value for name, value in vars(estimator).items() if not name.endswith("_")}
    estimator.__dict__ = state | attributes


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """A regressor whose ``fit`` calls ``_prepare``, and ``set_fitted`` with a ``network_``."""

    network_: Network
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Prepared:
        return prepare(X, y, sample_weight, classify=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Values of shape (rows,), or (rows, outputs) for several outputs."""
        check_is_fitted(self)
        return self.network_.predict(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """The same for a classifier."""

    network_: Network
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Prepared:
        labels = np.asarray(y)
        if labels.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        if labels.dtype.kind == "f":
            values = np.unique(labels[np.isfinite(labels)])
            if len(values) > 2 and (values != np.round(values)).any():
                raise ValueError("Unknown label type: y is continuous; use a regressor")
        return prepare(X, y, sample_weight, classify=True)

    @property
    def classes_(self) -> NDArray[Any] | None:
        """The labels, in the order of ``predict_proba``."""
        check_is_fitted(self)
        return self.network_.classes

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row."""
        check_is_fitted(self)
        return self.network_.predict(X, n_jobs=self.n_jobs)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (rows, classes)."""
        check_is_fitted(self)
        return self.network_.predict_proba(X, n_jobs=self.n_jobs)
