"""How a torch module is called on the rows of a table."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ..._base.types import Floats
from .modules import Encode

# Rows in a trial call. More than one shows whether rows mix.
TRIAL_ROWS = 3
_BATCH_ROWS = 4096


class Argument(NamedTuple):
    """A tensor of shape (rows, *tail), which takes the table's next columns. No dtype is None."""

    tail: tuple[int, ...]
    dtype: Any
    keyword: str | None = None

    @property
    def width(self) -> int:
        return math.prod(self.tail)


@dataclass(frozen=True)
class TorchFunction:
    module: Any
    arguments: tuple[Argument, ...]

    @property
    def width(self) -> int:
        return sum(argument.width for argument in self.arguments)

    @property
    def whole(self) -> list[bool]:
        """Whether each column is taken as an integer."""
        return [not a.dtype.is_floating_point for a in self.arguments for _ in range(a.width)]

    @property
    def encoder(self) -> Encode | None:
        """Our own module, if the model holds one."""
        return next((part for part in self.module.modules() if isinstance(part, Encode)), None)

    def tensors(self, rows: Floats) -> list[Any]:
        held = next(chain(self.module.parameters(), self.module.buffers()), torch.zeros(0))
        ends = np.cumsum([argument.width for argument in self.arguments])
        return [
            torch.tensor(part.reshape(len(rows), *tail), dtype=dtype, device=held.device)
            if dtype is not None
            else None
            for part, (tail, dtype, _) in zip(np.hsplit(rows, ends), self.arguments, strict=False)
        ]

    def output(self, tensors: list[Any]) -> Any:
        """The module's tensor; of several, the one called "logits" or else the first."""
        pairs = list(zip(self.arguments, tensors, strict=True))
        result = self.module(
            *(tensor for argument, tensor in pairs if not argument.keyword),
            **{argument.keyword: tensor for argument, tensor in pairs if argument.keyword},
        )
        if isinstance(result, Mapping):
            result = [result["logits"]] if "logits" in result else list(result.values())
        result = result[0] if isinstance(result, list | tuple) else result
        if not isinstance(result, torch.Tensor):
            raise TypeError(f"it returns {type(result).__name__}, and no tensor")
        return result

    def __call__(self, rows: Floats) -> Floats:
        """(rows, outputs), in evaluation mode."""
        with evaluating(self.module):
            batches = np.array_split(rows, math.ceil(len(rows) / _BATCH_ROWS))
            outputs = [as_array(self.output(self.tensors(batch))) for batch in batches]
        return np.vstack([o.reshape(len(b), -1) for o, b in zip(outputs, batches, strict=True)])


def as_array(tensor: Any) -> Any:
    """A copy, with real numbers in float64."""
    tensor = tensor.detach().cpu()
    return np.array((tensor.double() if tensor.is_floating_point() else tensor).numpy())


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Evaluation mode for a while. A copy would do, but a pruned module cannot be copied."""
    training = [part for part in module.modules() if part.training]
    try:
        for part in training:
            part.training = False
        with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        for part in training:
            part.training = True


def real_type(module: Any) -> Any:
    tensors = chain(module.parameters(), module.buffers())
    return next((x.dtype for x in tensors if x.is_floating_point()), torch.get_default_dtype())


def call_of(module: Any, n_columns: int | None = None, example: Any = None) -> TorchFunction:
    """The call that the example shows, or else the first likely one on which the module runs."""
    module = getattr(module, "_orig_mod", module)  # what torch.compile wraps
    name = type(module).__name__
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise ValueError(f"{name} has lazy layers without weights; run it once first")
    guesses = _guesses(module, n_columns) if example is None else [_shown(module, example)]
    failure: Exception = ValueError("it has no Linear layer")
    for attempt, arguments in enumerate(dict.fromkeys(guesses)):
        call = TorchFunction(module, arguments)
        try:
            call(np.zeros((TRIAL_ROWS, call.width)))
        except Exception as error:  # the user's forward may raise anything
            failure = failure if attempt else error
        else:
            return call
    raise ValueError(
        f"cannot run {name} on the rows of a table: {failure}. If it takes a table, show its "
        "arguments with as_network(model, example=...), or give shrink(X, y, model=...) a "
        "function of X that calls it. prune_model takes a model with inputs of any kind"
    ) from failure


def _shown(module: Any, example: Any) -> tuple[Argument, ...]:
    if not isinstance(example, Mapping):
        example = dict(enumerate(example if isinstance(example, tuple) else [example]))
    arguments = []
    for key, given in example.items():
        keyword = key if isinstance(key, str) else None
        if given is None:
            arguments.append(Argument((0,), None, keyword))
            continue
        tensor = given if isinstance(given, torch.Tensor) else torch.tensor(np.asarray(given))
        dtype = real_type(module) if tensor.is_floating_point() else tensor.dtype
        arguments.append(Argument(tuple(tensor.shape[1:]), dtype, keyword))
    return tuple(arguments)


def _guesses(module: Any, n_columns: int | None) -> Iterator[tuple[Argument, ...]]:
    """One matrix, or one of numbers and one of codes, as wide as the table or as weights ask."""
    real, parts = real_type(module), list(module.modules())
    tables = [part.weight for part in parts if isinstance(part, nn.Embedding)]
    matrices = [
        x.shape
        for x in chain(module.parameters(), module.buffers())
        if x.ndim == 2 and all(x is not table for table in tables)
    ]
    taken = [part.in_features for part in parts if isinstance(part, nn.Linear)]
    taken += [shape[side] for side in (1, 0) for shape in matrices]
    # Each embedding turns one column into several values.
    growth = sum(table.shape[1] - 1 for table in tables)
    widths = [n_columns] if n_columns else []
    widths += [part.n_inputs for part in parts if isinstance(part, Encode)]
    widths += [width - extra for extra in (growth, 0) for width in taken if width > extra]
    names = _parameter_names(module)
    for width in dict.fromkeys(widths):
        # Columns may share an embedding, which only the table's own width can reveal.
        most = width if width == n_columns else min(len(tables), width)
        for count in range(len(tables), most + 1) if tables and len(names) > 1 else ():
            numbers = Argument((width - count,), real)
            pair = numbers, Argument((count,), torch.int64)
            orders = [pair, pair[::-1]]
            yield from orders[::-1] if "cat" in names[0] else orders
            if count == width:
                yield numbers._replace(dtype=None), pair[1]
        yield (Argument((width,), real),)
        if tables:
            yield (Argument((width,), torch.int64),)
        if len(names) > 1:
            yield Argument((width,), real), Argument((0,), None)


def _parameter_names(module: Any) -> list[str]:
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        return [argument.name for argument in schema.arguments[1:]]
    return list(inspect.signature(module.forward).parameters)
