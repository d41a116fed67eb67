"""Networks from scikit-learn's models, and from our estimators inside its wrappers."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils.validation import check_is_fitted

from ..._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.table import default_names
from ..._data.targets import Values
from ..._model.model import HoldsModel, Model, model_of
from ..subclasses import check_unchanged
from .categories import encode_as
from .signals import Signal, fold
from .steps import check_width, flattened, rule_for, transform


def from_sklearn(model: Any) -> Model:
    *steps, last = list(flattened(model)) or [model]
    network = _from_predictor(last)
    if not steps:
        return network
    raw = _raw_columns(steps, last)
    signals = [Signal(source) for source in range(len(raw.columns))]
    for step in steps:
        signals = transform(step, signals)
    check_width(last, len(network.encoding.columns), signals)
    pairs = zip(network.encoding.columns, signals, strict=True)
    features = [feature for column, signal in pairs for feature in _features(column, signal)]
    encoding, first = fold(features, network.layers[0], raw)
    return replace(network, encoding=encoding, layers=(first, *network.layers[1:]))


def _from_predictor(model: Any) -> Model:
    name = type(model).__name__
    for kind in (MLPRegressor, MLPClassifier, TransformedTargetRegressor):
        if isinstance(model, kind):
            check_unchanged(model, kind)
            check_is_fitted(model)
            return _with_target(model) if kind is TransformedTargetRegressor else _from_mlp(model)
    if isinstance(network := getattr(model, "network_", model), HoldsModel):
        return model_of(network)
    if isinstance(model, BaseEstimator):
        if hasattr(model, "refit") and hasattr(model, "estimator"):
            return _from_search(model)
        if type(model).__module__ == "netsieve":
            check_is_fitted(model)
    raise TypeError(
        "model must be a Network, a fitted MLP of netsieve or scikit-learn (alone or at the end "
        f"of a Pipeline), or a torch.nn.Sequential; got {name}"
        + ("; read a saved network with netsieve.load" if isinstance(model, str) else "")
    )


def _from_search(search: Any) -> Model:
    check_unchanged(search, GridSearchCV)
    check_is_fitted(search)
    if not hasattr(search, "best_estimator_"):
        raise ValueError(f"{type(search).__name__} has no best_estimator_; fit it with refit=True")
    return from_sklearn(search.best_estimator_)


def _from_mlp(mlp: Any) -> Model:
    name, link = type(mlp).__name__, mlp.out_activation_
    if link not in ("identity", "logistic", "softmax"):
        raise ValueError(
            f"cannot import {name}(loss={mlp.loss!r}): its output goes through {link}, and a "
            "network's is linear"
        )
    if link == "logistic" and mlp.n_outputs_ > 1:
        raise ValueError(f"cannot import a multilabel {name}; fit one classifier for each label")
    return Model.dense(
        mlp.coefs_,
        mlp.intercepts_,
        mlp.activation,
        classes=getattr(mlp, "classes_", None),
        input_names=getattr(mlp, "feature_names_in_", None),
    )


def _with_target(model: Any) -> Model:
    network = from_sklearn(model.regressor_)
    target = network.target
    signals = transform(model.transformer_, [Signal(index) for index in range(target.width)])
    is_scaled = [s.source for s in signals if s.level is None and not s.special]
    if not isinstance(target, Values) or is_scaled != list(range(target.width)):
        raise ValueError(
            "cannot import this TransformedTargetRegressor: it must hold a regressor and a "
            f"scaler, but its transformer is {type(model.transformer_).__name__}"
        )
    offset, scale = np.array([(signal.offset, signal.scale) for signal in signals]).T
    target = replace(target, offset=target.offset * scale + offset, scale=target.scale * scale)
    return replace(network, target=target)


def _raw_columns(steps: list[Any], last: Any) -> Encoding:
    """The columns that the first step saw in training."""
    rule_for(steps[0])
    first = next((step for step in steps if hasattr(step, "n_features_in_")), last)
    names = getattr(first, "feature_names_in_", None)
    labels = default_names(first.n_features_in_) if names is None else map(str, names)
    return Encoding(tuple(map(IgnoredColumn, labels)), named=names is not None)


def _features(column: Column, signal: Signal) -> list[Signal]:
    """What the final network's own encoding makes of one signal."""
    if isinstance(column, CategoricalColumn):
        return encode_as(column, signal)
    if not isinstance(column, NumericColumn):
        return []
    filled = signal if column.fill is None else signal.filled(None, column.fill)
    return [filled.scaled(column.offset, column.scale), signal.indicator(None)][: column.width]
