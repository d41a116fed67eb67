"""How many times quicker, or smaller, a variant is than the full model."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .backend import Backend
from .cutting import unrepaired_variant
from .parts import Shape

MEASURES = ("time", "flops", "parameters")
_ROUND_SECONDS = 1.0  # no further batch is timed once the full model has taken this long
_FEWEST_ROUNDS, _LEAST_SECONDS = 3, 0.1


class Gauge:
    """``timed`` are batches as the user runs them, and ``counted`` those whose operations count."""

    def __init__(
        self, backend: Backend, measure: str, timed: Sequence[Any], counted: Sequence[Any]
    ) -> None:
        self._backend, self.measure, self._timed, self._counted = backend, measure, timed, counted
        self._known: dict[object, float] = {}

    @cached_property
    def full_multiplications(self) -> int:
        return self.multiplications(self._backend.full)

    def multiplications(self, variant: Any) -> int:
        return self._backend.multiplications(variant, self._counted)

    def of_shape(self, shape: Shape) -> float:
        if shape.key not in self._known:
            self._known[shape.key] = self.of(unrepaired_variant(self._backend, shape))
        return self._known[shape.key]

    def of(self, variant: Any, care: float = 1) -> float:
        """A time is measured over ``care`` times the usual rounds."""
        backend = self._backend
        if self.measure == "parameters":
            return backend.n_parameters(backend.full) / max(backend.n_parameters(variant), 1)
        if self.measure == "flops":
            return self.full_multiplications / max(self.multiplications(variant), 1)
        return self.times_quicker(backend.runner(backend.finished(variant)), care)

    def times_quicker(self, small: Callable[[Any], object], care: float) -> float:
        full, batches = self._full
        rounds: list[list[list[float]]] = []
        # They take turns, so that whatever else the machine does slows both.
        while len(rounds) <= care * _FEWEST_ROUNDS or np.sum(rounds) < care * _LEAST_SECONDS:
            rounds.append([[_seconds(run, batch) for batch in batches] for run in (full, small)])
        slow, quick = np.quantile(rounds[1:], 0.25, axis=0).sum(axis=1)
        return float(slow / quick)

    @cached_property
    def _full(self) -> tuple[Callable[[Any], object], Sequence[Any]]:
        run, seconds = self._backend.runner(self._backend.finished(self._backend.full)), 0.0
        for count, batch in enumerate(self._timed, 1):
            if (seconds := seconds + _seconds(run, batch)) > _ROUND_SECONDS:
                return run, self._timed[:count]
        return run, self._timed


def _seconds(run: Callable[[Any], object], batch: Any) -> float:
    start = time.perf_counter()
    run(batch)
    return time.perf_counter() - start
