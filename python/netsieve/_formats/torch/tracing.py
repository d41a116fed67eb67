"""Watches one forward pass, as the ATen operators to which every spelling comes down."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..chain import tensors
from ..chain.tensors import Traced, elementwise
from ..chain.values import Curve, NoChain
from .calling import as_array

_MOVES = {
    *("view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "expand", "repeat"),
    *("t", "transpose", "permute", "flip", "roll", "select", "slice", "index", "index_select"),
    *("split", "split_with_sizes", "unsafe_split", "unbind", "cat", "stack"),
}
_SHAPE_ONLY = {
    *("empty_like", "zeros_like", "ones_like", "full_like"),
    *("new_empty", "new_zeros", "new_ones", "new_full"),
}
_NAMED = {
    **{name: name for name in ("mul", "exp", "log", "where", "isnan")},
    **{"minimum": "min", "maximum": "max", "clamp_max": "min", "clamp_min": "max", "eq": "equal"},
    **{f"{kind}_{name}": name for kind in ("logical", "bitwise") for name in ("not", "and", "or")},
}
# Element-wise, though not every release of torch tags them so.
_UNTAGGED = {
    *("elu", "celu", "gelu", "silu", "mish", "leaky_relu", "softplus", "threshold", "hardswish"),
    *("hardsigmoid", "hardshrink", "softshrink", "_prelu_kernel", "masked_fill"),
}


class Tracer(TorchDispatchMode):
    """Knows what each tensor that depends on the inputs is. Where no chain can express one, it
    keeps the refusal instead, which matters only if the output rests on that tensor."""

    def __init__(self) -> None:
        super().__init__()
        # By storage, then by the view of it. The storages are held, so that none is reused.
        self._known: dict[Any, dict[Any, Traced | NoChain]] = {}
        self.escape: NoChain | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operator imports torch's compiler, which takes seconds."""
        return False

    def note(self, tensor: Any, meaning: Traced | NoChain) -> None:
        self._known.setdefault(tensor.untyped_storage(), {})[_view_of(tensor)] = meaning

    def meaning(self, tensor: Any) -> Traced | NoChain | None:
        """None for a constant."""
        views = (
            self._known.get(tensor.untyped_storage()) if tensor.layout == torch.strided else None
        )
        if views is None:
            return None
        return views.get(_view_of(tensor)) or NoChain("it writes into a part of a tensor")

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, full_name = kwargs or {}, func.overloadpacket.__name__
        name, given = full_name.removesuffix("_"), _tensors_in([*args, *kwargs.values()])
        meanings = [m for m in map(self.meaning, given) if m is not None]
        if not meanings or name in _SHAPE_ONLY:
            return func(*args, **kwargs)
        results: Any = next((m for m in meanings if isinstance(m, NoChain)), None)
        place = _running_module(name)
        if results is None:
            try:
                operands = _mapped(lambda x: self.meaning(x) or as_array(x), args)
                results = _followed(func, name, operands, kwargs, place)
            except NoChain as error:
                error.place, results = error.place or place, error
        returned = func(*args, **kwargs)
        outputs = _tensors_in([returned])
        if not outputs and not isinstance(returned, list):
            self.escape = NoChain("it takes a number out of a tensor, perhaps to choose what to do")
            self.escape.place = place
        if name != full_name and torch.Tag.inplace_view not in func.tags:
            self._known[args[0].untyped_storage()] = {}
        if not isinstance(results, list):
            results = [results] * (len(outputs) if isinstance(results, NoChain) else 1)
        for output, result in zip(outputs, results, strict=False):
            self.note(output, result)
        return returned


