"""torch's functions, as a ``TorchFunctionMode`` sees them.

Under such a mode torch's transformer layers leave their fused path, and run step by step.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..graph import Kind

_PRODUCTS = ("matmul", "mm")
_KINDS: dict[Kind, tuple[str, ...]] = {
    "opaque": (
        *_PRODUCTS,
        *("linear", "addmm", "bmm", "baddbmm", "einsum", "tensordot", "bilinear"),
        *("conv1d", "conv2d", "conv3d", "embedding", "embedding_bag", "lstm", "gru"),
        *("scaled_dot_product_attention", "multi_head_attention_forward"),
    ),
    "mix": ("layer_norm", "rms_norm", "group_norm", "normalize", "softmax", "log_softmax"),
    "part": ("chunk", "split", "tensor_split", "narrow", "getitem", "glu"),
    "add": ("add", "radd", "iadd"),
    "reshape": ("view", "reshape"),
    "transpose": ("t", "T", "mT"),
}
KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}


class LinearCall(NamedTuple):
    data: Any
    weight: Any
    unit_axis: int
    bias: Any = None


def name_of(function: Callable[..., Any]) -> str:
    """Alike for ``add``, ``add_`` and ``__add__``, and for a property its own name."""
    name = getattr(function, "__name__", "a function")
    return str(function.__self__.__name__ if name == "__get__" else name).strip("_")  # type: ignore[attr-defined]


def linear_call(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> LinearCall | None:
    """The operands, if the call multiplies by a matrix."""
    if name == "linear":
        given = dict(zip(("input", "weight", "bias"), args, strict=False)) | dict(kwargs)
        call = LinearCall(given["input"], given["weight"], 0, given.get("bias"))
    elif name == "addmm" and len(args) == 3 and not kwargs:
        call = LinearCall(args[1], args[2], 1, args[0])
    elif name in _PRODUCTS and len(args) == 2:
        call = LinearCall(args[0], args[1], 1)
    else:
        return None
    return call if call.weight.ndim == 2 else None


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


def as_array(tensor: Any, dtype: Any = None) -> Any:
    """In NumPy, with at least single precision. It may share the tensor's memory."""
    dtype = dtype or torch.promote_types(tensor.dtype, torch.float32)
    return tensor.detach().to("cpu", dtype).numpy()
