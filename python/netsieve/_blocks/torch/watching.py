"""Runs a module, and keeps what enters each block's last layer, with or without its gradient."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ..backend import Activity, Array, Run
from ..comparing import as_rows
from ..graph import Block
from .operations import as_array, linear_call, name_of, tensors_in
from .padding import Padding
from .tensors import stored_tensors


class _Seen(NamedTuple):
    block: Block
    real: Array | None
    units: Any
    outputs: Any
    inputs: Any

    def rows(self, tensor: Any) -> Array:
        return as_rows(as_array(tensor, torch.float32), self.real)

    def activity(self, *gradients: Any) -> Activity:
        arrays = [self.rows(tensor) for tensor in (self.units, *gradients)]
        # Pooling between the layers leaves fewer rows of units than of inputs.
        if self.inputs.shape[:-1].numel() == self.units.shape[:-1].numel():
            arrays.append(self.rows(self.inputs))
        return Activity(self.block, *arrays)


class _Watcher(torch.overrides.TorchFunctionMode):
    def __init__(self, module: Any, blocks: Sequence[Block], differentiate: bool) -> None:
        super().__init__()
        self.seen: list[_Seen] = []
        self.padding = Padding()
        self._differentiate = differentiate
        stored = {name: tensor for name, _, _, tensor in stored_tensors(module)}
        # By address, since the weights may be used through a transposed view.
        self._blocks = {stored[block.weight.tensor].data_ptr(): block for block in blocks}
        self._firsts = {stored[block.first_weight].data_ptr(): block for block in blocks}
        self._inputs: dict[Block, Any] = {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = linear_call(name_of(function), args, kwargs)
        if call and self._differentiate and (block := self._firsts.get(call.weight.data_ptr())):
            self._inputs[block] = call.data.detach().clone()
        if call is None or (block := self._blocks.get(call.weight.data_ptr())) is None:
            return function(*args, **kwargs)
        units = call.data
        if self._differentiate and not units.requires_grad:
            units = units.detach().requires_grad_()
            args = [units if value is call.data else value for value in args]
            kwargs = {key: units if value is call.data else value for key, value in kwargs.items()}
        outputs = function(*args, **kwargs)
        real, inputs = self.padding.of_units(units.shape), self._inputs.pop(block, None)
        self.seen.append(_Seen(block, real, units, outputs, inputs))
        # The model may go on to change its tensor in place.
        return outputs.clone()


def watch(module: Any, call: Callable[[], Any], blocks: Sequence[Block]) -> Run:
    watcher = _Watcher(module, blocks, False)
    with torch.no_grad(), watcher.padding.following(module), watcher:
        outputs, logits = _compared(module, call())
    rows = [as_rows(as_array(y), watcher.padding.of_output(y.shape)) for y in outputs]
    activities = [Activity(seen.block, seen.rows(seen.units)) for seen in watcher.seen]
    return Run(rows, activities, logits)


def differentiate(
    module: Any, call: Callable[[], Any], blocks: Sequence[Block], rng: np.random.Generator
) -> list[Activity]:
    watcher = _Watcher(module, blocks, True)
    with torch.enable_grad(), watcher.padding.following(module), watcher:
        outputs, logits = _compared(module, call())
    if not watcher.seen:
        return []
    outputs = [output for output in outputs if output.requires_grad]
    probes = [_probe(y.detach(), watcher.padding.of_output(y.shape), logits, rng) for y in outputs]
    wanted = [tensor for seen in watcher.seen for tensor in (seen.units, seen.outputs)]
    gradients = torch.autograd.grad(outputs, wanted, probes)
    return list(map(_Seen.activity, watcher.seen, gradients[::2], gradients[1::2]))


def _compared(module: Any, result: Any) -> tuple[list[Any], bool]:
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


def _probe(output: Any, real: Array | None, logits: bool, rng: np.random.Generator) -> Any:
    """Random signs z, so that the mean square of ``z·Δ`` is the squared error ‖Δ‖². For logits
    it is ``√p·z − p·Σ(√p·z)``, for which that mean square is twice the Kullback-Leibler
    divergence, to second order. Each example is then scaled to one size, or the few that a
    classifier is unsure of would be all that counts."""
    rows = output.reshape(-1, output.shape[-1] if output.ndim > 1 else 1)
    chosen = slice(None) if real is None else real
    # Whole words for each real row, so that neither padding nor batch size changes its signs.
    shape = len(rows) if real is None else real.sum(), -(-rows.shape[1] // 32)
    words = rng.integers(2**32, size=shape, dtype=np.uint32)
    signs = np.zeros(rows.shape, np.int8)
    signs[chosen] = np.unpackbits(words.view(np.uint8), 1, rows.shape[1]).view(np.int8) * 2 - 1
    probe = torch.from_numpy(signs).to(output.device)
    if logits:
        shares = rows.softmax(1, dtype=torch.float32)
        probe = shares.sqrt().mul_(probe)
        probe.addcmul_(shares, probe.sum(1, keepdim=True), value=-1)
        examples = probe.view(len(output), -1)
        counts = torch.from_numpy(signs[:, 0] != 0).view(len(output), -1).sum(1, keepdim=True)
        norms = examples.norm(dim=1, keepdim=True).clamp_(min=1e-20)
        examples *= counts.to(norms).sqrt() / norms
    return probe.to(output.dtype).reshape(output.shape)
