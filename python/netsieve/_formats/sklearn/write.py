"""A network as a fitted scikit-learn model.

Each step is fitted on a few made-up rows, so that its private state is real, and its public
coefficients are then replaced.
"""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ..._base.types import Floats, Layer
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..._model.model import Model
from ..feature_map import FeatureMap, has_text, is_plain

_ACTIVATIONS = ("identity", "tanh", "relu", "logistic")


def to_sklearn(model: Model) -> Any:
    encoding, activation = model.encoding, _only_activation(model)
    if not encoding.width:
        raise ValueError("scikit-learn has no MLP without inputs; use to_onnx, to_torch or to_c")
    layers = _uniform(list(model.raw_output_layers()), activation)
    if encoding.named or not is_plain(encoding):
        prepare, features, base = _column_transformer(encoding)
        weights, bias = layers[0].weights, layers[0].bias
        layers[0] = Layer(features @ weights, bias + base @ weights)
    else:
        columns = [column for column in encoding.columns if isinstance(column, NumericColumn)]
        prepare = _set_scaler(StandardScaler().fit(np.zeros((1, len(columns)))), columns)
        if not prepare.mean_.any() and (prepare.scale_ == 1).all():
            prepare = None
    mlp = _mlp(layers, activation, model.target)
    return mlp if prepare is None else Pipeline([("prepare", prepare), ("mlp", mlp)])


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
    if isinstance(target, Labels):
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


def _column_transformer(encoding: Encoding) -> tuple[Any, Floats, Floats]:
    """The fitted step, and the map for which our features are ``outputs @ features + base``."""
    numbers = {j: c for j, c in enumerate(encoding.columns) if isinstance(c, NumericColumn)}
    labels = {j: c for j, c in enumerate(encoding.columns) if isinstance(c, CategoricalColumn)}
    parts: dict[str, tuple[Any, list[int]]] = {}
    if exact := [j for j, column in numbers.items() if column.fill is None]:
        parts["numbers"] = StandardScaler(), exact
    if filled := [j for j, column in numbers.items() if column.fill is not None]:
        imputer = SimpleImputer(strategy="median", add_indicator=True)
        parts["filled"] = make_pipeline(imputer, StandardScaler()), filled
    for j, column in labels.items():
        unknown = "error" if column.unseen is None else "ignore"
        parts[f"categories{j}"] = OneHotEncoder(handle_unknown=unknown, sparse_output=False), [j]
    FeatureMap.of(encoding).check_keys(encoding, np.float64)
    step = ColumnTransformer([(name, *part) for name, part in parts.items()])
    step.fit(_made_up_rows(encoding, labels))

    fitted, starts, unit = step.named_transformers_, encoding.starts, np.eye(encoding.width)
    flags = [starts[j] + 1 for j in filled if numbers[j].flags_gaps]
    rows, base = [*unit[[*starts[exact + filled], *flags]]], np.zeros(encoding.width)
    if exact:
        _set_scaler(fitted["numbers"], [numbers[j] for j in exact])
    if filled:
        unscaled = [NumericColumn("")] * len(flags)
        _set_scaler(fitted["filled"][-1], [numbers[j] for j in filled] + unscaled)
    for j, column in labels.items():
        # An unknown value gives a row of zeros, so the features are measured from its own.
        own = unit[starts[j] : starts[j + 1]]
        unseen = np.array(column.unseen or [0.0] * column.width) @ own
        codes = {x: code for code, x in enumerate(column.categories)}
        known = fitted[f"categories{j}"].categories_
        known[0] = known[0].astype(object if has_text(column) else np.float64)
        rows += [own[codes[x if x == x else None]] - unseen for x in known[0].tolist()]
        base += unseen
    if encoding.named:
        names = np.array(encoding.names, object)
        step.feature_names_in_ = names
        for name, (_, positions) in parts.items():
            first = fitted[name][0] if name == "filled" else fitted[name]
            first.feature_names_in_ = names[positions]
    return step, np.array(rows), base


def _made_up_rows(encoding: Encoding, labels: dict[int, CategoricalColumn]) -> Any:
    """Rows that hold each column's fill, every category, and each gap that makes a feature."""
    height = 2 + max((column.width for column in labels.values()), default=0)
    rows = np.zeros((height, len(encoding.columns)), object)
    for j, column in enumerate(encoding.columns):
        if isinstance(column, NumericColumn) and column.fill is not None:
            rows[:, j] = column.fill
            rows[0, j] = np.nan if column.flags_gaps else column.fill
    for j, column in labels.items():
        values: list[Any] = [x for x in column.categories if x is not None]
        if has_text(column) and not all(isinstance(x, str) for x in values):
            raise ValueError(
                f"OneHotEncoder cannot take column {column.name!r}, which mixes text and numbers; "
                "convert it to text and refit"
            )
        if None in column.categories:
            # A gap in text is NaN from pandas, and None from polars.
            values += [np.nan, None] if has_text(column) else [np.nan]
        rows[:, j] = np.resize(np.array(values, object), height)
    return rows


def _set_scaler(scaler: Any, columns: list[NumericColumn]) -> Any:
    scaler.mean_ = np.array([column.offset for column in columns])
    scaler.scale_ = np.array([column.scale for column in columns])
    scaler.var_ = scaler.scale_**2
    return scaler
