"""The stream of calibration batches: pieces of bounded size, and the examples held out."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from itertools import chain
from typing import Any

import numpy as np

from .._base.types import Indices
from .backend import Backend
from .comparing import agree, outputs_of

# A row is what a block sees at once: an example of a table, a token of a text.
PIECE_ROWS = 1024
_MOST_HELD_ROWS = 2048
_HOLD_OUT_EVERY = 10
_PROBE_VALUES = 256


class Calibration:
    """Reads the batches once. They are divided along their first axis if the model treats what
    lies along it as separate examples; if not, a whole batch counts as one example."""

    def __init__(self, backend: Backend, batches: Any) -> None:
        if _is_array(batches) or isinstance(batches, Mapping):
            batches = [batches]
        if not isinstance(batches, Iterable) or isinstance(batches, str | bytes):
            raise TypeError(f"batches must be an iterable of batches, got {type(batches).__name__}")
        rest = (batch for batch in backend.batches(batches) if not _is_empty(batch))
        try:
            first = next(rest)
        except StopIteration:
            raise ValueError(
                "the batches hold no examples; the model needs some to run on"
            ) from None
        self._batches = chain([first], rest)
        start = _first_examples(backend, first)
        self._divisible = start is not None
        self.probe = first if start is None else start  # a small batch, to look at the model with
        self.held_out: list[Any] = []

    def pieces(self, probe_rows: int) -> Iterator[tuple[Any, int]]:
        """Each piece to calibrate on, and about how many rows it has."""
        seen, held_rows = 0, 0.0
        for batch in self._batches:
            count = _count(batch) if self._divisible else 1
            rows_each = probe_rows * _size(batch) / _size(self.probe) / count
            # Starting at the second example holds one out of as few as two.
            is_held = (seen + np.arange(count)) % _HOLD_OUT_EVERY == 1
            is_held &= held_rows + rows_each * (np.cumsum(is_held) - 1) < _MOST_HELD_ROWS
            seen, held_rows = seen + count, held_rows + rows_each * is_held.sum()
            self.held_out += [piece for piece, _ in self._divided(batch, is_held, rows_each)]
            yield from self._divided(batch, ~is_held, rows_each)

    def _divided(self, batch: Any, wanted: Any, rows_each: float) -> Iterator[tuple[Any, int]]:
        examples = np.flatnonzero(wanted)
        count = min(len(examples), int(np.ceil(len(examples) * rows_each / PIECE_ROWS)))
        for part in np.array_split(examples, count) if count else ():
            # A copy either way, since a loader may fill the same buffers again.
            piece = _take(batch, part) if self._divisible else _mapped(_copied, batch)
            yield piece, round(len(part) * rows_each)


def _first_examples(backend: Backend, batch: Any) -> Any:
    """A few examples, if their later half gives the same outputs alone as it does among them."""
    total = _count(batch)
    if total < 2:
        return None
    count = min(total, max(2, _PROBE_VALUES * total // _size(batch)))
    try:
        start, half = _take(batch, np.arange(count)), _take(batch, np.arange(count // 2, count))
        together, alone = outputs_of(backend, backend.full, [start, half])
    except Exception:  # whatever the model's own code raises
        return None
    separate = len(together) == len(alone) and all(
        0 < b.size < a.size and agree(b, a.ravel()[-b.size :], backend.tolerance)
        for a, b in zip(together, alone, strict=True)
    )
    return start if separate else None


def _is_array(thing: Any) -> bool:
    return hasattr(thing, "shape") and getattr(thing, "ndim", 0) > 0


def _arrays(batch: Any) -> list[Any]:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, list | tuple):
        return [array for item in batch for array in _arrays(item)]
    return [batch] if _is_array(batch) else []


def _count(batch: Any) -> int:
    return max((int(array.shape[0]) for array in _arrays(batch)), default=0)


def _is_empty(batch: Any) -> bool:
    return bool(_arrays(batch)) and _count(batch) == 0


def _size(batch: Any) -> int:
    return max([1, *(int(np.prod(array.shape)) for array in _arrays(batch))])


def _take(batch: Any, examples: Indices) -> Any:
    count = _count(batch)
    return _mapped(lambda array: array[examples] if array.shape[0] == count else array, batch)


def _copied(array: Any) -> Any:
    return array.clone() if hasattr(array, "clone") else copy.copy(array)


def _mapped(change: Callable[[Any], Any], batch: Any) -> Any:
    """The batch with each array changed, in containers of the same types."""
    if isinstance(batch, Mapping):
        changed = copy.copy(batch) if isinstance(batch, MutableMapping) else {}
        for key, item in batch.items():
            changed[key] = _mapped(change, item)
        return changed
    if isinstance(batch, list | tuple):
        items = [_mapped(change, item) for item in batch]
        return getattr(batch, "_make", type(batch))(items)
    return change(batch) if _is_array(batch) else batch
