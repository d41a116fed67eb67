"""A module's stored tensors: copies with other ones, and ``load_pruned``."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

# The attributes in which layers repeat the sizes of their tensors, with the axis of each.
# nx and nf are those of transformers' Conv1D.
_SIZES = {
    "out_features": 0,
    "in_features": 1,
    "nx": 0,
    "nf": 1,
    "num_features": 0,
    "num_parameters": 0,
}


class Stored(NamedTuple):
    name: str
    owner: Any
    attribute: str
    tensor: Any


def stored_tensors(module: Any) -> Iterator[Stored]:
    """The parameters and buffers. One that several modules hold comes once for each."""
    for path, owner in module.named_modules():
        own = [*owner.named_parameters(recurse=False), *owner.named_buffers(recurse=False)]
        for attribute, tensor in own:
            yield Stored(f"{path}.{attribute}" if path else attribute, owner, attribute, tensor)


def copied(module: Any, *, share_memory: bool) -> Any:
    memo: dict[int, Any] = {}
    for owner in module.modules():
        # Masks and weight normalisation leave tensors that deepcopy refuses.
        loose = (value for value in vars(owner).values() if isinstance(value, torch.Tensor))
        memo |= {id(tensor): tensor.detach().clone() for tensor in loose if not tensor.is_leaf}
    if share_memory:
        for *_, tensor in stored_tensors(module):
            if type(tensor) in (torch.Tensor, torch.nn.Parameter):
                memo[id(tensor)] = _like(tensor, tensor.detach())
    return copy.deepcopy(module, memo)


def replace_tensors(module: Any, tensors: Mapping[str, Any]) -> None:
    """Puts these in the place of the module's own, in their type and on their device."""
    for name, owner, attribute, old in list(stored_tensors(module)):
        if name in tensors:
            new = torch.as_tensor(tensors[name]).to(old.device, old.dtype).contiguous()
            setattr(owner, attribute, _like(old, new))
            if attribute in ("weight", "running_mean"):
                for size, axis in _SIZES.items():
                    if axis < old.ndim and vars(owner).get(size) == old.shape[axis]:
                        setattr(owner, size, new.shape[axis])


def _like(old: Any, new: Any) -> Any:
    is_parameter = isinstance(old, torch.nn.Parameter)
    return torch.nn.Parameter(new, old.requires_grad) if is_parameter else new


def load_resized(module: Any, state: Mapping[str, Any]) -> None:
    """Checks all of ``state`` before it changes the module."""
    own = module.state_dict(keep_vars=True)
    # A file may hold tied weights once.
    given = {id(own[name]): state[name] for name in own if name in state}
    for problem, names in {
        "lacks": [name for name in own if id(own[name]) not in given],
        "has the unknown": [name for name in state if name not in own],
    }.items():
        if names:
            rest = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise ValueError(f"state_dict {problem} {names[0]!r}{rest}; it is another model's")
    resized = {}
    for name, owner, _, old in stored_tensors(module):
        if (new := given.get(id(old), old)).shape == old.shape:
            continue
        fits = new.ndim == old.ndim and all(map(int.__le__, new.shape, old.shape))
        if not fits or isinstance(owner, torch.nn.Embedding | torch.nn.LayerNorm):
            raise ValueError(
                f"{name!r} has the shape {tuple(new.shape)} in state_dict, which pruning cannot "
                f"make of the module's {tuple(old.shape)}"
            )
        resized[name] = torch.empty(new.shape)
    state = {name: given[id(tensor)] for name, tensor in own.items()}
    replace_tensors(module, resized)
    module.load_state_dict(state)
