"""A network as a fitted scikit-learn model.

Each step is fitted on a few made-up rows, so that its private state is real, and its public
coefficients are then replaced.
"""

from typing import Any

import numpy as np
from sklearn import clone, config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from ..._base.types import Layer
from ..._data.columns import NumericColumn
from ..._data.targets import TRANSFORMS, Labels, Target, Values
from ..._model.model import Model
from .preparing import preparation

_ACTIVATIONS = ("identity", "tanh", "relu", "logistic")


def to_sklearn(model: Model) -> Any:
    encoding, activation = model.encoding, _only_activation(model)
    if not encoding.width:
        raise ValueError("scikit-learn has no MLP without inputs; use to_onnx, to_torch or to_c")
    for column in encoding.columns:
        if isinstance(column, NumericColumn) and column.is_duration:
            raise ValueError(
                f"scikit-learn would read the durations in {column.name!r} in whatever unit they "
                "are stored; turn them into seconds and refit"
            )
    layers = _uniform(list(model.raw_output_layers()), activation)
    # Arrays pass between the steps, whatever scikit-learn's setting is now or later.
    with config_context(transform_output="default"):
        prepare, layers[0] = preparation(encoding, layers[0])
        mlp = _mlp(layers, activation, model.target)
        if isinstance(model.target, Values) and model.target.transform:
            mlp = _with_transform(mlp, model.target.transform)
        if isinstance(model.target, Labels) and model.target.threshold != 0.5:
            mlp = _with_threshold(mlp, model.target)
    if prepare is None:
        return mlp
    return Pipeline([("prepare", prepare.set_output(transform="default")), ("mlp", mlp)])


def _with_threshold(mlp: Any, target: Labels) -> Any:
    second = _checked_classes(target).tolist()[1]
    wrapper = FixedThresholdClassifier(clone(mlp), threshold=target.threshold, pos_label=second)
    wrapper.estimator_, wrapper.n_features_in_ = mlp, mlp.n_features_in_
    if hasattr(mlp, "feature_names_in_"):
        wrapper.feature_names_in_ = mlp.feature_names_in_
    return wrapper


def _with_transform(mlp: Any, transform: str) -> Any:
    forward, inverse = TRANSFORMS[transform]
    wrapper = TransformedTargetRegressor(DummyRegressor(), func=forward, inverse_func=inverse)
    wrapper.fit(np.zeros((2, mlp.n_features_in_)), np.ones((2, mlp.n_outputs_)).squeeze())
    wrapper.regressor, wrapper.regressor_ = clone(mlp), mlp
    return wrapper


def _only_activation(model: Model) -> str:
    used = sorted(set(model.activations) - {"identity"})
    if len(used) > 1 or not set(used) <= set(_ACTIVATIONS):
        raise ValueError(
            f"scikit-learn's MLPs cannot express {' with '.join(used)}: they take one of "
            f"{', '.join(_ACTIVATIONS)} for all hidden layers; use to_onnx or to_c"
        )
    return used[0] if used else "identity"


def _uniform(layers: list[Layer], activation: str) -> list[Layer]:
    """The same function from hidden layers that all have units and the one activation."""
    done = [layers[0]]
    for layer in layers[1:]:
        last = done.pop()
        if last.activation != activation:
            bias = last.bias @ layer.weights + layer.bias
            done.append(Layer(last.weights @ layer.weights, bias, layer.activation))
        elif not last.units:
            idle = Layer(np.zeros((len(last.weights), 1)), np.zeros(1), activation)
            done += [idle, layer._replace(weights=np.zeros((1, layer.units)))]
        else:
            done += [last, layer]
    return done


def _mlp(layers: list[Layer], activation: str, target: Target) -> Any:
    *hidden, last = layers
    sizes, width = tuple(layer.units for layer in hidden), len(layers[0].weights)
    if target.link == "multilabel":
        mlp = MLPClassifier(hidden_layer_sizes=sizes, activation=activation, random_state=0)
        labels = np.arange(target.width)
        mlp.partial_fit(
            np.zeros((len(labels), width)), np.eye(len(labels), dtype=int), classes=labels
        )
    elif isinstance(target, Labels):
        classes = _checked_classes(target)
        order = np.argsort(classes)  # scikit-learn sorts its classes
        logits = np.eye(len(classes))[-target.width :, order]
        logits = logits[:, 1:] - logits[:, :1] if len(classes) == 2 else logits
        last = Layer(last.weights @ logits, last.bias @ logits)
        mlp = MLPClassifier(hidden_layer_sizes=sizes, activation=activation, random_state=0)
        mlp.partial_fit(np.zeros((len(classes), width)), classes, classes=classes)
    else:
        mlp = MLPRegressor(hidden_layer_sizes=sizes, activation=activation, random_state=0)
        mlp.partial_fit(np.zeros((2, width)), np.zeros((2, target.width)).squeeze())
    mlp.coefs_ = [layer.weights.copy() for layer in (*hidden, last)]
    mlp.intercepts_ = [layer.bias.copy() for layer in (*hidden, last)]
    return mlp


def _checked_classes(target: Labels) -> Any:
    labels = target.classes.tolist()
    texts = sum(isinstance(label, str) for label in labels)
    classes = np.array(labels) if target.classes.dtype == object and not texts else target.classes
    if 0 < texts < len(labels) or any(isinstance(x, float) and x % 1 for x in labels):
        raise ValueError(f"scikit-learn's classes must be all text or all whole numbers: {labels}")
    return classes
