"""The steps that deal with gaps and categories."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.warning import warn_user
from ..._data.cells import as_category, is_gap
from ..._data.columns import CategoricalColumn
from ..signals import SECOND_GAP, Signal
from .cells import cell_of


def impute(imputer: Any, signals: list[Signal]) -> list[Signal]:
    missing = as_category(imputer.missing_values)
    if missing is not None and not all(signal.is_raw for signal in signals):
        raise ValueError(
            f"cannot import SimpleImputer(missing_values={missing!r}) after a scaler or an "
            "encoder; mark gaps as NaN"
        )
    fills = list(map(as_category, imputer.statistics_.tolist()))
    for signal in signals if imputer.missing_values is None else ():
        signal.source.cells[None] = None
    # A column that was empty in training has no statistic, and is dropped.
    filled = [
        signal.filled(missing, fill)
        for signal, fill in zip(signals, fills, strict=True)
        if fill is not None
    ]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    return filled + [
        replace(signals[j].indicator(missing), flags_number=not isinstance(fills[j], str))
        for j in flagged
    ]


def one_hot(encoder: Any, signals: list[Signal]) -> list[Signal]:
    nothing = [None] * len(signals)
    infrequent = getattr(encoder, "infrequent_categories_", nothing)
    dropped = nothing if encoder.drop_idx_ is None else encoder.drop_idx_
    outputs, takes_unknown = [], _takes_unknown_as_rare(encoder)
    for signal, values, rare_values, drop in zip(
        signals, encoder.categories_, infrequent, dropped, strict=True
    ):
        if signal.as_text:
            values = np.array(list(map(cell_of, values)), object)
        categories = _keys(values, values)
        signal.source.cells.update(zip(categories, values.tolist(), strict=True))
        rare = [] if rare_values is None else _keys(rare_values, values)
        lone = set(categories) - set(rare)
        groups = [[x] for x in categories if x in lone] + ([rare] if rare else [])
        groups = [group for group in groups if drop is None or categories[drop] not in group]
        features = [
            (dict.fromkeys(group, 1.0), float(takes_unknown and group is rare)) for group in groups
        ]
        if None in signal.special and None in values.tolist():
            signal = _with_none_as_gap(signal)
        outputs += _encoded(signal, categories, features, encoder.handle_unknown == "error")
    return outputs


def _takes_unknown_as_rare(encoder: Any) -> bool:
    """The encoder is asked, since releases of scikit-learn differ on "warn"."""
    if encoder.handle_unknown != "warn":
        return bool(encoder.handle_unknown == "infrequent_if_exist")
    row = np.full((1, encoder.n_features_in_), "\0 unknown", object)
    with warnings.catch_warnings(action="ignore"):
        return bool(np.sum(np.asarray(encoder.transform(row).sum())))


def encode_as(column: CategoricalColumn, signal: Signal) -> list[Signal]:
    """The features that one of our own estimators makes of the signal."""
    unseen = column.unseen or (0.0,) * column.width
    features = [({x: 1.0}, level) for x, level in zip(column.categories, unseen, strict=True)]
    codes = dict(zip(signal.special, column.codes([*signal.special.values()]), strict=True))
    matched = {x: column.categories[code] for x, code in codes.items() if code >= 0}
    signal = replace(signal, special={**signal.special, **matched})
    return _encoded(signal, column.categories, features, strict=column.unseen is None)


def _encoded(
    signal: Signal,
    categories: Sequence[Any],
    features: list[tuple[dict[Any, float], float]],
    strict: bool,
) -> list[Signal]:
    """Each feature is given by the categories at which it is 1, and its level at unknown ones."""
    if not signal.is_raw:
        raise ValueError(
            "cannot import a OneHotEncoder, or any other use of categories, after a scaler or "
            "another encoder; give it the raw column"
        )
    # What the encoder sees for each raw value that it knows, after any imputer.
    seen, known = {x: x for x in categories} | dict(signal.special), set(categories)
    seen = {x: value for x, value in seen.items() if value in known}
    raw, outputs = tuple(seen), []
    for ones, level in features:
        # Without a level, only the few values that give 1 need an entry.
        candidates = seen if level else seen.keys() & {*ones, *signal.special}
        values = {x: ones.get(seen[x], 0.0) for x in candidates}
        special = {x: value for x, value in values.items() if value != level}
        outputs.append(Signal(signal.source, special, level, categories=raw, strict=strict))
    return outputs


def _with_none_as_gap(signal: Signal) -> Signal:
    warn_user(
        f"the gaps in column {signal.source.name!r} were None, which SimpleImputer does not fill, "
        "so the model took them for a category; the network reads None and NaN as that category"
    )
    return Signal(signal.source, {x: v for x, v in signal.special.items() if x is not None})


def _keys(values: Any, every: Any) -> list[Any]:
    """The keys for some of a column's categories."""
    if every.dtype.kind in "mM":
        raise TypeError("cannot import a OneHotEncoder of dates; turn them into text or numbers")
    both = sum(map(is_gap, every.tolist())) > 1
    return [SECOND_GAP if both and x is None else as_category(x) for x in values.tolist()]