class RangeChecks(torch.overrides.TorchFunctionMode):
    """``one_hot`` takes out its codes' range only to check it, which is no escape."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        escape, result = self._tracer.escape, func(*args, **(kwargs or {}))
        if func is torch.nn.functional.one_hot:
            self._tracer.escape = escape
        return result


def _view_of(tensor: Any) -> Any:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), tensor.dtype


def _tensors_in(items: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, items)
    return found


def _mapped(convert: Callable[[Any], Any], item: Any, kinds: Any = torch.Tensor) -> Any:
    if isinstance(item, list | tuple):
        return [_mapped(convert, part, kinds) for part in item]
    return convert(item) if isinstance(item, kinds) else item


def _running_module(operator: str) -> str:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_locals.get("self") if frame.f_code.co_name == "forward" else None
        if isinstance(module, torch.nn.Module):
            return f"{operator} in {type(module).__name__}"
    return operator


def _followed(func: Any, name: str, args: list[Any], kwargs: dict[str, Any], place: str) -> Any:
    """What the operator gives. Constants have become arrays."""

    def step(operation: Any, *operands: Any) -> Any:
        return elementwise(operation, operands, place)

    def scaled(x: Any, factor: float) -> Any:
        return x if factor == 1 else step("mul", x, factor)

    # Every argument in the schema's order, with its default if it was left out.
    rest = [kwargs.get(a.name, a.default_value) for a in func._schema.arguments[len(args) :]]
    x, *others = [*args, *rest]
    match name, others:
        case "clone" | "detach" | "alias" | "contiguous" | "_to_copy", _:
            if isinstance(x.value, Curve) and getattr(
                kwargs.get("dtype"), "is_floating_point", False
            ):
                return step(lambda truth: truth * 1.0, x)
            return x
        case "copy", [Traced() as source, *_]:
            return source.laid_out(np.broadcast_to(source.layout, x.shape))
        case "mm" | "bmm" | "mv", [y, *_]:
            return tensors.matmul(x, y)
        case "addmm" | "addmv", [a, b, beta, alpha] if any(isinstance(m, Traced) for m in (a, b)):
            return step("add", scaled(tensors.matmul(a, b), alpha), scaled(x, beta))
        case "add" | "sub", [y, alpha]:
            return step(name, x, scaled(y, alpha))
        case "rsub", [y, alpha]:
            return step("sub", y, scaled(x, alpha))
        case "div", [y] | [y, None]:
            return step("div", x, y)
        case "neg", []:
            return step("mul", x, -1.0)
        case "clamp" | "hardtanh", [low, high]:
            x = x if low is None else step("max", x, low)
            return x if high is None else step("min", x, high)
        case "nan_to_num", [fill, *_]:
            return step("where", step("isnan", x), fill or 0.0, x)
        case "masked_fill", [mask, fill]:
            return step("where", mask, fill, x)
        case "softplus", [beta, threshold] if beta not in (0, 1):
            plain = _as_function(torch.ops.aten.softplus.default, [x, 1, threshold], {})
            return step("div", step(plain, step("mul", x, beta)), beta)
        case "_softmax" | "_log_softmax", [axis, *_]:
            return tensors.softmax(x, axis, name == "_log_softmax")
        case "sum" | "mean", [axes, keep, _]:
            return tensors.reduced(x, name, axes or (), keep)
        case "embedding" | "index" | "index_select", _ if isinstance(x, np.ndarray):
            codes = others[0][0] if name == "index" else others[name == "index_select"]
            if isinstance(codes, Traced) and (name != "index_select" or others[0] == 0):
                return tensors.embedding(codes, x)
        case "scatter", [-1, Traced() as codes, 1] if isinstance(x, np.ndarray) and not x.any():
            # one_hot
            return tensors.embedding(codes.laid_out(codes.layout[..., 0]), np.eye(x.shape[-1]))
        case "native_batch_norm" | "cudnn_batch_norm", [*parts, training, _, epsilon]:
            if training:
                raise NoChain("without track_running_stats, one row's output depends on the others")
            return tensors.batch_norm(x, parts, epsilon, place)
        case "_native_batch_norm_legit_no_training", [*parts, _, epsilon]:
            return tensors.batch_norm(x, parts, epsilon, place)
    if name in _MOVES:
        return _moved(func, args, kwargs)
    if name in _NAMED:
        return step(_NAMED[name], *args)
    if torch.Tag.pointwise in func.tags or name in _UNTAGGED:
        operands = [arg for arg in args if isinstance(arg, Traced | np.ndarray)]
        return step(_as_function(func, args, kwargs), *operands)
    raise NoChain("a network has no such step")


def _moved(func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    joins, found = isinstance(args[0], list), list[Any]()
    _mapped(found.append, args[1:], Traced)
    if found:
        raise NoChain("it chooses elements by the values of others")
    options = _mapped(torch.tensor, args[1:], np.ndarray)

    def move(layouts: list[Any]) -> list[Any]:
        parts = [torch.tensor(np.array(layout, order="C")) for layout in layouts]
        moved = func(parts if joins else parts[0], *options, **kwargs)
        return [part.numpy() for part in _tensors_in([moved])]

    return tensors.rearranged(move, args[0] if joins else args[:1])


def _as_function(func: Any, args: list[Any], kwargs: dict[str, Any]) -> Callable[..., Any]:
    """The operator as a function of arrays that take the places of its tensors."""

    def function(*arrays: Any) -> Any:
        fed = iter(np.broadcast_arrays(*arrays))
        filled = _mapped(lambda _: torch.tensor(next(fed).copy()), args, Traced | np.ndarray)
        return func(*filled, **kwargs).numpy()

    return function
