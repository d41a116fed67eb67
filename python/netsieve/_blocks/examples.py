"""The arrays in a batch of any form, with the examples along their first axis."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from hashlib import blake2b
from typing import Any

import numpy as np

from .._base.types import Indices


def is_array(thing: Any) -> bool:
    return hasattr(thing, "shape") and getattr(thing, "ndim", 0) > 0


def _leaves(batch: Any) -> list[Any]:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, list | tuple):
        return [leaf for item in batch for leaf in _leaves(item)]
    return [batch]


def arrays_in(batch: Any) -> list[Any]:
    return list(filter(is_array, _leaves(batch)))


def count_of(batch: Any) -> int:
    return max((int(array.shape[0]) for array in arrays_in(batch)), default=0)


def size_of(batch: Any) -> int:
    return max([1, *(int(np.prod(array.shape)) for array in arrays_in(batch))])


def take(batch: Any, examples: Indices) -> Any:
    count = count_of(batch)
    return _mapped(lambda array: array[examples] if array.shape[0] == count else array, batch)


def copy_of(batch: Any) -> Any:
    return _mapped(lambda a: a.clone() if hasattr(a, "clone") else copy.copy(a), batch)


def fingerprints(batch: Any, divisible: bool) -> list[int | None]:
    """For each example, or for the whole batch, a number that its copies share, whatever their
    padding. None if the batch holds objects whose contents cannot be read."""
    count, arrays = count_of(batch), list(map(_as_numpy, arrays_in(batch)))
    if not divisible:
        others = [leaf for leaf in _leaves(batch) if not is_array(leaf)]
        if not all(isinstance(leaf, str | int | float | None) for leaf in others):
            return [None]
        return [_digest([repr(others).encode(), *(array.tobytes() for array in arrays)])]
    mask = batch.get("attention_mask") if isinstance(batch, Mapping) else None
    real = _as_numpy(mask) != 0 if is_array(mask) else np.zeros(0, bool)
    arrays = [array for array in arrays if len(array) == count]
    return [
        _digest([(a[at][real[at]] if a.shape == real.shape else a[at]).tobytes() for a in arrays])
        for at in range(count)
    ]


def _digest(parts: list[bytes]) -> int:
    return int.from_bytes(blake2b(b"".join(parts), digest_size=8).digest())


def _as_numpy(array: Any) -> Any:
    if hasattr(array, "detach"):  # NumPy lacks some of torch's short types
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() and array.itemsize < 4 else array
    return np.asarray(array)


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
    return change(batch) if is_array(batch) else batch
