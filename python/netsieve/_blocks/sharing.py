"""How a budget is shared among the dials: the removals that cost least for what they save."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.isotonic import isotonic_regression

from .._base.types import Floats
from .backend import Dial
from .counting import Count
from .dials import widths_at
from .parts import Block, Layer, Shape

_SLACK = 2e-3  # of the budget, that may go unused
_MOST_FIXED = 3  # coarse dials that are tried on both sides of the budget
_ROUNDING = 1e-9


class Sharing:
    """``costs`` holds the error that each block's removals add, in their order. Without them all
    dials keep about one share."""

    def __init__(
        self,
        dials: Sequence[Dial],
        costs: Mapping[Block, Floats] | None,
        count: Count,
        removed: frozenset[Layer] = frozenset(),
    ) -> None:
        self._count, self._removed, prices = count, removed, count.prices(removed)
        self._dials: list[Dial] = []
        self._costs: list[Floats] = []
        slopes = [np.empty(0)]
        for dial in dials:
            lost = dial.rungs[0] - dial.rungs
            own = np.array([prices.get(block, 0.0) for block in dial.blocks])
            savings = np.diff(lost @ own)
            if not len(savings) or not own.any():
                continue
            if costs is None:
                total = np.square(lost.sum(axis=1) / dial.rungs[0].sum()) * (dial.rungs[0] @ own)
            else:
                pairs = zip(dial.blocks, lost.T, own, strict=True)
                total = np.sum([np.r_[0, costs[b].cumsum()][n] for b, n, p in pairs if p], axis=0)
            # A removal cannot be made before those that precede it, so their costs are pooled.
            savings = savings.clip(_ROUNDING * savings.max())
            slopes.append(isotonic_regression(np.diff(total) / savings, sample_weight=savings))
            self._dials.append(dial)
            self._costs.append(total)
        owners = np.repeat(np.arange(len(self._dials)), list(map(len, slopes[1:])))
        self._turns = owners[np.argsort(np.concatenate(slopes), kind="stable")]

    @property
    def least(self) -> float:
        """The share of the smallest shape."""
        return self._share([len(dial.rungs) - 1 for dial in self._dials])

    def within(self, share: float) -> Shape:
        """The least costly shape within this share of the count, or else the smallest."""
        return self._shape(self._filled(share + _ROUNDING, {}))

    def _filled(self, share: float, fixed: Mapping[int, int]) -> list[int]:
        turns = self._turns[~np.isin(self._turns, list(fixed))]

        def after(count: int) -> list[int]:
            rungs = np.bincount(turns[:count], minlength=len(self._dials)).tolist()
            return [fixed.get(dial, rung) for dial, rung in enumerate(rungs)]

        count = bisect_left(range(len(turns)), True, key=lambda n: self._share(after(n)) <= share)
        rungs = after(count)
        if not count or len(fixed) == _MOST_FIXED or self._share(rungs) > (1 - _SLACK) * share:
            return rungs
        # The last turn went too far. Finer dials can give some back, or do without it.
        last = int(turns[count - 1])
        options = [self._filled(share, {**fixed, last: rungs[last] - back}) for back in (0, 1)]
        return min((own for own in options if self._share(own) <= share), key=self._cost)

    def _cost(self, rungs: Sequence[int]) -> float:
        return float(sum(costs[rung] for costs, rung in zip(self._costs, rungs, strict=True)))

    def _shape(self, rungs: Sequence[int]) -> Shape:
        own = map(widths_at, self._dials, rungs)
        return Shape({block: width for each in own for block, width in each.items()}, self._removed)

    def _share(self, rungs: Sequence[int]) -> float:
        return self._count.share(self._shape(rungs))
