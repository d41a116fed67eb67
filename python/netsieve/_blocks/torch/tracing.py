"""Records one real forward pass. ``torch.fx`` fails on most models that people have."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from ..graph import Linear, Span, Step, Trace, Value
from .layers import removable_children
from .operations import LinearCall, compared_outputs, linear_call, name_of, tensors_in
from .rules import Call, describe
from .tensors import stored_tensors

# These read a tensor's values, although they return no tensor.
_READERS = ("numpy", "array", "tolist", "dlpack")
_LAYERS = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)


def trace(module: Any, run: Callable[[], Any]) -> tuple[Trace, list[str]]:
    """Also the names of the outputs that count."""
    recorder = _Recorder(module)
    with torch.no_grad(), recorder.following(module), recorder:
        result = run()
    last = Step(
        "opaque", "the model's output", list(map(recorder.value_of, tensors_in(result))), []
    )
    outputs = compared_outputs(module, result)[0]
    items = result.items() if isinstance(result, Mapping) else ()
    names = [str(name) for name, value in items if any(value is own for own in outputs)]
    spans = [
        Span(name, *recorder.calls[name][0], family, spare)
        for name, (family, spare) in removable_children(module).items()
        if len(recorder.calls[name]) == 1
    ]
    steps, compared = [*recorder.steps, last], list(map(recorder.value_of, outputs))
    return Trace(steps, compared, spans, _unseen(module, recorder)), names


def _unseen(module: Any, recorder: "_Recorder") -> dict[str, tuple[str, str]]:
    unseen = {}
    for name, layer in module.named_modules():
        part = "channels" if "Conv" in type(layer).__name__ else "units"
        if isinstance(layer, _LAYERS):
            if all(not recorder.value_of(tensor).readers for tensor in layer.parameters()):
                unseen[name] = part, "it does not run on the first examples"
        elif isinstance(layer, torch.jit.ScriptModule) and [*layer.parameters(recurse=False)]:
            unseen[name] = part, "it is compiled"
        elif hasattr(layer, "_packed_params") and hasattr(layer, "scale"):
            unseen[name] = part, "it is quantised; prune first, and quantise the result"
    return unseen


class _Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.steps: list[Step] = []
        # For each module, the first tensor into and out of each call, and the steps between.
        self.calls = defaultdict[str, list[tuple[Value, Value, frozenset[Step]]]](list)
        self._running: list[tuple[str, list[Value], int]] = [("", [], 0)]
        self._values: dict[int, tuple[weakref.ref[Any], Value]] = {}
        self._varying: set[Value] = set()  # those that depend on more than stored tensors
        self._slices: dict[str, Value] = {}
        for name, _, _, tensor in stored_tensors(module):
            if id(tensor) in self._values:
                Step("opaque", "another module", [self.value_of(tensor)], [])
            else:
                self._new_value(tensor).name = name if tensor.is_floating_point() else None

    @contextmanager
    def following(self, module: Any) -> Iterator[None]:
        def enter(name: str, _: Any, args: Any, kwargs: Any) -> None:
            first = list(map(self.value_of, tensors_in((args, kwargs))[:1]))
            self._running.append((name, first, len(self.steps)))

        def leave(_: Any, __: Any, result: Any) -> None:
            name, first, start = self._running.pop()
            for given, made in zip(first, tensors_in(result), strict=False):
                self.calls[name].append((given, self.value_of(made), frozenset(self.steps[start:])))

        with ExitStack() as hooks:
            for name, inner in module.named_modules():
                if not isinstance(inner, torch.jit.ScriptModule):
                    hook = partial(enter, name)
                    hooks.enter_context(inner.register_forward_pre_hook(hook, with_kwargs=True))
                    hooks.enter_context(inner.register_forward_hook(leave))
            yield

    def value_of(self, tensor: Any) -> Value:
        reference, value = self._values.get(id(tensor), (None, None))
        if reference is None or value is None or reference() is not tensor:
            value = self._new_value(tensor)
            self._varying.add(value)
        return value

    def _new_value(self, tensor: Any, value: Value | None = None) -> Value:
        value = value or Value(() if tensor.is_nested else tuple(tensor.shape))
        self._values[id(tensor)] = weakref.ref(tensor), value
        return value

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, name_of(function)
        result = function(*args, **kwargs)
        made = tensors_in(args[0] if name == "setitem" else result)
        read = tensors_in((args, kwargs))
        # A conversion that has nothing to do returns the tensor itself.
        is_same = bool(read) and result is read[0]
        is_idle = is_same and (name == "to" or self.value_of(result).name is not None)
        if name == "getitem" and (own := self._slice_name(*args)):
            self._new_value(result, self._slices.setdefault(own, Value(tuple(result.shape), own)))
        elif (made or name in _READERS) and not is_idle:
            self._record(name, function, args, kwargs, read, made)
        return result

    def _slice_name(self, tensor: Any, index: Any) -> str | None:
        """One expert's share of a tensor that holds those of all."""
        is_picked = isinstance(index, torch.Tensor) and not index.ndim and tensor.ndim > 1
        name = self.value_of(tensor).name
        if (
            name
            and not name.endswith("]")
            and (is_picked or (type(index) is int and tensor.ndim > 2))
        ):
            return f"{name}[{int(index) % len(tensor)}]"
        return None

    def _record(
        self, name: str, function: Any, args: Any, kwargs: Any, read: list[Any], made: list[Any]
    ) -> None:
        real = [t for t in read if t.is_floating_point() or t.is_complex()] or read[:1]
        if name in ("where", "masked_fill", "mul", "and", "or"):  # masks follow their units too
            real = read
        operands = {id(tensor): self.value_of(tensor) for tensor in real}
        inputs = list(dict.fromkeys(map(self.value_of, read)))

        def as_values(thing: Any) -> Any:
            if type(thing) in (list, tuple):
                return type(thing)(map(as_values, thing))
            return operands.get(id(thing), thing) if isinstance(thing, torch.Tensor) else thing

        module, linear = self._running[-1][0], self._linear(linear_call(name, args, kwargs))
        call = Call(
            module, function, as_values(tuple(args)), {k: as_values(v) for k, v in kwargs.items()}
        )
        outputs = list(map(self._new_value, made))
        if not self._varying.isdisjoint(inputs):
            self._varying.update(outputs)
        self.steps.append(step := Step("other", name, inputs, outputs, module or "the model", call))
        if linear:
            step.make_linear(linear)
            step.place = (linear.stored[0].name or step.place).removesuffix(".weight")
        else:
            describe(step, list(operands.values()))

    def _linear(self, call: LinearCall | None) -> Linear | None:
        if call is None or self.value_of(call.weight) in self._varying:
            return None
        bias = None if call.bias is None else self.value_of(call.bias)
        data, weight = self.value_of(call.data), self.value_of(call.weight)
        return Linear(data, weight, call.unit_axis, bias, call.window)
