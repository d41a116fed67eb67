"""What each ONNX operator does to tensors that depend on the inputs."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from ..chain import tensors
from ..chain.activations import as_codes
from ..chain.columns import key_of, looked_up
from ..chain.tensors import Traced, elementwise
from ..chain.values import Curve, NoChain
from ..signals import Signal
from .files import attributes_of

_REAL_TYPES = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16
_MOVES = {
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Slice"),
    *("Split", "Gather", "ArrayFeatureExtractor", "Concat"),
}
_NAMED = {"Add", "Sub", "Mul", "Div", "Exp", "Log", "Where", "Equal", "IsNaN", "Not", "And", "Or"}
_ELEMENTWISE = {
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Tanh", "Sigmoid", "Softplus", "Gelu"),
    *("Swish", "Mish", "HardSigmoid", "HardSwish", "Softsign", "ThresholdedRelu", "Erf", "Sin"),
    *("Cos", "Abs", "Sign", "Sqrt", "Pow", "Reciprocal"),
    *("Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}
_REDUCTIONS = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceSumSquare": "squares"}


def widened(array: Any) -> Any:
    """Real numbers in float64."""
    array = np.asarray(array)
    return array.astype(np.float64) if "float" in array.dtype.name else array


def evaluated(node: Any, opsets: dict[str, int], arrays: Sequence[Any]) -> list[Any]:
    """The node's outputs, by ONNX's reference implementation. None is an omitted input."""
    feed = {f"input{j}": np.asarray(x) for j, x in enumerate(arrays) if x is not None}
    single = type(node)()
    single.CopyFrom(node)
    single.input[:] = ["" if x is None else f"input{j}" for j, x in enumerate(arrays)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    try:
        graph = helper.make_graph([single], "node", inputs, outputs)
        return list(map(widened, ReferenceEvaluator(graph, opsets=opsets).run(None, feed)))
    except (RuntimeError, TypeError, ValueError, LookupError) as error:
        raise NoChain(f"it cannot be computed ({error})") from None


def followed(node: Any, opsets: dict[str, int], inputs: list[Any], place: str) -> Any:
    """The output, or a list of several. At least one input is traced."""

    def step(operation: Any, *operands: Any) -> Any:
        return elementwise(operation, operands, place)

    def scaled(x: Any, factor: float) -> Any:
        return x if factor == 1 else step("mul", x, factor)

    kind, options = node.op_type, attributes_of(node)
    padded: list[Any] = [*inputs, None, None]
    x, y, z = padded[:3]
    match kind:
        case "Identity" | "Dropout" | "ZipMap":
            return x
        case "CastLike" if not isinstance(x, Traced):
            return x
        case "Cast" | "CastLike":
            is_real = options.get("to", TensorProto.FLOAT) in _REAL_TYPES
            return (
                step(lambda truth: truth * 1.0, x) if is_real and isinstance(x.value, Curve) else x
            )
        case "Shape" | "Size":
            return evaluated(node, opsets, [x.layout])
        case "Sub" if x is y:  # zero, unless the row is one that the network refuses
            return np.zeros(x.shape)
        case "Neg":
            return step("mul", x, -1.0)
        case "Sum" | "Min" | "Max":
            return reduce(lambda a, b: step("add" if kind == "Sum" else kind.lower(), a, b), inputs)
        case "Clip":
            low, high = options.get("min", y), options.get("max", z)
            x = x if low is None else step("max", x, low)
            return x if high is None else step("min", x, high)
        case "MatMul":
            return tensors.matmul(x, y)
        case "Einsum" if len(inputs) == 2 and isinstance(x, Traced) != isinstance(y, Traced):
            return _einsum(options["equation"].decode(), x, y)
        case "Gemm" if isinstance(x, Traced) or isinstance(y, Traced):
            x, y = (
                _transposed(m) if options.get(f"trans{n}") else m for m, n in ((x, "A"), (y, "B"))
            )
            product = scaled(tensors.matmul(x, y), options.get("alpha", 1))
            return product if z is None else step("add", product, scaled(z, options.get("beta", 1)))
        case "BatchNormalization" if not options.get("training_mode"):
            return tensors.batch_norm(x, inputs[1:], options.get("epsilon", 1e-5), place)
        case "Softmax" | "LogSoftmax":
            return tensors.softmax(x, options.get("axis", -1), kind == "LogSoftmax")
        case "Scaler":
            offsets, gains = (
                np.array(options.get("offset", 0.0)),
                np.array(options.get("scale", 1.0)),
            )
            return step("mul", step("sub", x, offsets), gains)
        case "Imputer":
            mark = options.get("replaced_value_float", options.get("replaced_value_int64", 0))
            fills = options.get("imputed_value_floats") or options["imputed_value_int64s"]
            gaps = step("isnan", x) if math.isnan(mark) else step("equal", x, mark)
            return step("where", gaps, np.array(fills), x)
        case "Gather" if isinstance(x, np.ndarray) and not options.get("axis"):
            return tensors.embedding(y, x)
        case "OneHot" if options.get("axis", -1) in (-1, len(x.shape)):
            table = np.where(np.eye(int(y.item())) == 1, z[1], z[0])
            x = replace(x, value=as_codes(x.value, len(table)))
            return tensors.encoded(x, _lookup(range(len(table)), table, z[0]), len(table))
        case "OneHotEncoder":
            keys = options.get("cats_strings") or options["cats_int64s"]
            other = 0.0 if options.get("zeros", 1) else math.nan
            return tensors.encoded(x, _lookup(keys, np.eye(len(keys)), other), len(keys))
        case "LabelEncoder" if "values_strings" not in options and "keys_tensor" not in options:
            keys = next(value for name, value in options.items() if name.startswith("keys_"))
            suffix, default = ("float", 0.0) if "values_floats" in options else ("int64", -1)
            table = np.array(options[f"values_{suffix}s"], np.float64)[:, None]
            return tensors.encoded(
                x, _lookup(keys, table, options.get(f"default_{suffix}", default))
            )
    if kind in _REDUCTIONS:
        axes = options.get("axes", ()) if y is None else y.tolist()
        return tensors.reduced(x, _REDUCTIONS[kind], axes, bool(options.get("keepdims", 1)))
    if kind in _MOVES:
        moved, rest = (inputs, []) if kind == "Concat" else (inputs[:1], inputs[1:])
        if any(isinstance(item, Traced) for item in rest):
            raise NoChain("it chooses elements by the values of others")
        return tensors.rearranged(lambda layouts: evaluated(node, opsets, layouts + rest), moved)
    if kind in _NAMED:
        return step(kind.lower(), *inputs)
    if kind in _ELEMENTWISE:

        def function(*arrays: Any) -> Any:
            return evaluated(node, opsets, [a * 1.0 for a in np.broadcast_arrays(*arrays)])[0]

        return step(function, *inputs)
    raise NoChain("a network has no such step")


def _transposed(matrix: Any) -> Any:
    return matrix.laid_out(matrix.layout.T) if isinstance(matrix, Traced) else matrix.T


def _einsum(equation: str, x: Any, y: Any) -> Traced:
    """A product in which each axis of the weights is either summed over or new."""
    first, second, result = [*re.split(",|->", equation.replace(" ", "")), "?"][:3]
    if isinstance(y, Traced):
        x, y, first, second = y, x, second, first
    others = "0123456789"[: len(x.shape) - len(first) + 3]
    first, result = first.replace("...", others), result.replace("...", others)
    summed = [axis for axis in second if axis in first]
    kept, new = ([axis for axis in axes if axis not in summed] for axes in (first, second))
    if sorted(kept + new) != sorted(result) or len(set(second)) != y.ndim:
        raise NoChain("a network has no such step")
    layout = x.layout.transpose(list(map(first.index, kept + summed)))
    weights = y.transpose(list(map(second.index, summed + new)))
    outer = layout.shape[: len(kept)]
    runs = x.laid_out(layout.reshape(*outer, -1))
    product = tensors.matmul(runs, weights.reshape(runs.shape[-1], -1))
    layout = product.layout.reshape(*outer, *weights.shape[len(summed) :])
    return product.laid_out(layout.transpose(list(map((kept + new).index, result))))


def _lookup(keys: Any, table: Any, other: float) -> Callable[[list[Signal]], list[Signal]]:
    known = list(map(key_of, keys))
    return lambda signals: [part for x in signals for part in looked_up(x, known, table, other)]
