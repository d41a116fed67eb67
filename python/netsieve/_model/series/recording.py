"""Signals in the order of time, and how a network is run along them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Indices


class Schedule(NamedTuple):
    """What the core simulates and scores."""

    signals: Floats
    measured: Floats
    corrects: NDArray[np.bool_]  # whether earlier measurements replace the outputs before this row
    pieces: list[tuple[int, int, int]]  # the first row of the segment, the first run, and the end
    weights: Floats
    loss: str


class Recording(NamedTuple):
    """Segments one after the other. No lag reaches from one into the next."""

    signals: Floats  # (rows, input channels)
    measured: Floats  # (rows, outputs), with NaN where nothing was
    weights: Floats  # of each row's error; 0 in a segment's first rows, which only give it a past
    starts: Indices  # of the segments, and then the number of rows

    @classmethod
    def joined(cls, parts: Sequence["Recording"]) -> "Recording":
        signals, measured, weights = map(
            np.concatenate, zip(*(own[:3] for own in parts), strict=True)
        )
        lengths = np.concatenate([np.diff(own.starts) for own in parts])
        return cls(signals, measured, weights, np.r_[0, lengths.cumsum()])

    def by_row(self, by_segment: NDArray[np.generic]) -> Indices:
        return np.repeat(by_segment, np.diff(self.starts)).astype(np.intp)

    @property
    def ages(self) -> Indices:
        """How many rows of its segment come before each."""
        return np.arange(len(self.weights)) - self.by_row(self.starts[:-1])

    def cut(self, spans: Iterable[tuple[int, int, int]]) -> "Recording":
        """Each (start, first scored row, end) as a segment of its own."""
        parts = []
        for start, scored, end in spans:
            weights = np.r_[np.zeros(scored - start), self.weights[scored:end]]
            own = self.signals[start:end], self.measured[start:end]
            parts.append(Recording(*own, weights, np.array([0, end - start])))
        return Recording.joined(parts)

    def schedule(self, horizon: int | None, loss: str = "squared_error") -> Schedule:
        """Each segment follows the measurements up to its first row with weight. From there the
        network runs on its own outputs, and is corrected every ``horizon`` rows, if ever."""
        scored = np.r_[np.flatnonzero(self.weights), len(self.weights)]
        steps = np.arange(len(self.weights)) - self.by_row(
            scored[scored.searchsorted(self.starts[:-1])]
        )
        corrects = (steps <= 0) | (steps % (horizon or len(steps) + 1) == 0)
        ends = zip(self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True)
        pieces = [(start, start, end) for start, end in ends]
        return Schedule(self.signals, self.measured, corrects, pieces, self.weights, loss)
