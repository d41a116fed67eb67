"""Users' batches as the feeds that a graph takes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx

from ..._formats.onnx.files import fed_inputs
from ..graph import Array


def feeds_of(graph: Any, batch: Any) -> Iterator[dict[str, Array]]:
    """One feed, or as many as fit if the graph fixes a smaller batch size. What the graph has
    no input for, such as labels, is left out."""
    inputs = {value.name: _tensor_type(value) for value in fed_inputs(graph)}
    if not isinstance(batch, Mapping):
        batch = dict(
            zip(inputs, batch if isinstance(batch, list | tuple) else [batch], strict=False)
        )
    # An optional input may be left out, and one that has an initializer may be given.
    for value in graph.input:
        if batch.get(value.name) is not None:
            inputs[value.name] = _tensor_type(value)
        elif value.type.HasField("optional_type"):
            del inputs[value.name]
    if missing := [name for name in inputs if name not in batch]:
        given = ", ".join(map(repr, batch)) or "nothing"
        raise ValueError(f"the model needs the input {missing[0]!r}, but a batch holds {given}")
    feed = {name: _converted(name, batch[name], kind) for name, kind in inputs.items()}
    fed = [value.name for value in fed_inputs(graph) if value.name in feed]
    fixed = {name: inputs[name].shape.dim[0].dim_value for name in fed if inputs[name].shape.dim}
    counts = {name: len(feed[name]) // size for name, size in fixed.items() if size > 0}
    count = max(counts.values(), default=0)
    if count == 0:
        yield feed
    for index in range(count):
        yield feed | {
            name: feed[name][index * fixed[name] : (index + 1) * fixed[name]]
            for name in counts
            if counts[name] == count
        }


def _tensor_type(value: Any) -> Any:
    is_optional = value.type.HasField("optional_type")
    return (value.type.optional_type.elem_type if is_optional else value.type).tensor_type


def _converted(name: str, values: Any, kind: Any) -> Array:
    array, dtype = np.asarray(values), onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if kind.HasField("shape") and array.ndim != len(kind.shape.dim):
        raise ValueError(
            f"the input {name!r} has {len(kind.shape.dim)} axes, but a batch's has the shape "
            f"{array.shape}"
        )
    if dtype.kind != "b" and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise ValueError(f"the input {name!r} takes {dtype}, but a batch's holds {array.dtype}")
    return array.astype(dtype, copy=False)
