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
    if pa.types.is_decimal(array.type):  # by way of text, which rounds to the nearest
        array = array.cast(pa.string())
    elif pa.types.is_duration(array.type):  # its count, in its own unit
        array = array.cast(pa.int64())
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
    kinds = "integer", "floating", "boolean", "decimal", "duration", "null"
    return any(getattr(pa.types, f"is_{kind}")(array.type) for kind in kinds)


def as_seconds(durations: Array) -> NDArray[np.float64]:
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[durations.type.unit]
    return np.asarray(as_numpy(durations, np.float64, np.nan) / per_second)


def as_text(array: Array) -> Array:
    """Each value as Python prints it, and null as an empty text."""
    if pa.types.is_duration(array.type):
        array = pc.if_else(array.is_valid(), as_arrow(as_seconds(array)), pa.nulls(len(array)))
    if not (is_text(array) or is_numeric(array) or pa.types.is_temporal(array.type)):
        return strings(list(map(_printed, array.to_pylist())))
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


def _printed(value: object) -> str:
    """Bytes that are no text are given in hexadecimal."""
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else f"0x{value.hex()}"
    return "" if value is None else str(value)


def distinct(cells: Array) -> tuple[list[str], NDArray[np.int32]]:
    """The different texts, and each cell's position among them."""
    is_plain = is_text(cells) or pa.types.is_integer(cells.type) or cells.type == pa.float64()
    cells = cells if is_plain else as_text(cells)
    encoded = cells.dictionary_encode(null_encoding="encode")
    return as_text(encoded.dictionary).to_pylist(), as_numpy(encoded.indices, np.int32)


def joined(parts: Sequence[Array]) -> Array:
    """End to end. Two files may hold one column in different types."""
    if len({part.type for part in parts}) > 1:
        filled = [part for part in parts if part.null_count < len(part)]
        if all(pa.types.is_duration(part.type) for part in filled):
            parts = [part.cast(pa.duration("ns")) for part in parts]
        elif all(map(is_numeric, filled)):
            parts = [as_arrow(as_numpy(part, np.float64, np.nan)) for part in parts]
        else:
            parts = list(map(as_text, parts))
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
