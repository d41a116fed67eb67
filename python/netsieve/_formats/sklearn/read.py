"""Networks from scikit-learn's models, and from our estimators inside its wrappers."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from ..._data.columns import CategoricalColumn, Column, NumericColumn
from ..._data.encoding import Encoding
from ..._data.table import default_names
from ..._data.targets import TRANSFORMS, Labels, Values
from ..._model.model import HoldsModel, Model, model_of
from ..folding import fold
from ..reading import read_so, reading_of
from ..signals import UNBOUNDED, Signal, Source
from .categories import encode_as
from .running import check_against
from .steps import check_width, flattened, rule_for, transform
from .subclasses import check_unchanged


def from_sklearn(model: Any) -> Model:
    if isinstance(held := getattr(model, "network_", None), HoldsModel):
        return model_of(held)
    steps: list[Any] = []
    network = _from_chain(model, steps)
    sources = list(map(Source, network.encoding.names))
    if steps:
        sources, named = _raw_columns(steps, network)
        network = _after(steps, network, sources, named)
    check_against(model, network, sources)
    return network


def _from_chain(model: Any, steps: list[Any]) -> Model:
    """The predictor at the end. The transformers before it, in any wrapper, join ``steps``."""
    *earlier, last = list(flattened(model)) or [model]
    steps += earlier
    return _from_predictor(last, steps)


def _after(steps: list[Any], network: Model, sources: list[Source], named: bool) -> Model:
    """The network on raw columns that go through these steps."""
    signals = list(map(Signal, sources))
    for step in steps:
        signals = transform(step, signals)
    check_width("the model", len(network.encoding.columns), signals)
    pairs = list(zip(network.encoding.columns, signals, strict=True))
    features = [feature for column, signal in pairs for feature in _features(column, signal)]
    encoding, first = fold(features, network.layers[0], sources, named)
    for column, signal in pairs:
        if signal.level is None and (reading := reading_of(column)):
            uses = sum(other.source is signal.source for other in signals)
            if "corners" in reading:
                reading["corners"] = np.array(reading["corners"]) * signal.scale + signal.offset
            is_direct = signal.is_raw or isinstance(column, CategoricalColumn)
            if uses == 1 and (is_direct or reading.keys() == {"corners"}):
                signal.source.reading.update(reading)
            elif reading.get("aliases", True):
                raise ValueError(
                    f"cannot import column {column.name!r}, whose spellings, codes for gaps or "
                    "curve are read after another step has used it; clean the column before the "
                    "pipeline"
                )
    encoding = Encoding(tuple(map(read_so, encoding.columns, (s.reading for s in sources))), named)
    return replace(network, encoding=encoding, layers=(first, *network.layers[1:]))


def _from_predictor(model: Any, steps: list[Any]) -> Model:
    name = type(model).__name__
    for kind in (MLPRegressor, MLPClassifier, TransformedTargetRegressor):
        if isinstance(model, kind):
            check_unchanged(model, kind)
            check_is_fitted(model)
            if kind is not TransformedTargetRegressor:
                return _from_mlp(model)
            return _with_target(model, _from_chain(model.regressor_, steps))
    if type(model) is FixedThresholdClassifier:
        return _with_threshold(
            model, _from_chain(getattr(model, "estimator_", model.estimator), steps)
        )
    if isinstance(network := getattr(model, "network_", model), HoldsModel):
        return model_of(network)
    if isinstance(model, BaseEstimator):
        if hasattr(model, "refit") and hasattr(model, "estimator"):
            return _from_chain(_best_of(model), steps)
        if type(model).__module__ == "netsieve":
            check_is_fitted(model)
    raise TypeError(
        "model must be a Network, a fitted MLP of netsieve or scikit-learn (alone or at the end "
        f"of a Pipeline), a torch module, an ONNX model or a file; got {name}. "
        "shrink(X, y, model=...) finds a network that stands in for any fitted model"
    )


def _with_threshold(model: Any, network: Model) -> Model:
    if not isinstance(target := network.target, Labels) or model.threshold == "auto":
        return network
    is_first = model.pos_label is not None and model.pos_label == target.classes[0]
    threshold = float(1 - model.threshold if is_first else model.threshold)
    return replace(network, target=replace(target, threshold=threshold))


def _best_of(search: Any) -> Any:
    check_unchanged(search, GridSearchCV)
    check_is_fitted(search)
    if not hasattr(search, "best_estimator_"):
        raise ValueError(f"{type(search).__name__} has no best_estimator_; fit it with refit=True")
    return search.best_estimator_


def _from_mlp(mlp: Any) -> Model:
    name, link = type(mlp).__name__, mlp.out_activation_
    if link not in ("identity", "logistic", "softmax"):
        raise ValueError(
            f"cannot import {name}(loss={mlp.loss!r}): its output goes through {link}, and a "
            "network's is linear"
        )
    is_multilabel = link == "logistic" and mlp.n_outputs_ > 1
    model = Model.dense(
        mlp.coefs_,
        mlp.intercepts_,
        mlp.activation,
        classes=getattr(mlp, "classes_", None),
        input_names=getattr(mlp, "feature_names_in_", None),
    )
    return replace(model, target=Labels(mlp.classes_, "multilabel")) if is_multilabel else model


def _with_target(model: Any, network: Model) -> Model:
    target = network.target
    steps = list(flattened(model.transformer_))
    name = _transform_name(steps[0]) if steps else None
    sources = list(map(Source, default_names(target.width)))
    signals = list(map(Signal, sources))
    for step in steps[bool(name) :]:
        signals = transform(step, signals)
    scaled = [s.source for s in signals if s.level is None and not s.special]
    if not isinstance(target, Values) or scaled != sources:
        raise ValueError(
            "cannot import this TransformedTargetRegressor: it must hold a regressor and a "
            f"scaler, log or log1p, but its transformer is {type(model.transformer_).__name__}"
        )
    if target.transform and (name or not all(signal.is_raw for signal in signals)):
        raise ValueError(
            "cannot import a TransformedTargetRegressor around a model that predicts through "
            f"{target.transform} itself; transform the target in one place"
        )
    offset, scale = np.array([(signal.offset, signal.scale) for signal in signals]).T
    target = replace(target, offset=target.offset * scale + offset, scale=target.scale * scale)
    return replace(network, target=replace(target, transform=name or target.transform))


def _transform_name(step: Any) -> str | None:
    """The transform whose inverse the step applies to predictions, however that is written."""
    if type(step) is not FunctionTransformer or step.inverse_func is None:
        return None
    points = np.linspace(-12, 12, 25)[:, None].repeat(getattr(step, "n_features_in_", 1), 1)
    with np.errstate(all="ignore"):
        values = np.asarray(step.inverse_func(points, **(step.inv_kw_args or {})))
    matches = (
        n for n, (_, undo) in TRANSFORMS.items() if np.allclose(values, undo(points), 1e-9, 0)
    )
    return next(matches, None)


def _raw_columns(steps: list[Any], network: Model) -> tuple[list[Source], bool]:
    """The columns that the first step saw in training, and whether they had names."""
    rule_for(steps[0])
    first = next((step for step in steps if hasattr(step, "n_features_in_")), None)
    if first is None:
        return list(map(Source, network.encoding.names)), network.encoding.named
    names = getattr(first, "feature_names_in_", None)
    labels = default_names(first.n_features_in_) if names is None else map(str, names)
    return list(map(Source, labels)), names is not None


def _features(column: Column, signal: Signal) -> list[Signal]:
    """What the final network's own encoding makes of one signal."""
    if isinstance(column, CategoricalColumn):
        return encode_as(column, signal)
    if not isinstance(column, NumericColumn):
        return []
    filled = signal if column.fill is None else signal.filled(None, column.fill)
    number = filled.clipped(*column.bounds or UNBOUNDED).scaled(column.offset, column.scale)
    return [number, signal.indicator(None)][: column.width]
