"""How the entries of each of torch's functions reach its outputs."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..graph import Array, Kind, Step, Value
from .operations import named, tensors_in

_KINDS: dict[Kind, tuple[str, ...]] = {
    "opaque": (
        *("linear", "tensordot", "bilinear", "conv1d", "conv2d", "conv3d", "embedding_bag"),
        *("conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "lstm", "gru", "rnn_tanh"),
        *("multi_head_attention_forward", "linear_dynamic", "grouped_mm"),
        *("numpy", "array", "tolist", "dlpack"),
    ),
    "reshape": (
        *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "ravel"),
        *("view_as", "reshape_as", "unsafe_view"),
    ),
    "transpose": ("t", "T", "mT", "transpose"),
    "move": (
        *("permute", "movedim", "moveaxis", "swapaxes", "select", "narrow", "getitem", "slice"),
        *("chunk", "split", "split_with_sizes", "tensor_split", "unbind", "index_select"),
        *("cat", "concat", "concatenate", "hstack", "stack", "repeat", "repeat_interleave", "tile"),
        *("roll", "flip", "pixel_shuffle", "embedding"),
    ),
    "add": ("add", "radd", "iadd"),
    "gate": ("glu",),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}
# Their other tensors give only a shape or a type.
_FIRST_ONLY = ("to", "type_as", "expand_as", "view_as", "reshape_as")
_NEW = ("new_zeros", "new_ones", "new_empty", "new_full", "new_tensor", "new")
_PRODUCTS, _SUMS_OF_PRODUCTS = ("matmul", "mm", "bmm"), ("addmm", "baddbmm")
_REDUCTIONS = ("mean", "sum", "amax", "amin", "var", "std", "logsumexp", "prod")


class Call(NamedTuple):
    """A step's ``node``. The real-valued tensors among its arguments stand as their values."""

    module: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def describe(step: Step, operands: Sequence[Value]) -> None:
    """Fills in a step that is no layer. ``operands`` are its real-valued inputs, or its first."""
    name, (_, _, args, kwargs) = step.label, step.node
    step.kind = _KIND_OF.get(name, "other")
    step.operands = operands[: 0 if name in _NEW else 1 if name in _FIRST_ONLY else None]
    if not step.operands or step.kind == "opaque":
        step.multiplications = _hidden_multiplications(step)
    elif step.kind == "reshape" and step.outputs[0].size != operands[0].size:
        step.kind = "opaque"  # a view as another type
    elif step.kind in ("move", "transpose"):
        step.move = partial(_moved, step)
    elif name in (*_PRODUCTS, *_SUMS_OF_PRODUCTS):
        step.operands = [*operands[-2:], *operands[:-2]] if len(operands) > 1 else [*operands] * 2
        is_vector = [len(value.shape) == 1 for value in step.operands[:2]]
        left, right = "k" if is_vector[0] else "...mk", "k" if is_vector[1] else "...kn"
        step.make_product(
            f"{left},{right}->...{'m' * (not is_vector[0])}{'n' * (not is_vector[1])}"
        )
    elif name == "einsum":
        if isinstance(args[0], str) and "->" in args[0] and args[0].count(",") + 1 == len(operands):
            step.make_product(args[0])
        else:
            step.kind = "opaque"
    elif name == "scaled_dot_product_attention":
        given = named(("query", "key", "value", "attn_mask"), args, kwargs)
        own = (given.get(key) for key in ("query", "key", "value", "attn_mask"))
        step.operands = [value for value in own if isinstance(value, Value)]
        step.make_attention()
    elif name in ("batch_norm", "instance_norm", "prelu"):
        step.make_channelwise()
    elif (axes := _mixed_axes(name, args, kwargs)) is not None:
        step.make_mixing(axes)
    elif name in _REDUCTIONS and len(step.outputs[0].shape) < len(operands[0].shape):
        _describe_reduction(step, named(("input", "dim"), args, kwargs).get("dim"))


def _mixed_axes(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[int] | None:
    if name in ("layer_norm", "rms_norm"):
        shape = named(("input", "normalized_shape"), args, kwargs)["normalized_shape"]
        return range(-len(np.atleast_1d(shape)), 0)
    if name in ("softmax", "log_softmax", "normalize"):
        names = ("input", "p", "dim") if name == "normalize" else ("input", "dim")
        axes = named(names, args, kwargs).get("dim")
        return list(np.atleast_1d(1 if axes is None else axes))
    return [1] if name in ("group_norm", "local_response_norm") else None


def _describe_reduction(step: Step, axes: Any) -> None:
    rank = len(step.operands[0].shape)
    if isinstance(axes, int | tuple | list) and not isinstance(axes, bool):
        kept = sorted(set(range(rank)) - {axis % rank for axis in np.atleast_1d(axes)})
        step.alignments = [tuple(kept.index(a) if a in kept else None for a in range(rank))]


def _moved(step: Step, labels: Sequence[Array]) -> list[Array]:
    """The function itself, on labels in the place of numbers."""
    given = dict(zip(step.operands, map(_as_tensor, labels), strict=True))

    def filled(thing: Any) -> Any:
        if type(thing) in (list, tuple):
            return type(thing)(map(filled, thing))
        if isinstance(thing, torch.Tensor):
            return thing.cpu()
        return given[thing] if isinstance(thing, Value) else thing

    _, function, args, kwargs = step.node
    if step.label == "embedding":  # a table's labels lie along its rows' entries, if anywhere
        shape = step.outputs[0].shape
        return [np.broadcast_to(labels[-1][0] if shape[-1] > 1 else np.int32(-1), shape)]
    found = function(*filled(args), **{key: filled(value) for key, value in kwargs.items()})
    return [tensor.numpy() for tensor in tensors_in(found)]


def _as_tensor(labels: Array) -> Any:
    own = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    return torch.from_numpy(np.array(own)).expand(labels.shape)


def _hidden_multiplications(step: Step) -> int:
    """In a function that holds whole layers: each of its matrices meets each row."""
    weights = sum(value.size for value in step.inputs if value.name and len(value.shape) > 1)
    if not weights or not step.outputs or step.label in (*_NEW, "embedding_bag"):
        return 0
    shape = step.inputs[0].shape
    if "conv" in step.label:
        return weights * math.prod(shape) // shape[1]
    rows = math.prod(shape[:-1])
    if step.label == "multi_head_attention_forward":
        return rows * (weights + 2 * int(step.node.args[1].shape[0]) * shape[-1])
    return rows * weights
