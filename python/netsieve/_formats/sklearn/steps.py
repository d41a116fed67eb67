"""What each supported scikit-learn transformer does to the signals that enter it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..signals import Signal
from .categories import impute, one_hot
from .cells import note_of
from .subclasses import check_unchanged

_Rule: TypeAlias = Callable[[Any, list[Signal]], list[Signal]]


def flattened(step: Any) -> Iterator[Any]:
    """The steps that do something, out of any nesting of pipelines."""
    if isinstance(step, FrozenEstimator):
        yield from flattened(step.estimator)
    elif isinstance(step, Pipeline):
        check_unchanged(step, Pipeline)
        for _, inner in step.steps:
            yield from flattened(inner)
    elif step not in (None, "passthrough"):
        yield step


def transform(step: Any, signals: list[Signal]) -> list[Signal]:
    for inner in flattened(step):
        rule = rule_for(inner)
        check_width(type(inner).__name__, getattr(inner, "n_features_in_", len(signals)), signals)
        signals = rule(inner, signals)
    return signals


def rule_for(step: Any) -> _Rule:
    for kind, rule in _RULES.items():
        if isinstance(step, kind):
            check_unchanged(step, kind)
            check_is_fitted(step)
            return rule
    raise TypeError(
        f"cannot import the step {type(step).__name__}: a network can hold only scalers, "
        "SimpleImputer, OneHotEncoder, ColumnTransformer and feature selectors; apply the step "
        "to X yourself, and import the steps after it, or give the whole pipeline to "
        "shrink(X, y, model=...)"
    )


def check_width(name: str, width: int, signals: list[Signal]) -> None:
    if width != len(signals):
        raise ValueError(
            f"{name} takes {width} columns, but the steps before it give "
            f"{len(signals)}; fit the pipeline as a whole"
        )


def _scale(signals: list[Signal], offsets: Any, scales: Any) -> list[Signal]:
    offsets, scales = (np.broadcast_to(v, len(signals)).tolist() for v in (offsets, scales))
    return list(map(Signal.scaled, signals, offsets, scales))


def _standard(step: Any, signals: list[Signal]) -> list[Signal]:
    offsets = step.mean_ if step.with_mean else 0.0
    return _scale(signals, offsets, step.scale_ if step.with_std else 1.0)


def _robust(step: Any, signals: list[Signal]) -> list[Signal]:
    offsets = step.center_ if step.with_centering else 0.0
    return _scale(signals, offsets, step.scale_ if step.with_scaling else 1.0)


def _min_max(step: Any, signals: list[Signal]) -> list[Signal]:
    scaled = list(map(Signal.mapped, signals, step.scale_.tolist(), step.min_.tolist()))
    return _clip(step, scaled, *step.feature_range)


def _max_abs(step: Any, signals: list[Signal]) -> list[Signal]:
    return _clip(step, _scale(signals, 0.0, step.scale_), -1.0, 1.0)


def _clip(step: Any, signals: list[Signal], low: float, high: float) -> list[Signal]:
    return [s.clipped(low, high) for s in signals] if getattr(step, "clip", False) else signals


def _identity(step: Any, signals: list[Signal]) -> list[Signal]:
    """A fitted ColumnTransformer holds "passthrough" as a FunctionTransformer."""
    if (note := note_of(step)) is not None:
        for signal in signals:
            signal.source.reading.update(note)
        return [replace(s, as_text=s.as_text or note.get("as_text", False)) for s in signals]
    if function := step.func or step.inverse_func:
        raise ValueError(
            f"cannot import FunctionTransformer({getattr(function, '__name__', function)}): a "
            "network cannot hold a function; apply it yourself, and import the rest"
        )
    return signals


def _select(step: Any, signals: list[Signal]) -> list[Signal]:
    return [signals[index] for index in step.get_support(indices=True)]


def _by_column(step: Any, signals: list[Signal]) -> list[Signal]:
    outputs = []
    for name, inner, columns in step.transformers_:
        if inner == "drop":
            continue
        positions = _positions(columns, list(getattr(step, "feature_names_in_", ())), len(signals))
        # A transformer with no columns is never fitted.
        block = transform(inner, [signals[index] for index in positions]) if positions else []
        weight = (step.transformer_weights or {}).get(name)
        if weight is not None:
            block = _scale(
                block, 0.0, [1 / w if w else math.inf for w in np.ravel(weight).tolist()]
            )
        outputs += block
    return outputs


def _positions(columns: Any, names: list[str], count: int) -> list[int]:
    """Names, indices, a mask or a slice. A fitted transformer has resolved any callable."""
    lookup = {name: index for index, name in enumerate(names)}
    if isinstance(columns, slice):
        # A slice of names includes its end.
        stop = lookup[columns.stop] + 1 if isinstance(columns.stop, str) else columns.stop
        return list(range(count)[lookup.get(columns.start, columns.start) : stop : columns.step])
    chosen = np.atleast_1d(columns)
    if chosen.dtype == bool:
        chosen = np.flatnonzero(chosen)
    return [lookup.get(column, column) for column in chosen.tolist()]


_RULES: dict[type, _Rule] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.FunctionTransformer: _identity,
    preprocessing.OneHotEncoder: one_hot,
    SimpleImputer: impute,
    ColumnTransformer: _by_column,
    SelectorMixin: _select,
}
