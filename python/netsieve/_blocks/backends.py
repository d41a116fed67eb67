"""The backend for a user's model. Neither framework is imported before it is needed."""

import sys
from typing import Any

from .._base.types import Runtime
from .._formats.onnx.files import is_onnx
from .backend import Backend


def is_module(thing: Any) -> bool:
    # Whoever holds a module has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def backend_for(model: Any, forward: Any, inplace: bool, runtime: Runtime) -> Backend:
    if is_module(model):
        if forward is not None and not callable(forward):
            raise TypeError(f"forward must be a function of (model, batch), got {forward!r}")
        from .torch.backend import TorchBackend

        return TorchBackend(model, forward, inplace)
    if not is_onnx(model):
        raise TypeError(
            "model must be a torch module, an onnx.ModelProto or the path of an ONNX file, got "
            f"{type(model).__name__}; for a Network or a scikit-learn model, use prune_units"
        )
    if forward is not None:
        raise ValueError("forward is for torch modules; give an ONNX model feeds as its batches")
    from .onnx.backend import OnnxBackend

    return OnnxBackend(model, inplace, runtime.threads)
