"""The backend for torch modules. A variant is a module in evaluation mode."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import torch

from ..backend import Activity, Array, Run
from ..graph import Block, Step
from .configuration import Field, set_width, width_fields
from .operations import as_array
from .refining import refined
from .tensors import copied, replace_tensors, stored_tensors
from .tracing import trace
from .watching import differentiate, watch

# Graphics cards round single-precision products to about this.
_LEAST_TOLERANCE = 3e-3

_Method = TypeVar("_Method")


def _ordinary_tensors(method: _Method) -> _Method:
    """Under a caller's ``inference_mode``, new tensors could never have gradients."""
    return cast(_Method, torch.inference_mode(False)(method))


class TorchBackend:
    @_ordinary_tensors
    def __init__(self, module: Any, forward: Callable[[Any, Any], Any] | None) -> None:
        if isinstance(module, torch.jit.ScriptModule) or hasattr(module, "_orig_mod"):
            raise TypeError("a compiled module cannot be pruned; prune the one it was made from")
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            raise ValueError("the model has lazy layers without weights; run it once first")
        self._given, self._forward = module, forward
        self.full = copied(module, share_memory=False).eval().requires_grad_(False)
        self._stored = {name: tensor for name, _, _, tensor in stored_tensors(self.full)}
        self._devices = {tensor.device for tensor in self._stored.values()}
        if any(device.type == "meta" for device in self._devices):
            raise ValueError("some of the model's weights are not loaded (on the meta device)")
        types = {tensor.dtype for tensor in self._stored.values() if tensor.is_floating_point()}
        self.tolerance = max([_LEAST_TOLERANCE, *(torch.finfo(t).eps ** 0.5 for t in types)])
        self._fields: dict[Field, list[Block]] = {}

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
        if isinstance(value, np.ndarray):
            value = torch.tensor(value)
        if not isinstance(value, torch.Tensor):
            return value
        return value.detach().to(*self._devices) if len(self._devices) == 1 else value.detach()

    def _call(self, module: Any, batch: Any) -> Any:
        # A model that draws random numbers draws the same ones each time, and not the user's.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            if self._forward is not None:
                return self._forward(module, batch)
            return module(**batch) if isinstance(batch, dict) else module(*batch)

    def trace(self, batch: Any) -> tuple[list[Step], dict[str, str]]:
        return trace(self.full, partial(self._call, self.full, batch))

    def layer_name(self, step: Step) -> str:
        """That of its module, or of its matrix if that is no module's ``weight``."""
        assert step.linear is not None
        weight = step.linear.weight
        if weight.source is not None and weight.source.kind == "transpose":
            weight = weight.source.inputs[0]
        return weight.name.removesuffix(".weight") if weight.name else str(step.node.module)

    def tensor(self, name: str) -> Array:
        array: Array = as_array(self._stored[name])
        return array

    def one_width_groups(self, blocks: Sequence[Block]) -> list[list[Block]]:
        self._fields = width_fields(self.full, blocks)
        return list(self._fields.values())

    @_ordinary_tensors
    def variant(self, tensors: Mapping[str, Array], widths: Mapping[Block, int]) -> Any:
        module = copied(self.full, share_memory=True)
        replace_tensors(module, tensors)
        for field, blocks in self._fields.items():
            width, *others = {widths.get(block, block.width) for block in blocks}
            if not others and width != blocks[0].width:
                set_width(module, field, blocks, width)
        return module

    def run(self, variant: Any, batch: Any, watched: Sequence[Block] = ()) -> Run:
        return watch(variant, partial(self._call, variant, batch), watched)

    @_ordinary_tensors
    def differentiate(
        self, batch: Any, watched: Sequence[Block], rng: np.random.Generator
    ) -> list[Activity]:
        return differentiate(self.full, partial(self._call, self.full, batch), watched, rng)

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
        module = copied(variant, share_memory=True)
        for new, old in zip(module.parameters(), self._given.parameters(), strict=True):
            new.requires_grad_(old.requires_grad)
        for new, old in zip(module.modules(), self._given.modules(), strict=True):
            new.training = old.training and not to_score
        return module

    def n_parameters(self, variant: Any) -> int:
        return sum(parameter.numel() for parameter in variant.parameters())
