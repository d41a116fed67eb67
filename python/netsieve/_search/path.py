"""The outcome of a neuron search."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base.pickling import HoldsParts, part, public
from .._base.printing import as_frame, as_text
from .._base.types import Indices
from .._plots.curves import plot_search
from .request import Request

# Each size's subset, error, score and moves; then the additions, the removals and the ridge.
RawPath: TypeAlias = tuple[list[tuple[list[int], float, float, int]], int, int, float]


@part
class Record(NamedTuple):
    subset: Indices
    sse: float
    score: float
    moves: int


@public
@dataclass(frozen=True, eq=False, repr=False)
class SearchPath(HoldsParts):
    """The best subset of the columns that a search saw at each size.

    Attributes
    ----------
    sizes : ndarray
        The sizes visited, ascending. There are none if no column is usable.
    strategy : str
        A label such as "SFFS" or "PTA(2, 1)".
    criterion : str
    alpha : float
        The ridge that was used.
    n_additions, n_removals : int
        The moves made. The subset that a pruning search starts from is not counted.
    """

    sizes: Indices
    strategy: str
    criterion: str
    alpha: float
    n_additions: int
    n_removals: int
    _records: dict[int, Record] = field(kw_only=True)

    def subset(self, k: int) -> Indices:
        """The ascending indices of the best k columns."""
        return self._record(k).subset.copy()

    def sse(self, k: int) -> float:
        """Their weighted sum of squared errors over all outputs, plus ``alpha·‖w‖²``."""
        return self._record(k).sse

    def score(self, k: int) -> float:
        """Their value of the criterion, which is lower for a better subset: ``sse(k)``, minus
        the log evidence, or the sum of squared leave-one-out or validation errors."""
        return self._record(k).score

    def n_moves(self, k: int) -> int:
        """The additions and removals that had been made when the search first reached size k."""
        return self._record(k).moves

    @property
    def best_size(self) -> int:
        """The smallest size with the lowest score; 0 if no column is usable."""
        return min(self.sizes.tolist(), key=self.score, default=0)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each size."""
        subsets = [self.subset(size) for size in self.sizes]
        return as_frame(self._columns() | {"subset": subsets})

    def plot(self, ax: Any = None) -> Any:
        """Draw the error against the size, and return the matplotlib axes."""
        return plot_search({k: self.sse(k) for k in self.sizes.tolist()}, self.strategy, ax)

    def __repr__(self) -> str:
        moves = f"{self.n_additions} additions, {self.n_removals} removals"
        return as_text(f"SearchPath by {self.strategy} ({moves})", self._columns())

    def _record(self, k: int) -> Record:
        if k not in self._records:
            known = f"{self.sizes[0]} to {self.sizes[-1]}" if self._records else "none"
            raise ValueError(
                f"the path has no size {k}; its sizes are {known} (a search stops at the "
                "columns' numerical rank)"
            )
        return self._records[k]

    def _columns(self) -> dict[str, list[Any]]:
        sizes = self.sizes.tolist()
        columns: dict[str, list[Any]] = {"size": sizes, "sse": list(map(self.sse, sizes))}
        if self.criterion != "sse":
            columns["score"] = list(map(self.score, sizes))
        return columns | {"n_moves": list(map(self.n_moves, sizes))}


def as_path(raw: RawPath, request: Request, variance: float = 1.0, values: int = 0) -> SearchPath:
    """The core's path. If the targets' squares were divided by ``variance``, that is undone; the
    evidence is a density over so many ``values``."""
    entries, additions, removals, ridge = raw
    records = {}
    for subset, sse, score, moves in entries:
        if request.criterion == "evidence":
            score += 0.5 * values * math.log(variance)
        else:
            score *= variance
        records[len(subset)] = Record(np.array(subset, np.intp), sse * variance, score, moves)
    sizes = np.array(sorted(records), np.intp)
    return SearchPath(
        sizes, request.label, request.criterion, ridge, additions, removals, _records=records
    )
