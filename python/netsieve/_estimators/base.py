"""What every estimator with a ``network_`` shares."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from .._base.types import Data, Floats, Indices, Layers
from .._base.warning import NetsieveWarning, warn_user, warns_once
from .._data.encoding import Encoding
from .._data.rows import encode_validation, fit_rows
from .._data.table import Table, labels_of
from .._data.targets import Target
from .._model.model import Model, model_of
from .._model.posterior import Posterior
from .._network import network_of
from .._network.network import Network
from .._validation.grouping import Grouping, find_grouping
from .fitted_rows import FittedRows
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


class Outcome(NamedTuple):
    attributes: dict[str, Any]
    held: Indices | None = None  # rows that the network was not fitted to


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
    follows_trends: bool = True,
) -> Prepared:
    """The few rows that hold a wild cell get the weight 0."""
    table = Table.of(X)
    encoding, target, data = fit_rows(
        table,
        y,
        sample_weight,
        classify=classify,
        extrapolate=extrapolate,
        target_transform=target_transform,
        robust=check_loss(loss) != LOSSES[0],
        follows_trends=follows_trends,
    )
    grouping = find_grouping(table, encoding, data, cv_groups)
    return Prepared(table, encoding, target, grouping.distinct(data), grouping)


class ColumnVectorWarning(NetsieveWarning, DataConversionWarning):
    """scikit-learn's checks look for its own class's name."""

    def __repr__(self) -> str:
        return f"DataConversionWarning({self.args[0]!r})"


def check_labels(y: Any) -> None:
    """What scikit-learn expects a classifier to say of its y."""
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected"
        warn_user(ColumnVectorWarning(message))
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


class FitsOneNetwork:
    """The ``fit`` of the estimators that train or grow a network."""

    _prepare: Callable[..., Prepared]
    _rows_: tuple[Any, ...] | None = None  # the fields of ``FittedRows``

    @warns_once
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_data: Any = None,
        cv_groups: Any = None,
    ) -> Self:
        """Fit to an array or a DataFrame.

        ``validation_data``, an (X, y) or (X, y, sample_weight), takes the place of the rows that
        the fit would hold out. ``cv_groups`` gives each row's subject, site or batch, which no
        split then parts. Without it, copies, clusters and neighbours in time are looked for.
        """
        prepared = self._prepare(X, y, sample_weight, cv_groups)
        attributes, held = self._fit(prepared, validation_data)
        rows = FittedRows.of(model_of(attributes["network_"]), prepared.data, held)
        set_fitted(self, prepared.table, **attributes, _rows_=rows and tuple(rows))
        return self

    def _fit(self, prepared: Prepared, validation_data: Any) -> Outcome:
        raise NotImplementedError


class NetworkRegressor(RegressorMixin, Estimator):
    """A regressor whose ``fit`` leaves a ``network_``."""

    network_: Network
    extrapolate: bool
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any, cv_groups: Any = None) -> Prepared:
        # Gaussian and saturating units cannot carry a trend on, so they stay within the range.
        return prepare(
            X,
            y,
            sample_weight,
            classify=False,
            extrapolate=self.extrapolate,
            cv_groups=cv_groups,
            follows_trends=False,
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Values of shape (rows,), or (rows, outputs) for several outputs."""
        check_is_fitted(self)
        return self.network_.predict(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class NetworkClassifier(ClassifierMixin, Estimator):
    """The same for a classifier."""

    network_: Network
    extrapolate: bool
    n_jobs: int | None

    def _prepare(self, X: Any, y: Any, sample_weight: Any, cv_groups: Any = None) -> Prepared:
        check_labels(y)
        return prepare(
            X, y, sample_weight, classify=True, extrapolate=self.extrapolate, cv_groups=cv_groups
        )

    @property
    def classes_(self) -> NDArray[Any] | None:
        """The labels, in the order of ``predict_proba``. With several labels to a row, it holds
        0 and 1 for each, which is how scikit-learn's scorers know that case."""
        check_is_fitted(self)
        if (target := model_of(self.network_).target).link == "multilabel":
            return np.tile([0, 1], (target.width, 1))
        return self.network_.classes

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label: the most probable, or by the network's ``threshold``."""
        check_is_fitted(self)
        return self.network_.predict(X, n_jobs=self.n_jobs)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (rows, classes)."""
        check_is_fitted(self)
        return self.network_.predict_proba(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
