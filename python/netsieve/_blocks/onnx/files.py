"""The command's files: batches in NumPy's formats, and the pruned model."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..._base.files import atomic_file, write_atomically
from ..._formats.onnx.files import fed_inputs

# Protocol buffers end at 2 GB. The rest is room for the graph.
_MOST_INLINE_BYTES = 2_000_000_000
_LEAST_EXTERNAL_BYTES = 1024


def read_arrays(path: str) -> dict[str, Any]:
    try:
        loaded = np.load(path)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, IsADirectoryError):
        raise ValueError(
            f"{path!r} is not a .npz or .npy file of plain arrays; write it with numpy.savez"
        ) from None


def read_batches(path: str, model: Any) -> list[Any]:
    """An array for each input, by its name or in order. Examples lie along the first axis; one
    more axis before that counts batches."""
    arrays = read_arrays(path)
    inputs = {value.name: value.type.tensor_type.shape for value in fed_inputs(model.graph)}
    if len(arrays) == len(inputs) == 1 or all(name.startswith("arr_") for name in arrays):
        arrays = dict(zip(inputs, arrays.values(), strict=False))
    if all(
        name in arrays and arrays[name].ndim - 1 == len(s.dim) > 0 for name, s in inputs.items()
    ):
        batches = zip(*(arrays[name] for name in inputs), strict=False)
        return [dict(zip(inputs, batch, strict=True)) for batch in batches]
    return [arrays]


def external_files(path: str) -> list[str]:
    """Those that hold a model's weights."""
    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
    return sorted({str(Path(path).parent / e.value) for e in entries if e.key == "location"})


def needs_external_data(model: Any) -> bool:
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer) > _MOST_INLINE_BYTES


def write_model(model: Any, path: str, data_path: str | None) -> None:
    """With a ``data_path`` in the same folder, the weights move there out of ``model``."""
    if data_path is not None:
        with atomic_file(data_path) as file:
            for tensor in model.graph.initializer:
                if len(data := tensor.raw_data) >= _LEAST_EXTERNAL_BYTES:
                    place = Path(data_path).name, file.tell(), len(data)
                    onnx.external_data_helper.set_external_data(tensor, *place)
                    file.write(data)
                    tensor.ClearField("raw_data")
    write_atomically(path, model.SerializeToString())
