"""Finding the inputs that may have failed only because they stand in for each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.inputs import Inputs
from .._relevance.stand_ins import Dependence
from .terms import Terms

# An input has stand-ins if they rebuild this much of its variance.
_LEAST_R2 = 0.5
_MOST_TRIED = 12
_ORDERS = 3


def stand_in_sets(
    terms: Terms, inputs: Inputs, failed: NDArray[np.bool_], unexplained: Floats
) -> list[list[int]]:
    """Each failed input is linked to the failed ones that rebuild it; these are the linked sets."""
    hidden = np.flatnonzero(failed & (unexplained < 1 - _LEAST_R2)).tolist()
    if not hidden:
        return []
    count, rows = terms.features.shape
    orders = _ORDERS if count * _ORDERS <= 3000 else 1
    curves = terms.curves[:orders].reshape(-1, rows) * terms.roots
    dependence = Dependence(inputs, curves @ curves.T, orders, rows)
    present = [index for index in np.flatnonzero(failed).tolist() if len(inputs.features[index])]
    sets: list[set[int]] = []
    for index in hidden:
        shared: Any = np.square(dependence.correlation[inputs.features[index]])
        shared = shared.reshape(-1, count).sum(axis=0)
        likeliest = sorted(present, key=lambda other: -shared[inputs.features[other]].sum())
        found = dependence.stand_in(index, likeliest[: _MOST_TRIED + 1])
        if found.r2 >= _LEAST_R2:
            linked = {index, *map(inputs.names.index, found.inputs)}
            merged = linked.union(*(members for members in sets if members & linked))
            sets = [*(members for members in sets if not members & linked), merged]
    return sorted(map(sorted, sets))
