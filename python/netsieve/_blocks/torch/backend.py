"""The backend for torch modules. A variant is a module in evaluation mode."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np
import torch

from ..algebra import Algebra, Placed
from ..backend import Expressible, Run, Watch
from ..examples import copy_of
from ..graph import Array, Trace
from ..parts import Block, Layer, Shape
from .algebra import algebra_on
from .attributes import Attributes
from .layers import remove_layers
from .library import Library
from .operations import tensors_in
from .refining import refined
from .tensors import Tensors, copied, on_write, replace_tensors
from .tracing import trace
from .watching import differentiated, watched

# Graphics cards round single-precision products to about this.
_LEAST_TOLERANCE = 3e-3
# transformers runs its experts in one fused call unless this says "eager".
_EXPERTS = "_experts_implementation_internal"
_GIVEN = "_netsieve_given"  # on each module of the working copy: its mode and its experts' setting

_Method = TypeVar("_Method")


def _ordinary_tensors(method: _Method) -> _Method:
    """Under a caller's ``inference_mode``, new tensors could never have gradients."""
    return cast(_Method, torch.inference_mode(False)(method))


class TorchBackend:
    has_gradients = True
    output_names: Sequence[str] = ()
    stacks: Mapping[str, int]

    @_ordinary_tensors
    def __init__(
        self, module: Any, forward: Callable[[Any, Any], Any] | None, inplace: bool
    ) -> None:
        _check(module)
        self._given, self._forward, self._inplace = module, forward, inplace
        self.full, self._library = copied(module), Library(module)
        for inner in self.full.modules():
            experts = getattr(vars(inner).get("config"), _EXPERTS, None)
            vars(inner)[_GIVEN] = inner.training, experts
        for inner in self.full.modules():
            inner.training = False
            if vars(inner)[_GIVEN][1]:
                setattr(inner.config, _EXPERTS, "eager")
        self._stored, self._attributes = Tensors.of(self.full), Attributes(self.full)
        self.stacks = {name: len(own) for name, own in self._stored.items() if own.ndim > 2}
        self._devices = list(dict.fromkeys(tensor.device for tensor in self._stored.values()))
        self._types = {own.dtype for own in self.full.parameters() if own.is_floating_point()}
        self.tolerance = max([_LEAST_TOLERANCE, *(torch.finfo(t).eps ** 0.5 for t in self._types)])

    def batches(self, given: Iterable[Any]) -> Iterator[Any]:
        if self._forward is not None:
            yield from given
            return
        kinds = [p.kind.name for p in inspect.signature(self.full.forward).parameters.values()]
        most = None if "VAR_POSITIONAL" in kinds else sum("POSITIONAL" in kind for kind in kinds)
        for batch in given:
            if isinstance(batch, Mapping):
                yield {name: self._placed(value) for name, value in batch.items()}
            else:
                # What the model has no argument for is a loader's labels.
                arguments = batch[:most] if isinstance(batch, list | tuple) else [batch]
                yield tuple(map(self._placed, arguments))

    def _placed(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            value = torch.tensor(value, device="cpu")
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_floating_point() and len(self._types) == 1:
            value = value.to(*self._types)
        # A model that is spread over devices begins on that of its first tensor.
        return value.detach().to(*self._devices[:1])

    def _call(self, module: Any, batch: Any) -> Any:
        # A model that draws random numbers draws the same ones each time, and not the user's.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self._plain_call(module, batch)

    def _plain_call(self, module: Any, batch: Any) -> Any:
        if self._forward is not None:
            return self._forward(module, batch)
        return module(**batch) if isinstance(batch, dict) else module(*batch)

    def trace(self, batch: Any) -> Trace:
        found, self.output_names = trace(self.full, partial(self._call, self.full, batch))
        return found

    def multiplications(self, variant: Any, batches: Sequence[Any]) -> int:
        traces = (trace(variant, partial(self._call, variant, batch))[0] for batch in batches)
        return sum(own.multiplications for own in traces)

    def stored(self, name: str) -> Any:
        return self._stored[name].detach()

    def algebra(self, name: str) -> Algebra:
        return algebra_on(self._stored[name].device)

    @_ordinary_tensors
    def cut(self, name: str, values: Placed | None, masks: Mapping[int, Array]) -> Any:
        old = self.stored(name)
        new = old if values is None else torch.as_tensor(values, device=old.device).to(old.dtype)
        for axis, stays in masks.items():
            new = new.index_select(axis, torch.as_tensor(np.flatnonzero(stays), device=old.device))
        # Values made under a caller's inference_mode could never have gradients.
        return new.clone() if new.is_inference() else new

    def mendings(self, blocks: Sequence[Block]) -> Iterator[None]:
        return self._attributes.mendings(blocks)

    def expressible(self, blocks: Sequence[Block], layers: Sequence[Layer]) -> Expressible | None:
        return self._library.expressible(blocks, layers)

    @_ordinary_tensors
    def variant(self, tensors: Mapping[str, Array], shape: Shape) -> Any:
        module = copied(self.full)
        replace_tensors(module, tensors)
        self._attributes.mend(module, shape.cut)
        if shape.removed:
            remove_layers(module, self.full, [layer.name for layer in shape.removed])
            self._library.adopt(module, widths=False)
        return module

    @_ordinary_tensors
    def bypassed(self, layer: Layer) -> Any:
        module, given = copied(self.full), list[Any]()

        def hand_on(_: Any, __: Any, result: Any) -> Any:
            return given.pop() if isinstance(result, torch.Tensor) else (given.pop(), *result[1:])

        inner = module.get_submodule(layer.name)
        inner.register_forward_pre_hook(
            lambda _, *both: given.append(tensors_in(both)[0].clone()), with_kwargs=True
        )
        inner.register_forward_hook(hand_on)
        return module

    @_ordinary_tensors
    def finished(self, variant: Any) -> Any:
        module = copied(variant)
        self._library.adopt(module, widths=True)
        for inner in module.modules():
            if experts := vars(inner).get(_GIVEN, (False, None))[1]:
                setattr(inner.config, _EXPERTS, experts)
        return module

    def loads(self, variant: Any) -> bool:
        return self._library.loads(variant)

    def run(self, variant: Any, batch: Any, watch: Watch | None = None) -> Run:
        return watched(variant, partial(self._call, variant, batch), watch or Watch())

    def runner(self, variant: Any) -> Callable[[Any], object]:
        def run(batch: Any) -> None:
            state = torch.get_rng_state()
            with torch.no_grad():
                self._plain_call(variant, batch)
            torch.set_rng_state(state)
            for device in self._devices:
                if device.type != "cpu":
                    getattr(torch, device.type).synchronize()

        return run

    @cached_property
    def _differentiable(self) -> Any:
        module = copied(self.full)
        for parameter in module.parameters():
            parameter.requires_grad_(parameter.is_floating_point())
        return module

    @_ordinary_tensors
    def differentiate(self, batch: Any, watch: Watch, rng: np.random.Generator) -> Run:
        module = self._differentiable
        return differentiated(module, partial(self._call, module, copy_of(batch)), watch, rng)

    @_ordinary_tensors
    def refined(
        self,
        block: Block,
        start: Mapping[str, Array],
        rows: tuple[Array, Array],
        known: tuple[Array, Array],
    ) -> dict[str, Array]:
        return refined(block, self._stored, start, rows, known)

    @_ordinary_tensors
    def model(self, variant: Any, *, to_score: bool = False) -> Any:
        module, given = copied(variant), {own.data_ptr() for own in self._given.parameters()}
        takes_over = self._inplace and not to_score
        shared = [own for own in module.parameters() if own.data_ptr() in given and not takes_over]
        for parameter in shared:
            parameter.data = parameter.data.clone() if to_score else on_write(parameter.data)
        for inner in module.modules():
            training = vars(inner).pop(_GIVEN, (self._given.training,))[0]
            inner.training = training and not to_score
        if not takes_over:
            return module
        vars(self._given).update(vars(module))
        return self._given

    def n_parameters(self, variant: Any) -> int:
        return sum(parameter.numel() for parameter in variant.parameters())


def _check(module: Any) -> None:
    if isinstance(module, torch.jit.ScriptModule) or hasattr(module, "_orig_mod"):
        raise TypeError("a compiled module cannot be pruned; prune the one it was made from")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise ValueError("the model has lazy layers without weights; run it once first")
    if any(tensor.is_meta for tensor in Tensors.of(module).values()):
        raise ValueError("some of the model's weights are not loaded (on the meta device)")
    if adapter := next((n for n, _ in module.named_parameters() if "lora_" in n.lower()), None):
        raise ValueError(
            f"the model has LoRA adapters, such as {adapter!r}; merge them first, as with "
            "model.merge_and_unload(), and prune the result"
        )
