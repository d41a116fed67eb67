"""The user's rows as the core takes them."""

from typing import Any

import numpy as np

from .._base.checks import check_sample_weight
from .._base.types import Data, Floats
from .cells import listed
from .encoding import Encoding
from .findings import Finding, warn_of
from .ranges import far_cells, few
from .table import Table
from .targets import Target, Values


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
    table, targets = Table.of(X), target.encode(y)
    check_same_rows(table, targets)
    weights = check_sample_weight(sample_weight, table.n_rows)
    features = encoding.transform(table, warn=warn)
    return Data(features, np.ascontiguousarray(targets), weights, target.link)


def encode_validation(encoding: Encoding, target: Target, validation_data: Any) -> Data:
    """Without the rows of weight 0, whatever they hold."""
    if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    try:
        X, y, sample_weight = (*validation_data, None)[:3]
        table, targets = Table.of(X), target.encode(y)
        check_same_rows(table, targets)
        weights = check_sample_weight(sample_weight, table.n_rows)
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            table, targets, weights = table.take(rows), targets[rows], weights[rows]
        features = encoding.transform(table, warn=False)
        return Data(features, np.ascontiguousarray(targets), weights, target.link)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None


def check_same_rows(table: Table, y: Any) -> None:
    rows = np.asarray(y).shape[:1]
    if rows and rows[0] != table.n_rows:
        raise ValueError(f"{table.argument} has {table.n_rows} rows, but its y has {rows[0]}")


def without_wild_rows(encoding: Encoding, table: Table, weights: Floats | None) -> Floats | None:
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


def warn_of_wild_targets(target: Target, data: Data) -> None:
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
