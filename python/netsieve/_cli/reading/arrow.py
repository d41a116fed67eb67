"""Between Arrow's arrays and NumPy's.

PyArrow's own conversions import pandas, as does any Python scalar or list that is given to one of
its kernels. That would double the time that ``predict`` takes to start, so these use the buffers.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = Any  # a pyarrow.Array
Mask: TypeAlias = NDArray[np.bool_]


def as_numpy(array: Array, dtype: DTypeLike, null: float = 0) -> NDArray[Any]:
    """A read-only view, if no cast is needed and nothing is null."""
    if not len(array):
        return np.empty(0, dtype)
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(as_mask(array.is_valid()), values, null) if array.null_count else values


def as_mask(array: Array) -> Mask:
    """Null is false."""
    return as_numpy(array, np.uint8).astype(bool)


def as_arrow(values: NDArray[Any]) -> Array:
    """Of numbers or booleans."""
    is_mask = values.dtype == bool
    data = np.packbits(values, bitorder="little") if is_mask else np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])


def strings(texts: Sequence[str]) -> Array:
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(pa.string())


def take(array: Array, chosen: NDArray[Any]) -> Array:
    """By a mask, or by positions."""
    return (array.filter if chosen.dtype == bool else array.take)(as_arrow(chosen))


def matches(cells: Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, pattern))


def is_text(array: Array) -> bool:
    return bool(pa.types.is_string(array.type))


def is_numeric(array: Array) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    return any(is_kind(array.type) for is_kind in kinds)


def as_text(array: Array) -> Array:
    """Each value as Python prints it, and null as an empty text."""
    texts = array.cast(pa.string())
    if pa.types.is_boolean(array.type):
        texts = pc.ascii_capitalize(texts)
    if pa.types.is_floating(array.type):
        # Arrow has the same digits, but drops ".0" and turns to exponents at other sizes.
        values = as_numpy(array, np.float64, np.nan)
        other = (values == np.trunc(values)) | (np.abs(values) < 1e-4) | (np.abs(values) >= 1e10)
        if other.any():
            spelled = strings(list(map(repr, values[other].tolist())))
            texts = pc.replace_with_mask(texts, as_arrow(other), spelled)
    return pc.coalesce(texts, strings([""])[0]) if texts.null_count else texts


def distinct(cells: Array) -> tuple[list[str], NDArray[np.int32]]:
    """The different texts, and each cell's position among them."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    return as_text(encoded.dictionary).to_pylist(), as_numpy(encoded.indices, np.int32)


def joined(parts: Sequence[Array]) -> Array:
    """End to end. Two files may hold one column in different types."""
    if len({part.type for part in parts}) > 1:
        if all(is_numeric(part) or part.null_count == len(part) for part in parts):
            parts = [part.cast(pa.float64(), safe=False) for part in parts]
        else:
            parts = list(map(as_text, parts))
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
