"""Saving a pruned model of any shape, and ``load_pruned``."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.checks import optional_module
from .._base.warning import warns_once
from .._formats.onnx.files import load_onnx
from .backends import is_module


def save_pruned(model: Any, path: str | os.PathLike[str]) -> None:
    if not is_module(model):
        from .onnx.files import needs_external_data, write_model

        data_path = f"{os.fspath(path)}.data" if needs_external_data(model) else None
        write_model(copy.deepcopy(model) if data_path else model, os.fspath(path), data_path)
    elif Path(path).suffix == ".onnx":
        raise ValueError("a torch module is saved for torch; for ONNX, use torch.onnx.export on it")
    else:
        from .torch.files import save

        save(model, Path(path))


@warns_once
def load_pruned(module: Any, state_dict: Any = None) -> Any:
    """Open a pruned model.

    ``load_pruned(path)`` opens what ``PruneResult.save`` wrote. ``load_pruned(module, state_dict)``
    gives a freshly built torch module the widths and the depth of a pruned one's weights, loads
    them, and returns it; a path can stand for the weights.
    """
    if isinstance(module, str | os.PathLike) and state_dict is None:
        if Path(module).is_file():
            with open(module, "rb") as file:
                if file.read(2) != b"PK":  # torch writes a zip archive
                    return load_onnx(module)
        elif not Path(module).is_dir():
            raise FileNotFoundError(f"there is no pruned model at {os.fspath(module)!r}")
        optional_module("torch", "opening a pruned torch module")
        from .torch.files import load

        return load(Path(module))
    if not is_module(module):
        raise TypeError(f"module must be a torch module or a path, got {type(module).__name__}")
    from .torch.files import state_at
    from .torch.loading import load_resized

    if isinstance(state_dict, str | os.PathLike):
        state_dict = state_at(Path(state_dict))
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"state_dict must map names to tensors, got {type(state_dict).__name__}")
    load_resized(module, state_dict)
    return module
