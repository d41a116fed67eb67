"""An encoding as fitted scikit-learn transformers."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from ..._base.types import Floats, Layer
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..feature_map import FeatureMap, is_plain
from .cells import category_steps, curve_step, gap_code_steps, labels_of

# The step for numeric columns, by whether they are filled and whether they are clipped.
_GROUPS = {
    (False, False): "numbers",
    (True, False): "filled",
    (False, True): "clipped",
    (True, True): "filled_clipped",
}
_FLAG = NumericColumn("", bounds=(0.0, 1.0))


def preparation(encoding: Encoding, first: Layer) -> tuple[Any, Layer]:
    """The fitted step, or None if none is needed, and the first layer for its outputs."""
    groups: dict[str, dict[int, NumericColumn]] = {}
    for j, column in enumerate(encoding.columns):
        if isinstance(column, NumericColumn):
            kind = _GROUPS[column.fill is not None, column.bounds is not None]
            groups.setdefault(f"coded{j}" if column.gap_codes or column.curve else kind, {})[j] = (
                column
            )
    if encoding.named or not is_plain(encoding) or len(groups) > 1:
        step, features, base = _column_transformer(encoding, groups)
        weights, bias = features @ first.weights, first.bias + base @ first.weights
        return step, first._replace(weights=weights, bias=bias)
    (columns,) = (list(group.values()) for group in groups.values())
    if all(column == NumericColumn(column.name) for column in columns):
        return None, first
    step = _numeric_step(columns[0]).fit(np.zeros((1, len(columns))))
    _set_numeric(step, columns)
    return step, first


def _column_transformer(
    encoding: Encoding, groups: dict[str, dict[int, NumericColumn]]
) -> tuple[Any, Floats, Floats]:
    """The fitted step, and the map for which our features are ``outputs @ features + base``."""
    labels = {j: c for j, c in enumerate(encoding.columns) if isinstance(c, CategoricalColumn)}
    parts: list[tuple[str, Any, Any]] = [
        (kind, _numeric_step(group[min(group)]), [*group]) for kind, group in groups.items()
    ]
    for j, column in labels.items():
        unknown = "error" if column.unseen is None else "ignore"
        encoder = OneHotEncoder(handle_unknown=unknown, sparse_output=False)
        parts.append((f"categories{j}", make_pipeline(*category_steps(column), encoder), j))
    FeatureMap.of(encoding).check_keys(encoding, np.float64)
    step = ColumnTransformer(parts).fit(_made_up_rows(encoding, labels))

    fitted, starts, unit = step.named_transformers_, encoding.starts, np.eye(encoding.width)
    rows, base = [], np.zeros(encoding.width)
    for kind, group in groups.items():
        flags = [starts[j] + 1 for j, column in group.items() if column.flags_gaps]
        _set_numeric(fitted[kind], [*group.values(), *[_FLAG] * len(flags)])
        rows += [*unit[[*starts[[*group]], *flags]]]
    for j, column in labels.items():
        # An unknown value gives a row of zeros, so the features are measured from its own.
        own = unit[starts[j] : starts[j + 1]]
        unseen = np.array(column.unseen or [0.0] * column.width) @ own
        codes = {repr(label): code for code, label in enumerate(labels_of(column))}
        known = fitted[f"categories{j}"][-1].categories_[0].tolist()
        rows += [own[codes[repr(label)]] - unseen for label in known]
        base += unseen
    if encoding.named:
        names = np.array(encoding.names, object)
        step.feature_names_in_ = names
        for kind, group in groups.items():
            _steps_of(fitted[kind])[0].feature_names_in_ = names[[*group]]
    return step, np.array(rows), base


def _steps_of(step: Any) -> list[Any]:
    return [inner for _, inner in step.steps] if isinstance(step, Pipeline) else [step]


def _numeric_step(like: NumericColumn) -> Any:
    steps = []
    if like.gap_codes:  # the idle scaler turns every kind of number into a float
        steps += [StandardScaler(with_mean=False, with_std=False), *gap_code_steps(like.gap_codes)]
    steps += [SimpleImputer(strategy="median", add_indicator=True)] * (like.fill is not None)
    steps += [MinMaxScaler(clip=True)] * (like.bounds is not None)
    steps += [curve_step(like.corners)] if like.curve else []
    return make_pipeline(*steps, StandardScaler()) if steps else StandardScaler()


def _set_numeric(step: Any, columns: list[NumericColumn]) -> None:
    *earlier, scaler = _steps_of(step)
    offsets, scales = np.array([(column.offset, column.scale) for column in columns]).T
    if clipper := next((s for s in earlier if isinstance(s, MinMaxScaler)), None):
        # It maps the bounds to 0 and 1, and a column whose bounds are equal to 0.
        low, high = np.array([column.bounds for column in columns]).T
        spans = np.where(high > low, high - low, scales)
        clipper.data_min_, clipper.data_max_, clipper.data_range_ = low, high, high - low
        clipper.scale_ = (high > low) / spans
        clipper.min_ = -low * clipper.scale_
        offsets, scales = (offsets - low) / spans, scales / spans
    scaler.mean_, scaler.scale_, scaler.var_ = offsets, scales, scales**2


def _made_up_rows(encoding: Encoding, labels: dict[int, CategoricalColumn]) -> Any:
    """Rows that hold each column's fill, every category, and each gap that makes a feature."""
    height = 2 + max((column.width for column in labels.values()), default=0)
    rows = np.zeros((height, len(encoding.columns)), object)
    for j, column in enumerate(encoding.columns):
        if isinstance(column, NumericColumn) and column.fill is not None:
            rows[:, j] = column.fill
            rows[0, j] = np.nan if column.flags_gaps else column.fill
    for j, column in labels.items():
        rows[:, j] = np.resize(np.array(column.categories, object), height)
    return rows
