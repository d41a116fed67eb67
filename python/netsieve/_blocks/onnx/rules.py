"""How the entries of each ONNX operator's inputs reach its outputs."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._formats.onnx.files import attributes_of
from ..graph import Array, Kind, Linear, Step, Value, Window

_KINDS: dict[Kind, tuple[str, ...]] = {
    "opaque": (
        *("Gemm", "Conv", "ConvTranspose", "DeformConv", "LSTM", "GRU", "RNN", "Attention"),
        *("If", "Loop", "Scan", "ConstantOfShape", "NonZero", "MatMulInteger", "ConvInteger"),
        *("QLinearMatMul", "QLinearConv", "DynamicQuantizeLinear"),
    ),
    "reshape": ("Reshape", "Flatten", "Squeeze", "Unsqueeze"),
    "transpose": ("Transpose",),
    "move": ("Split", "Slice", "Concat", "Gather", "Tile"),
    "add": ("Add", "Sum"),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}
# The later inputs of these are sizes and places.
INDEXED = ("Reshape", "Expand", "Slice", "Gather", "Tile")
_FIRST_ONLY = (
    *(*INDEXED, "Split", "Squeeze", "Unsqueeze", "CastLike", "Pad", "Resize", "Upsample"),
    *("TopK", "CumSum", "Trilu", "RotaryEmbedding"),
)
_ELEMENTWISE_EXTENSIONS = ("Gelu", "FastGelu", "BiasGelu", "QuickGelu")


def linear_of(node: Any, inputs: Sequence[Value], output: Value) -> Linear | None:
    """For a node whose second input is fixed."""
    options, bias = attributes_of(node), inputs[2] if len(inputs) > 2 else None
    if node.op_type == "Conv":
        return Linear(inputs[0], inputs[1], 0, bias, _window(options, inputs[0], inputs[1], output))
    is_scaled = options.get("alpha", 1) != 1 or (bias and options.get("beta", 1) != 1)
    if len(inputs[1].shape) != 2 or options.get("transA") or is_scaled:
        return None
    return Linear(inputs[0], inputs[1], 0 if options.get("transB") else 1, bias)


def _window(options: Mapping[str, Any], data: Value, weight: Value, output: Value) -> Window:
    kernel = weight.shape[2:]
    strides, dilations = (
        tuple(options.get(n, [1] * len(kernel))) for n in ("strides", "dilations")
    )
    given = options.get("pads", [0] * 2 * len(kernel))
    pads = list(zip(given[: len(kernel)], given[len(kernel) :], strict=True))
    if (mode := options.get("auto_pad", b"")).startswith(b"SAME"):
        sizes = zip(output.shape[2:], strides, kernel, dilations, data.shape[2:], strict=True)
        totals = [max((out - 1) * s + (k - 1) * d + 1 - own, 0) for out, s, k, d, own in sizes]
        pads = [(n // 2, n - n // 2)[:: 1 if mode == b"SAME_UPPER" else -1] for n in totals]
    return Window(kernel, strides, dilations, tuple(pads), options.get("group", 1))


def describe(
    step: Step, node: Any, inputs: list[Value], indices: Sequence[Any], opset: int
) -> None:
    """Fills in a step that is no layer. ``indices`` holds the values of its inputs, if known."""
    name, options = node.op_type, attributes_of(node)
    step.kind = _KIND_OF.get(name, "other")
    step.operands = inputs[:1] if name in _FIRST_ONLY or name.startswith("Reduce") else inputs
    rank = len(inputs[0].shape) if inputs else 0
    if node.domain not in ("", "ai.onnx") and name not in _ELEMENTWISE_EXTENSIONS:
        step.kind = "opaque"
    elif name == "Attention" and rank == 4 and len(inputs) <= 4:
        step.make_attention()
    elif step.kind in ("move", "transpose"):
        step.move = partial(_moved, name, options, indices, step.outputs)
    elif name == "MatMul":
        left, right = (
            "k" if len(v.shape) == 1 else t for v, t in zip(inputs, ("...mk", "...kn"), strict=True)
        )
        step.make_product(f"{left},{right}->...{left[3:4]}{right[4:]}")
    elif name == "Einsum":
        equation = options["equation"].decode()
        if "->" in equation:
            step.make_product(equation)
        else:
            step.kind = "opaque"
    elif name in ("BatchNormalization", "InstanceNormalization"):
        step.make_channelwise()
    elif name in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13:
        step.make_mixing(range(options.get("axis", 1) % rank, rank))
    elif name in ("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"):
        step.make_mixing([options.get("axis", -1)])
    elif name.endswith(("LayerNormalization", "RMSNormalization")):
        step.make_mixing(range(options.get("axis", -1) % rank, rank))
    elif name in ("GroupNormalization", "LRN"):
        step.make_mixing([1])
    if step.kind == "opaque" and inputs and step.outputs:
        step.multiplications = _hidden_multiplications(name, inputs, step.outputs[0])


def _hidden_multiplications(name: str, inputs: Sequence[Value], output: Value) -> int:
    """In a node that holds whole layers: each of its matrices meets each row."""
    weights = sum(value.size for value in inputs[1:] if value.name and len(value.shape) > 1)
    if "Conv" in name:
        shape = inputs[0].shape if "Transpose" in name else output.shape
        return weights * math.prod(shape) // shape[1]
    return weights * math.prod(inputs[0].shape[:-1])


def _moved(
    name: str,
    options: Mapping[str, Any],
    indices: Sequence[Any],
    outputs: Sequence[Value],
    labels: Sequence[Array],
) -> list[Array]:
    data, axis = labels[0], options.get("axis", 0)
    if name == "Transpose":
        return [data.transpose(options.get("perm"))]
    if name == "Concat":
        return [np.concatenate(labels, axis)]
    if name == "Split":
        return np.split(data, np.cumsum([value.shape[axis] for value in outputs])[:-1], axis)
    if name == "Tile":
        return [np.tile(data, indices[1])]
    if name == "Gather":
        # A table's labels are alike in all its rows, so none of it needs copying.
        is_even = not data.strides[axis]
        own = data[(slice(None),) * (axis % data.ndim) + (slice(1 if is_even else None),)]
        return [own.take(indices[1] * (not is_even), axis)]
    places = [slice(None)] * data.ndim
    for axis, *bounds in slices_of(options, indices):
        places[axis] = slice(*bounds)
    return [data[tuple(places)]]


def slices_of(options: Mapping[str, Any], indices: Sequence[Any]) -> list[tuple[int, ...]]:
    """A Slice's axis, start, end and step, for each axis that it names."""
    given = [options.get(name) for name in ("starts", "ends", "axes", "steps")]
    starts, ends, axes, steps = given if "starts" in options else [*indices[1:], None, None][:4]
    axes = range(len(starts)) if axes is None else axes  # type: ignore[arg-type]
    steps = [1] * len(starts) if steps is None else steps  # type: ignore[arg-type]
    return [tuple(map(int, own)) for own in zip(axes, starts, ends, steps, strict=True)]  # type: ignore[arg-type]
