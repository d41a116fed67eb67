"""A search's options, as they cross into the compiled core."""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import check_choice, check_flag, check_number
from .._base.runtime import draw_seed
from .strategies import PTA, Swap, check_strategy, label_of

CRITERIA = ("sse", "evidence", "loo", "validation")


class Request(NamedTuple):
    size: int
    free_size: bool  # whether the criterion picks among the sizes up to ``size``
    strategy: str  # "pta", "sffs" or "swap"
    numbers: tuple[int, int]  # add and remove, or effort and seed
    criterion: str
    ridge: float | None  # None takes the one with the most evidence
    intercept: bool

    @classmethod
    def of(
        cls,
        size: int,
        strategy: Any,
        criterion: Any,
        alpha: Any,
        fit_intercept: Any,
        rng: np.random.Generator,
    ) -> "Request":
        """Check the user's options."""
        strategy = check_strategy(strategy)
        kind, numbers = "sffs", (0, 0)
        if isinstance(strategy, PTA):
            kind, numbers = "pta", (strategy.add, strategy.remove)
        elif isinstance(strategy, Swap):
            kind, numbers = "swap", (strategy.effort, draw_seed(rng))
        criterion = check_choice("criterion", criterion, CRITERIA)
        ridge = None if is_auto(alpha) else check_number("alpha", alpha)
        # Weights of infinite variance have no evidence.
        if criterion == "evidence" and ridge == 0:
            ridge = None
        intercept = check_flag("fit_intercept", fit_intercept)
        return cls(size, False, kind, numbers, criterion, ridge, intercept)

    @property
    def label(self) -> str:
        if self.strategy == "pta":
            return label_of(PTA(*self.numbers))
        return label_of(check_strategy(self.strategy))

    @property
    def steps(self) -> int | None:
        """The most steps that the core reports, if that is known."""
        if self.strategy == "pta" and self.numbers[0] < self.numbers[1]:
            return None
        return self.size + (self.numbers[0] + 1 if self.strategy == "swap" else 0)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
