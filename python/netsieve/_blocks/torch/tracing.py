"""Records one real forward pass. ``torch.fx`` fails on most models that people have."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch

from ..graph import Linear, Step, Value
from .operations import KIND_OF, LinearCall, linear_call, name_of, tensors_in
from .tensors import stored_tensors

# These read a tensor's values, although they return no tensor.
_READERS = ("numpy", "array", "tolist", "dlpack")


class Call(NamedTuple):
    """A step's ``node``. The tensors among its arguments stand as their values."""

    module: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def trace(module: Any, run: Callable[[], Any]) -> tuple[list[Step], dict[str, str]]:
    """The steps that ``run`` takes, and the linear layers that it does not reach."""
    recorder = _Recorder(module)
    with torch.no_grad(), _module_path(module, recorder.path), recorder:
        outputs = run()
    Step("opaque", "the model's output", list(map(recorder.value_of, tensors_in(outputs))), [])
    idle = {
        name: "it does not run on the first examples"
        for name, layer in module.named_modules()
        if isinstance(layer, torch.nn.Linear)
        and all(not recorder.value_of(tensor).readers for tensor in layer.parameters())
    }
    return recorder.steps, idle


@contextmanager
def _module_path(module: Any, path: list[str]) -> Iterator[None]:
    """Keeps the names of the modules that are running in ``path``."""

    def leave(*_: Any) -> None:
        path.pop()

    with ExitStack() as hooks:
        for name, inner in module.named_modules():
            if not isinstance(inner, torch.jit.ScriptModule):
                enter = partial(lambda name, *_: path.append(name), name)
                hooks.enter_context(inner.register_forward_pre_hook(enter))
                hooks.enter_context(inner.register_forward_hook(leave))
        yield


class _Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.path = ["the model"]
        self._values: dict[int, tuple[weakref.ref[Any], Value]] = {}
        self._varying: set[Value] = set()  # those that depend on more than stored tensors
        for name, _, _, tensor in stored_tensors(module):
            if id(tensor) in self._values:
                Step("opaque", "another module", [self.value_of(tensor)], [])
            else:
                self._new_value(tensor).name = name

    def value_of(self, tensor: Any) -> Value:
        reference, value = self._values.get(id(tensor), (None, None))
        if reference is None or value is None or reference() is not tensor:
            value = self._new_value(tensor)
            self._varying.add(value)
        return value

    def _new_value(self, tensor: Any) -> Value:
        carries = (
            tensor.is_floating_point() or tensor.dtype == torch.bool
        ) and not tensor.is_nested
        value = Value(tuple(tensor.shape) if carries else ())
        self._values[id(tensor)] = weakref.ref(tensor), value
        return value

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, name_of(function)
        result = function(*args, **kwargs)
        made = tensors_in(args[0] if name == "setitem" else result)
        read = tensors_in((args, kwargs))
        inputs = list(dict.fromkeys(map(self.value_of, read)))
        # A conversion that has nothing to do returns the stored tensor itself.
        is_idle = bool(read) and result is read[0] and inputs[0].name is not None
        if (made or name in _READERS) and not is_idle:
            linear = self._linear(linear_call(name, args, kwargs))
            options = {key: self._as_values(value) for key, value in kwargs.items()}
            call = Call(self.path[-1], function, self._as_values(tuple(args)), options)
            outputs = list(map(self._new_value, made))
            if not self._varying.isdisjoint(inputs):
                self._varying.update(outputs)
            kind = "linear" if linear else KIND_OF.get(name, "other")
            self.steps.append(Step(kind, name, inputs, outputs, linear, call))
        return result

    def _as_values(self, thing: Any) -> Any:
        if type(thing) in (list, tuple):
            return type(thing)(map(self._as_values, thing))
        return self.value_of(thing) if isinstance(thing, torch.Tensor) else thing

    def _linear(self, call: LinearCall | None) -> Linear | None:
        if call is None or self.value_of(call.weight) in self._varying:
            return None
        bias = None if call.bias is None else self.value_of(call.bias)
        return Linear(self.value_of(call.data), self.value_of(call.weight), call.unit_axis, bias)
