"""The inputs that stand in for each other, and may have failed only for that."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .._data.inputs import Inputs
from .._relevance.stand_ins import Dependence, StandIn
from .terms import Terms

# An input has stand-ins if they rebuild this much of its variance.
_LEAST_R2 = 0.5
_MOST_TRIED = 12
_ORDERS = 3


class Redundancy:
    """``unexplained`` is the share of each input's variance that all the others leave."""

    def __init__(self, terms: Terms, inputs: Inputs, unexplained: Floats) -> None:
        self._terms, self._inputs = terms, inputs
        self._is_shared = unexplained < 1 - _LEAST_R2

    @cached_property
    def _dependence(self) -> Dependence:
        count, rows = self._terms.features.shape
        orders = _ORDERS if count * _ORDERS <= 3000 else 1
        curves = self._terms.curves[:orders].reshape(-1, rows) * self._terms.roots
        return Dependence(self._inputs, curves @ curves.T, orders, rows)

    def _stand_ins(self, among: NDArray[np.bool_]) -> Iterator[tuple[int, StandIn]]:
        """For each of these inputs that others of them rebuild."""
        features, count = self._inputs.features, len(self._terms.features)
        present = [index for index in np.flatnonzero(among).tolist() if len(features[index])]
        for index in (own for own in present if self._is_shared[own]):
            shared: Any = np.square(self._dependence.correlation[features[index]])
            shared = shared.reshape(-1, count).sum(axis=0)
            likeliest = sorted(present, key=lambda other: -shared[features[other]].sum())
            found = self._dependence.stand_in(index, likeliest[: _MOST_TRIED + 1])
            if found.r2 >= _LEAST_R2:
                yield index, found

    def of_each(self) -> dict[str, tuple[tuple[str, ...], float]]:
        found = self._stand_ins(np.ones(len(self._inputs), bool))
        return {self._inputs.names[index]: (own.inputs, own.r2) for index, own in found}

    def sets(self, failed: NDArray[np.bool_]) -> list[list[int]]:
        """Each failed input is linked to the failed ones that rebuild it; the linked sets."""
        sets: list[set[int]] = []
        for index, found in self._stand_ins(failed):
            linked = {index, *map(self._inputs.names.index, found.inputs)}
            merged = linked.union(*(members for members in sets if members & linked))
            sets = [*(members for members in sets if not members & linked), merged]
        return sorted(map(sorted, sets))
