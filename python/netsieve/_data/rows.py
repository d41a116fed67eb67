"""The user's rows as the core takes them."""

from typing import Any

import numpy as np

from .._base.checks import check_flag, check_sample_weight
from .._base.types import Data, Floats
from .cells import listed
from .encoding import Encoding
from .findings import Finding, warn_of
from .fitting import warn_of_gap_codes
from .ranges import far_cells, few
from .table import Table
from .targets import Labels, Target, Values, as_values, target_gap_codes, target_names


def fit_rows(
    table: Table,
    y: Any,
    sample_weight: Any,
    *,
    classify: bool,
    extrapolate: bool = False,
    target_transform: str | None = None,
    robust: bool = False,
    follows_trends: bool = True,
) -> tuple[Encoding, Target, Data]:
    """Learn what the columns and targets mean, and encode the rows. Those with a wild cell or
    without a target get the weight 0. ``robust`` is for a loss that wild targets do not dominate,
    and ``follows_trends`` for units that can carry a trend on past the training rows."""
    extrapolate = check_flag("extrapolate", extrapolate)
    if classify and (target_transform is not None or robust):
        raise ValueError("loss and target_transform are for regression, but y holds classes")
    weights = weights_of(table, y, sample_weight, classify)
    target: Target = (
        Labels.fit(y, weights)
        if classify
        else Values.fit(y, weights, target_transform, robust=robust)
    )
    targets = _targets(target, y)
    encoding = Encoding.fit(table, weights, targets, extrapolate=extrapolate)
    if follows_trends and not (classify or extrapolate):
        encoding = encoding.with_trends(table, weights, targets)
    features = encoding.transform(table, warn=False)
    data = Data(features, targets, _without_wild_rows(encoding, table, weights), target.link)
    if not robust:
        _warn_of_wild_targets(target, data)
    return encoding, target, data


def encode(
    encoding: Encoding,
    target: Target,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    warn: bool = False,
) -> Data:
    """``warn`` is for new rows: a rare category among the training rows is no news."""
    table, targets = Table.of(X), _targets(target, y)
    weights = weights_of(table, y, sample_weight, isinstance(target, Labels))
    features = encoding.transform(table, warn=warn)
    return Data(features, targets, weights, target.link)


def encode_validation(encoding: Encoding, target: Target, validation_data: Any) -> Data:
    """Without the rows of weight 0, whatever they hold."""
    if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    try:
        X, y, sample_weight = (*validation_data, None)[:3]
        table, targets = Table.of(X), _targets(target, y)
        weights = weights_of(table, y, sample_weight, isinstance(target, Labels))
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            table, targets, weights = table.take(rows), targets[rows], weights[rows]
        features = encoding.transform(table, warn=False)
        return Data(features, np.ascontiguousarray(targets), weights, target.link)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None


def check_same_rows(table: Table, y: Any) -> None:
    rows = (y if hasattr(y, "shape") else np.asarray(y)).shape[:1]
    if rows and rows[0] != table.n_rows:
        raise ValueError(f"{table.argument} has {table.n_rows} rows, but its y has {rows[0]}")


def _targets(target: Target, y: Any) -> Floats:
    encoded = (
        target.encode(y) if isinstance(target, Labels) else target.encode(y, has_gap_codes=True)
    )
    return np.ascontiguousarray(encoded)


def weights_of(table: Table, y: Any, sample_weight: Any, classify: bool) -> Floats | None:
    """The checked weights, with 0 where the target is the code of a gap."""
    check_same_rows(table, y)
    weights = check_sample_weight(sample_weight, table.n_rows)
    if classify:
        return weights
    values, names = as_values(y), target_names(y)
    for at, codes in target_gap_codes(values).items():
        is_code = np.isin(values[:, at], codes) & (True if weights is None else weights > 0)
        if count := int(is_code.sum()):
            warn_of_gap_codes(names[at] if names else "y", codes, count, "those rows are left out")
            weights = np.where(is_code, 0.0, 1.0 if weights is None else weights)
    return check_sample_weight(weights, table.n_rows)


def _without_wild_rows(encoding: Encoding, table: Table, weights: Floats | None) -> Floats | None:
    """The weights, with 0 for the few training rows that hold a wild cell. Even when clipped, such
    a cell contradicts the rest of its row. A code that recurs stays, since new rows will have it.
    """
    if encoding.ranges is None:
        return weights
    wild = encoding.out_of_range(table)
    if weights is not None:
        wild[weights == 0] = False
    if not wild.any():
        return weights
    rows = table.n_rows if weights is None else int(np.count_nonzero(weights))
    counts = wild.sum(axis=0)
    dropped = wild[:, counts <= few(rows)].any(axis=1)
    # Together, the columns of a wide table could take most rows.
    dropped &= dropped.sum() <= rows / 10
    names = tuple(encoding.names[index] for index in np.flatnonzero(counts))
    text = (
        f"{counts.sum():,} cell(s) of {listed(names)} lie far from all others, and are clipped"
        + f"; {dropped.sum():,} such row(s) are left out of the fit" * bool(dropped.any())
    )
    warn_of(Finding("wild_inputs", names, text, "extrapolate=True takes them as they are"))
    return (1.0 if weights is None else weights) * ~dropped if dropped.any() else weights


def _warn_of_wild_targets(target: Target, data: Data) -> None:
    """They stay, since a huge target may be just what is to be learned."""
    if not isinstance(target, Values):
        return
    targets = data.targets if data.weights is None else data.targets[data.weights > 0]
    for column, far in far_cells(targets):
        if far.sum() <= few(len(far)):
            name = target.names[column] if target.names else "y"
            example = target.decode(targets[far][:1]).ravel()[column]
            text = (
                f"the target {name!r} is far from its other values in {far.sum():,} row(s), as "
                f"with {example:.6g}, and those will dominate the fit"
            )
            remedy = 'remove them if they are wrong, or pass loss="absolute_error"'
            return warn_of(Finding("wild_target", (name,), text, remedy))
