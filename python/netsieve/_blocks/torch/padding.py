"""Which rows are padding, by the masks that modules are called with."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from ..graph import Array

# transformers marks real tokens with 1 in the first. torch marks padding in the others.
_MASKS = ("attention_mask", "src_key_padding_mask", "tgt_key_padding_mask")


class Padding:
    """A mask holds inside the call that it is given to. An inner call's own mask, or its None,
    takes over: a decoder's tokens are not its encoder's."""

    def __init__(self) -> None:
        self._masks: list[Array | None] = [None]
        self._latest: Array | None = None

    def of_units(self, shape: Sequence[int]) -> Array | None:
        """Which rows of a tensor in the running module are real; None for all."""
        mask = self._masks[-1]
        if mask is not None and tuple(shape[:-1]) == (mask.size,):
            return mask.ravel()
        return _fitted(mask, shape)

    def of_output(self, shape: Sequence[int]) -> Array | None:
        return _fitted(self._latest, shape)

    @contextmanager
    def following(self, module: Any) -> Iterator[None]:
        with ExitStack() as hooks:
            for inner in module.modules():
                if not isinstance(inner, torch.jit.ScriptModule) and _places(inner.__class__):
                    hooks.enter_context(
                        inner.register_forward_pre_hook(self._enter, with_kwargs=True)
                    )
                    hooks.enter_context(inner.register_forward_hook(self._leave))
            yield

    def _enter(self, module: Any, args: Any, kwargs: Any) -> None:
        places = _places(module.__class__)
        name = next(iter(places))
        given = args[places[name]] if places[name] < len(args) else kwargs.get(name)
        mask = None if given is None else self._masks[-1]
        if isinstance(given, torch.Tensor) and given.ndim == 2:
            if name != _MASKS[0]:
                mask = (given == 0).cpu().numpy()
                if any(vars(inner).get("batch_first") is False for inner in module.modules()):
                    mask = mask.T
            elif ((given == 0) | (given == 1)).all():
                mask = (given == 1).cpu().numpy()
        self._masks.append(mask)
        self._latest = mask

    def _leave(self, *_: Any) -> None:
        self._masks.pop()


@cache
def _places(kind: Any) -> dict[str, int]:
    """The masks among the arguments of a class's ``forward``, with their positions."""
    names = list(inspect.signature(kind.forward).parameters)[1:]
    return {name: names.index(name) for name in _MASKS if name in names}


def _fitted(mask: Array | None, shape: Sequence[int]) -> Array | None:
    for turned in () if mask is None else (mask, mask.T):
        if tuple(shape[:-1]) == turned.shape:
            return turned.ravel()
    return None
