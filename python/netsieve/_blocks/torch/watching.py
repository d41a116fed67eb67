"""Runs a module, and keeps what enters some maps and layers, with or without the gradients."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd.graph import get_gradient_edge

from ..backend import NoGradientsError, Run, Sight, Watch
from ..comparing import as_rows
from ..graph import Array
from ..parts import Layer, Map
from .operations import as_array, compared_outputs, linear_call, name_of, tensors_in
from .padding import Padding
from .tensors import Tensors

_BLOCKED = "as under no_grad, detach, a hard decision or checkpointing with use_reentrant=True"


class _Seen(NamedTuple):
    sight: Sight
    edges: list[Any]  # where autograd has the gradients of its outputs and, if linear, its data


class _Watcher(torch.overrides.TorchFunctionMode):
    """It adds nothing that autograd would save, so a checkpoint can run again unwatched."""

    def __init__(self, module: Any, watch: Watch) -> None:
        super().__init__()
        self.seen: list[_Seen] = []
        self.streams: dict[Layer, tuple[Array, Array]] = {}
        self.padding = Padding()
        self._module, self._layers, stored = module, watch.layers, Tensors.of(module)
        # By address, since the weights may be used through a transposed view.
        self._maps = {stored[own.weight.tensor].data_ptr(): own for own in watch.maps}
        firsts = ((next(s.linear for s in b.steps if s.linear), b.readers[0]) for b in watch.firsts)
        self._firsts = {stored[first.stored[0].name or ""].data_ptr(): own for first, own in firsts}
        self._inputs: dict[Map, Any] = {}
        self._as_they_are = watch.as_they_are

    @contextmanager
    def watching(self) -> Iterator[None]:
        def enter(layer: Layer, _: Any, args: Any, kwargs: Any) -> None:
            self.streams[layer] = (self._kept(tensors_in((args, kwargs))[0]),) * 2

        def leave(layer: Layer, _: Any, __: Any, result: Any) -> None:
            self.streams[layer] = self.streams[layer][0], self._kept(tensors_in(result)[0])

        with ExitStack() as hooks:
            for layer in self._layers:
                inner = self._module.get_submodule(layer.name)
                hook = inner.register_forward_pre_hook(partial(enter, layer), with_kwargs=True)
                hooks.enter_context(hook)
                hooks.enter_context(inner.register_forward_hook(partial(leave, layer)))
            hooks.enter_context(self.padding.following(self._module))
            with self:
                yield

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = linear_call(name_of(function), args, kwargs) if self._maps else None
        if call and (reader := self._firsts.get(call.weight.data_ptr())):
            self._inputs[reader] = self._kept(call.data)
        if call is None or (own := self._maps.get(call.weight.data_ptr())) is None:
            return function(*args, **kwargs)
        data = call.data.view_as(call.data)  # its gradient is this reader's alone
        args = [data if value is call.data else value for value in args]
        kwargs = {key: data if value is call.data else value for key, value in kwargs.items()}
        outputs, inputs = function(*args, **kwargs), self._inputs.pop(own, None)
        # Pooling between the layers leaves fewer rows of units than of inputs.
        if inputs is not None and math.prod(inputs.shape[:-1]) != data.shape[:-1].numel():
            inputs = None
        real = None if own.window else self.padding.of_units(data.shape)
        wanted = [outputs] if own.window else [outputs, data]
        edges = [get_gradient_edge(each) for each in wanted if each.requires_grad]
        self.seen.append(_Seen(Sight(own, self._kept(data), real, inputs=inputs), edges))
        # The model may go on to change its tensor in place.
        return outputs.clone() if edges else outputs

    def _kept(self, tensor: Any) -> Any:
        """A copy, since the model may go on to change its tensor in place."""
        if self._as_they_are:
            return tensor.detach().clone()
        return tensor.detach().to("cpu", torch.float32, copy=True).numpy()


def watched(module: Any, call: Callable[[], Any], watch: Watch) -> Run:
    watcher = _Watcher(module, watch)
    with torch.no_grad(), watcher.watching():
        outputs, logits = compared_outputs(module, call())
    rows = [as_rows(as_array(y), watcher.padding.of_output(y.shape)) for y in outputs]
    return Run(rows, logits, [seen.sight for seen in watcher.seen], watcher.streams)


def differentiated(
    module: Any, call: Callable[[], Any], watch: Watch, rng: np.random.Generator
) -> Run:
    watcher = _Watcher(module, watch._replace(as_they_are=True))
    with torch.enable_grad(), watcher.watching():
        outputs, logits = compared_outputs(module, call())
    outputs = [output for output in outputs if output.requires_grad]
    seen = [own for own in watcher.seen if all(own.sight.data.shape)]
    if seen and (not outputs or not all(own.edges for own in seen)):
        raise NoGradientsError(f"none reach its layers, {_BLOCKED}")
    probes = [_probe(y.detach(), watcher.padding.of_output(y.shape), logits, rng) for y in outputs]
    edges = [edge for own in seen for edge in own.edges]
    try:
        found = iter(torch.autograd.grad(outputs, edges, probes, allow_unused=True) if seen else ())
    except RuntimeError as error:
        if "memory" in str(error).lower():
            raise MemoryError(
                f"no room for the backward pass; give shorter examples ({error})"
            ) from None
        reason = str(error).strip().partition("\n")[0]
        raise NoGradientsError(f"the backward pass fails ({reason})") from None
    sights = []
    for sight, own in seen:
        by_output, *by_data = (next(found) for _ in own)
        if by_output is None:
            raise NoGradientsError(f"none reach {sight.map.name!r}, {_BLOCKED}")
        sights.append(
            sight._replace(output_gradients=by_output, data_gradients=[*by_data, None][0])
        )
    return Run([], logits, sights, watcher.streams)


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
    packed = np.zeros((len(rows), 4 * shape[1]), np.uint8)
    packed[chosen] = words.view(np.uint8)
    is_real = torch.as_tensor(
        np.ones(len(rows), bool) if real is None else real, device=rows.device
    )
    # Unpacked where the outputs are, since a language model has 10⁸ of them in a piece.
    signs = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1).view(np.int8) * 2 - 1
    table, places = (torch.as_tensor(own, device=rows.device) for own in (signs, packed))
    probe = table[places.int()].flatten(1)[:, : rows.shape[1]] * is_real[:, None]
    if logits:
        shares = rows.softmax(1, dtype=torch.float32)
        probe = shares.sqrt().mul_(probe)
        probe.addcmul_(shares, probe.sum(1, keepdim=True), value=-1)
        examples = probe.view(len(output), -1)
        counts = is_real.view(len(output), -1).sum(1, keepdim=True)
        norms = examples.norm(dim=1, keepdim=True).clamp_(min=1e-20)
        examples *= counts.to(norms).sqrt() / norms
    return probe.to(output.dtype).reshape(output.shape)
