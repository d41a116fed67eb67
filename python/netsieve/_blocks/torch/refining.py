"""Refits all of a block's layers to its own original outputs, on a sample of its inputs.

A subset of the units is only a start: with their first layer free, few units can stand for many
more. That fit is not linear, so it descends from the least-squares one, which stays unless rows
kept aside show a gain. The block runs alone, by the calls that the trace recorded.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from ..comparing import agree
from ..graph import Array, Value
from ..parts import Block
from .operations import as_array, tensors_in

_STEPS, _BATCH_ROWS, _CHECK_EVERY = 400, 512, 50
# A step moves a weight by this share of its tensor's size, times the block's relative error.
_RATE = 0.1
_NEGLIGIBLE_ERROR = 1e-2
# The rows of a batch whose gradients stand for the mean of g·gᵀ.
_DIRECTIONS = 64
_DAMPING = 0.01

_Tensors = Mapping[str, Any]


def replayed(block: Block, tensors: _Tensors, inputs: Any) -> tuple[Any, Any]:
    """The block's units and outputs for (rows, features) inputs."""
    *firsts, last = (step.linear for step in block.steps if step.linear)
    known = dict.fromkeys((first.data for first in firsts), inputs)

    def evaluated(thing: Any) -> Any:
        if isinstance(thing, list | tuple):
            return type(thing)(map(evaluated, thing))
        if not isinstance(thing, Value):
            return thing
        if thing.name is not None:
            return tensors[thing.name]
        if (step := thing.source) is not None and thing not in known:
            if step.kind == "reshape":
                return evaluated(step.inputs[0])
            options = {key: evaluated(value) for key, value in step.node.kwargs.items()}
            result = step.node.function(*evaluated(step.node.args), **options)
            known.update(zip(step.outputs, tensors_in(result), strict=True))
        return known[thing]

    units = evaluated(last.data)
    (name, axis), bias = block.readers[0].weight, block.readers[0].bias
    outputs = units @ tensors[name].movedim(axis, 0)
    return units, outputs if bias is None else outputs + bias.sign * tensors[bias.tensor]


def refined(
    block: Block,
    stored: _Tensors,
    start: Mapping[str, Array],
    rows: tuple[Array, Array],
    known: tuple[Array, Array],
) -> dict[str, Array]:
    """The tensors that improve on ``start``. ``rows`` holds inputs and the outputs' gradients, and
    ``known`` some inputs with the kept units that the model itself made of them."""
    used = {value.name for step in block.steps for value in step.inputs if value.name}
    full = {name: _single(stored[name]) for name in used | block.tensors}
    small = full | {name: _single(array) for name, array in start.items()}
    inputs, gradients = map(_single, rows)
    try:
        is_understood = agree(
            as_array(replayed(block, small, _single(known[0]))[0]), known[1], 0.05
        )
        targets = replayed(block, full, inputs)[1]
    except (KeyError, IndexError, RuntimeError, TypeError, ValueError):
        return {}  # the work between its layers needs more than rows of inputs
    if not is_understood or len(inputs) < _DIRECTIONS:
        return {}

    # Rows are drawn by ‖g‖, as in the sums, which leaves g/√‖g‖ to weigh their errors.
    norms = gradients.norm(dim=1)
    gradients = gradients / (norms * norms.mean()).sqrt()[:, None]
    aside, rng = len(inputs) // 8, np.random.default_rng(0)

    def drawn(first: int, end: int, *shape: int) -> Any:
        chances = norms[first:end].double().numpy()
        return torch.from_numpy(first + rng.choice(end - first, shape, p=chances / chances.sum()))

    def loss(tensors: _Tensors, rows: Any) -> Any:
        return _cost(replayed(block, tensors, inputs[rows])[1] - targets[rows], gradients[rows])

    checked = drawn(0, aside, 4 * _BATCH_ROWS)
    spread = _cost(targets[checked] - targets[checked].mean(0), gradients[checked])
    error = float((loss(small, checked) / spread).sqrt())
    if not error > _NEGLIGIBLE_ERROR:
        return {}
    free = [name for name in start if isinstance(stored[name], torch.nn.Parameter)]
    batches = drawn(aside, len(inputs), _STEPS, _BATCH_ROWS)
    best = _descend(loss, small, free, batches, checked, _RATE * min(error, 1.0))
    return {name: as_array(start[name]) + as_array(best[name] - small[name]) for name in free}


def _single(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return torch.tensor(values, dtype=torch.float32, device="cpu")
    return values.detach().to("cpu", torch.float32)


def _cost(errors: Any, gradients: Any) -> Any:
    """Each row's error along its own gradient, along those of other rows, and in any direction."""
    own = (errors * gradients).sum(1).square().mean()
    others = (errors @ gradients[:_DIRECTIONS].T).square().mean()
    return own + others + _DAMPING * gradients.square().mean() * errors.square().sum(1).mean()


def _descend(
    loss: Callable[[_Tensors, Any], Any],
    start: _Tensors,
    free: list[str],
    batches: Any,
    checked: Any,
    rate: float,
) -> _Tensors:
    """Adam, at a rate that falls to zero. ``torch.optim`` would first
    spend seconds on importing the compiler."""
    best, least = start, loss(start, checked)
    unit = least.clone()
    tensors = {**start, **{name: start[name].clone().requires_grad_() for name in free}}
    moving = [tensors[name] for name in free]
    sizes = [float(start[name].square().mean().sqrt()) for name in free]
    means, squares = ([torch.zeros_like(tensor) for tensor in moving] for _ in range(2))
    for step, rows in enumerate(batches, 1):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(tensors, rows) / unit, moving)
        with torch.no_grad():
            for tensor, size, mean, square, gradient in zip(
                moving, sizes, means, squares, gradients, strict=True
            ):
                mean.lerp_(gradient, 0.1)
                square.lerp_(gradient.square(), max(0.01, 1 / step))
                length = rate * size * (1 - step / len(batches))
                tensor.addcdiv_(mean, square.sqrt().add_(1e-20), value=-length)
            if step % _CHECK_EVERY == 0 and (found := loss(tensors, checked)) < least:
                best, least = {name: tensors[name].clone() for name in free}, found
    return best
