"""The user's rows as the core takes them."""

from typing import Any

import numpy as np

from .._base.checks import check_sample_weight
from .._base.types import Data
from .encoding import Encoding
from .table import Table
from .targets import Target


def encode(encoding: Encoding, target: Target, X: Any, y: Any, sample_weight: Any = None) -> Data:
    table, targets = Table.of(X), target.encode(y)
    check_same_rows(table, targets)
    weights = check_sample_weight(sample_weight, table.n_rows)
    return Data(encoding.transform(table), np.ascontiguousarray(targets), weights, target.link)


def encode_validation(encoding: Encoding, target: Target, validation_data: Any) -> Data:
    if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    try:
        return encode(encoding, target, *validation_data)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None


def check_same_rows(table: Table, y: Any) -> None:
    rows = np.asarray(y).shape[:1]
    if rows and rows[0] != table.n_rows:
        raise ValueError(f"{table.argument} has {table.n_rows} rows, but its y has {rows[0]}")
