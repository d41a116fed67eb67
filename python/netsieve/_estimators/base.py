"""What every estimator with a ``network_`` shares."""

import inspect
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from .._base.checks import check_flag, check_sample_weight
from .._base.types import Data, Floats, Layers
from .._data.encoding import Encoding
from .._data.rows import check_same_rows, encode_validation, warn_of_wild_targets, without_wild_rows
from .._data.table import Table, labels_of
from .._data.targets import Labels, Target, Values
from .._model.model import Model
from .._model.posterior import Posterior
from .._network import network_of
from .._network.network import Network
from .._validation.grouping import Grouping, find_grouping
from .training import LOSSES, check_loss


class Prepared(NamedTuple):
    """The user's rows, standardised, with what turns new rows into the same form."""

    table: Table
    encoding: Encoding
    target: Target
    data: Data  # with the clusters of ``grouping``, and with copies merged into one row's weight
    grouping: Grouping

    def validation(self, validation_data: Any) -> Data | None:
        if validation_data is None:
            return None
        return encode_validation(self.encoding, self.target, validation_data)

    def network(self, layers: Layers, posterior: Posterior | None = None) -> Network:
        return network_of(Model(self.encoding, layers, self.target, posterior))


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    classify: bool,
    extrapolate: bool = False,
    target_transform: str | None = None,
    loss: str = "squared_error",
    cv_groups: Any = None,
) -> Prepared:
    """The few rows that hold a wild cell get the weight 0."""
    extrapolate, is_squared = check_flag("extrapolate", extrapolate), check_loss(loss) == LOSSES[0]
    if classify and (target_transform is not None or not is_squared):
        raise ValueError("loss and target_transform are for regression, but y holds classes")
    table = Table.of(X)
    check_same_rows(table, y)
    weights = check_sample_weight(sample_weight, table.n_rows)
    target: Target = (
        Labels.fit(y, weights)
        if classify
        else Values.fit(y, weights, target_transform, robust=not is_squared)
    )
    targets = np.ascontiguousarray(target.encode(y))
    encoding = Encoding.fit(table, weights, targets, extrapolate=extrapolate)
    features = encoding.transform(table, warn=False)
    data = Data(features, targets, without_wild_rows(encoding, table, weights), target.link)
    if is_squared:
        warn_of_wild_targets(target, data)
    grouping = find_grouping(table, encoding, data, cv_groups)
    return Prepared(table, encoding, target, grouping.distinct(data), grouping)


def check_labels(y: Any) -> None:
    """What scikit-learn expects a classifier to say of its y."""
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    if labels.dtype.kind == "f":
        values = np.unique(labels[np.isfinite(labels)])
        if len(values) > 2 and (values != np.round(values)).any():
            raise ValueError("Unknown label type: y is continuous; use a regressor")


def set_fitted(estimator: BaseEstimator, table: Table, **attributes: Any) -> None:
    """Replace all fitted attributes at once, so that a fit that fails or is interrupted before
    this leaves the estimator as it was."""
    attributes["n_features_in_"] = table.n_columns
    if table.names is not None and table.names == tuple(labels_of(table.source)):  # text labels
        attributes["feature_names_in_"] = np.array(table.names, dtype=object)
    state = {name: value for name, value in vars(estimator).items() if not name.endswith("_")}
    estimator.__dict__ = state | attributes


class Estimator(BaseEstimator):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Parameters that are newer than a pickle take their defaults."""
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        super().__setstate__(defaults | state)


class NetworkRegressor(RegressorMixin, Estimator):
    """A regressor whose ``fit`` calls ``_prepare``, and ``set_fitted`` with a ``network_``."""

    network_: Network
    extrapolate: bool
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Prepared:
        return prepare(X, y, sample_weight, classify=False, extrapolate=self.extrapolate)

    def predict(self, X: Any) -> NDArray[Any]:
        """Values of shape (rows,), or (rows, outputs) for several outputs."""
        check_is_fitted(self)
        return self.network_.predict(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = True
        return tags


class NetworkClassifier(ClassifierMixin, Estimator):
    """The same for a classifier."""

    network_: Network
    extrapolate: bool
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Prepared:
        check_labels(y)
        return prepare(X, y, sample_weight, classify=True, extrapolate=self.extrapolate)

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
