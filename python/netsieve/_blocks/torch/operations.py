"""torch's functions, as a ``TorchFunctionMode`` sees them.

Under such a mode torch's transformer layers leave their fused path, and run step by step.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..graph import Window

_LINEAR = ("input", "weight", "bias")
_CONVOLUTION = (*_LINEAR, "stride", "padding", "dilation", "groups")


class LinearCall(NamedTuple):
    data: Any
    weight: Any
    unit_axis: int
    bias: Any = None
    window: Window | None = None


def name_of(function: Callable[..., Any]) -> str:
    """Alike for ``add``, ``add_``, ``__add__`` and ``aten.add.Tensor``; for a property its own."""
    name = getattr(function, "__name__", "a function")
    name = function.__self__.__name__ if name == "__get__" else name  # type: ignore[attr-defined]
    return str(name).partition(".")[0].strip("_")


def named(names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return dict(zip(names, args, strict=False)) | dict(kwargs)


def linear_call(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> LinearCall | None:
    """The operands, if the call multiplies by a matrix or is a convolution."""
    if name in ("conv1d", "conv2d", "conv3d"):
        given = named(_CONVOLUTION, args, kwargs)
        if given["input"].ndim != given["weight"].ndim:
            return None
        return LinearCall(given["input"], given["weight"], 0, given.get("bias"), _window(given))
    if name == "linear":
        given = named(_LINEAR, args, kwargs)
        call = LinearCall(given["input"], given["weight"], 0, given.get("bias"))
    elif name == "addmm" and len(args) == 3 and not kwargs:
        call = LinearCall(args[1], args[2], 1, args[0])
    elif name in ("matmul", "mm") and len(args) == 2:
        call = LinearCall(args[0], args[1], 1)
    else:
        return None
    return call if call.weight.ndim == 2 else None


def _window(given: Mapping[str, Any]) -> Window:
    kernel = tuple(given["weight"].shape[2:])

    def each(value: Any) -> tuple[int, ...]:
        values = (value,) if isinstance(value, int) else tuple(value)
        return values * (len(kernel) // len(values))

    dilations, padding = each(given.get("dilation", 1)), given.get("padding", 0)
    if padding == "same":
        totals = [(size - 1) * step for size, step in zip(kernel, dilations, strict=True)]
    else:
        totals = [2 * pad for pad in each(0 if padding == "valid" else padding)]
    pads = tuple((total // 2, total - total // 2) for total in totals)
    return Window(kernel, each(given.get("stride", 1)), dilations, pads, given.get("groups", 1))


def tensors_in(thing: Any) -> list[Any]:
    if isinstance(thing, torch.Tensor):
        return [thing]
    if isinstance(thing, Mapping):
        thing = list(thing.values())
    elif hasattr(thing, "__dataclass_fields__"):
        thing = [getattr(thing, name) for name in thing.__dataclass_fields__]
    if isinstance(thing, list | tuple):
        return [tensor for item in thing for tensor in tensors_in(item)]
    return []


def compared_outputs(module: Any, result: Any) -> tuple[list[Any], bool]:
    """The outputs that count, and whether they are the logits of a softmax."""
    logits = result.get("logits") if isinstance(result, Mapping) else None
    if isinstance(logits, torch.Tensor):
        problem = getattr(getattr(module, "config", None), "problem_type", None)
        exclusive = problem not in ("regression", "multi_label_classification")
        return [logits], exclusive and logits.ndim > 1 and logits.shape[-1] > 1
    tensors = tensors_in(result)
    if not tensors:
        raise TypeError(
            f"the model returns a {type(result).__name__} with no tensor in it; "
            "pass forward=, a function of (model, batch) that returns tensors"
        )
    floats = [tensor for tensor in tensors if tensor.is_floating_point()] or tensors
    return [tensor for tensor in floats if tensor.ndim] or floats, False


def as_array(tensor: Any, dtype: Any = None) -> Any:
    """In NumPy, with at least single precision. It may share the tensor's memory."""
    dtype = dtype or torch.promote_types(tensor.dtype, torch.float32)
    return tensor.detach().to("cpu", dtype).numpy()
