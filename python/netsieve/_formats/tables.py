"""A table's columns as another library's model takes them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.columns import IgnoredColumn, NumericColumn, as_numbers
from .._data.encoding import Encoding
from .._data.table import Table


def columns_of(
    X: Any, names: Sequence[str], named: bool, used: Collection[int]
) -> list[NDArray[Any]]:
    """The columns with these names, matched as a network does. An unused one may be absent."""
    table = Table.of(X)
    wanted = (NumericColumn(n) if j in used else IgnoredColumn(n) for j, n in enumerate(names))
    positions = Encoding(tuple(wanted), named).locate(table)
    return [
        table.values(position, durations=False)
        if j in used and position is not None
        else np.zeros(table.n_rows)
        for j, position in enumerate(positions)
    ]


def numbers_for_model(name: str, values: NDArray[Any], whole: bool) -> Floats:
    try:
        numbers = as_numbers(name, values)
    except ValueError:
        raise ValueError(
            f"column {name!r} holds text, but the model takes numbers; give it the codes with "
            "which the model was trained"
        ) from None
    if whole and not (np.isfinite(numbers) & (numbers == np.rint(numbers))).all():
        raise ValueError(
            f"column {name!r} holds gaps or fractions, but the model takes whole numbers there; "
            "the columns must be in the order of the model's arguments"
        )
    return numbers
