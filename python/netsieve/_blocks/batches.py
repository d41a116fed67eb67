"""The stream of calibration batches: pieces of bounded size, and the examples held out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from .backend import Backend
from .comparing import agree, comparable
from .examples import arrays_in, copy_of, count_of, fingerprints, is_array, size_of, take

# A row is what a block sees at once: an example of a table, a token of a text.
PIECE_ROWS = 1024
_HOLD_OUT_EVERY, _LONGEST_RUN = 10, 8
_MOST_HELD_ROWS, _FEWEST_HELD_EXAMPLES = 2048, 32
_MOST_REMEMBERED = 2**20  # examples whose copies are known again
_PROBE_VALUES = 256
_TIMED_BATCHES, _MOST_TIMED_ROWS = 4, 4096


@dataclass
class HeldOut:
    """Every tenth ``run`` of different examples, from the ``first`` on, until there are enough."""

    first: int
    run: int = 1  # examples that stay in one piece run more quickly
    pieces: list[Any] = field(default_factory=list)
    examples: int = 0
    rows: float = 0.0

    def takes(self, number: int, rows: float) -> bool:
        is_short = self.rows < _MOST_HELD_ROWS or self.examples < _FEWEST_HELD_EXAMPLES
        if is_taken := number // self.run % _HOLD_OUT_EVERY == self.first and is_short:
            self.examples, self.rows = self.examples + 1, self.rows + rows
        return is_taken


class Calibration:
    """Reads the batches once. They are divided along their first axis if the model treats what
    lies along it as separate examples; if not, a whole batch counts as one example."""

    def __init__(self, backend: Backend, batches: Any, chooses: bool) -> None:
        if _is_one_batch(batches):
            batches = [batches]
        if not isinstance(batches, Iterable) or isinstance(batches, str | bytes):
            raise TypeError(f"batches must be an iterable of batches, got {type(batches).__name__}")
        rest = (b for b in backend.batches(batches) if count_of(b) or not arrays_in(b))
        try:
            first = copy_of(next(rest))
        except StopIteration:
            raise ValueError(
                "the batches hold no examples; the model needs some to run on"
            ) from None
        self._first, self._batches = first, chain([first], rest)
        start = _first_examples(backend, first)
        self._divisible = start is not None
        self.probe = first if start is None else start  # a small batch, to look at the model with
        self.probe_rows, self.probe_examples = 1, count_of(self.probe) if self._divisible else 1
        # Starting at the second example holds one out of as few as two.
        self.reporting, self._choosing = HeldOut(1), HeldOut(2 if chooses else -1)
        self.sample: list[Any] = []  # the first pieces
        self._timed: list[Any] = []

    @property
    def trials(self) -> list[Any]:
        """Pieces to choose among variants on. They are held out too, if there are enough."""
        return self._choosing.pieces or self.sample

    @property
    def timed(self) -> list[Any]:
        """A sample of the batches, at the sizes in which they were given."""
        return self._timed or [self._bounded(self._first)]

    def pieces(self) -> Iterator[tuple[Any, int]]:
        """Each piece to calibrate on, and about how many rows it has. A copy of an earlier example
        tells nothing new, and would flatter the result if it were held out."""
        known, seen, trial_rows, rng = set[int](), 0, 0, np.random.default_rng(0)
        self._choosing.run = int(
            np.clip(PIECE_ROWS / 2 / self._rows_each(self._first), 1, _LONGEST_RUN)
        )
        for number, batch in enumerate(self._batches):
            if (
                place := number if number < _TIMED_BATCHES else rng.integers(number + 1)
            ) < _TIMED_BATCHES:
                self._timed[place : place + 1] = [self._bounded(batch)]
            rows_each, sets = self._rows_each(batch), (self.reporting, self._choosing)
            roles = []
            for mark in fingerprints(batch, self._divisible):
                if mark in known:
                    roles.append(-1)
                    continue
                roles.append(next((at for at in (0, 1) if sets[at].takes(seen, rows_each)), 2))
                seen += 1
                if mark is not None and (roles[-1] < 2 or len(known) < _MOST_REMEMBERED):
                    known.add(mark)
            for at, held in enumerate(sets):
                held.pieces += [p for p, _ in self._divided(batch, np.equal(roles, at), rows_each)]
            for piece, rows in self._divided(batch, np.equal(roles, 2), rows_each):
                if trial_rows < PIECE_ROWS // 2:
                    self.sample.append(piece)
                    trial_rows += rows
                yield piece, rows

    def _rows_each(self, batch: Any) -> float:
        count = count_of(batch) if self._divisible else 1
        return self.probe_rows * size_of(batch) / size_of(self.probe) / count

    def _bounded(self, batch: Any) -> Any:
        if not self._divisible:
            return copy_of(batch)
        most = max(1, int(_MOST_TIMED_ROWS / self._rows_each(batch)))
        return take(batch, np.arange(min(count_of(batch), most)))

    def _divided(self, batch: Any, wanted: Any, rows_each: float) -> Iterator[tuple[Any, int]]:
        examples = np.flatnonzero(wanted)
        count = min(len(examples), int(np.ceil(len(examples) * rows_each / PIECE_ROWS)))
        for part in np.array_split(examples, count) if count else ():
            # A copy either way, since a loader may fill the same buffers again.
            yield (
                take(batch, part) if self._divisible else copy_of(batch),
                round(len(part) * rows_each),
            )


def _is_one_batch(given: Any) -> bool:
    """Arrays of one length but of different kinds, such as ``(X, y)``, are no series of batches."""
    if isinstance(given, list | tuple) and all(map(is_array, given)):
        lengths, ranks = {len(each) for each in given}, {each.ndim for each in given}
        # Batches of texts or sounds differ in their lengths too, but seldom come as a pair.
        is_pair = isinstance(given, tuple) and len(given) == 2 and "float" in str(given[0].dtype)
        differ = len(ranks) > 1 or (is_pair and ranks == {2} and given[0].shape != given[1].shape)
        return len(lengths) == 1 and differ
    return is_array(given) or isinstance(given, Mapping)


def _first_examples(backend: Backend, batch: Any) -> Any:
    """A few examples, if their later half gives the same outputs alone as it does among them."""
    total = count_of(batch)
    if total < 2:
        return None
    count = min(total, max(2, _PROBE_VALUES * total // size_of(batch)))
    try:
        start, half = take(batch, np.arange(count)), take(batch, np.arange(count // 2, count))
        together, alone = (comparable(backend.run(backend.full, own)) for own in (start, half))
    except Exception:  # whatever the model's own code raises
        return None
    separate = len(together) == len(alone) and all(
        0 < b.size < a.size and agree(b, a.ravel()[-b.size :], backend.tolerance)
        for a, b in zip(together, alone, strict=True)
    )
    return start if separate else None
