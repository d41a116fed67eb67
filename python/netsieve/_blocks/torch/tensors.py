"""A module's stored tensors, and copies of it with other ones."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

# The attributes in which layers repeat the sizes of their tensors, with the axis of each.
# nx and nf are those of transformers' Conv1D.
SIZES = {
    **dict.fromkeys(("out_features", "out_channels", "nx", "num_features", "num_parameters"), 0),
    **dict.fromkeys(("in_features", "in_channels", "nf", "embedding_dim"), 1),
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


class Tensors(dict[str, Any]):
    """By name. ``stack[3]`` names one slice of a tensor."""

    @classmethod
    def of(cls, module: Any) -> "Tensors":
        return cls((name, tensor) for name, _, _, tensor in stored_tensors(module))

    def __missing__(self, name: str) -> Any:
        stack, bracket, index = name.rpartition("[")
        if not bracket:
            raise KeyError(name)
        return self[stack].detach()[int(index[:-1])]


def copied(module: Any) -> Any:
    """Its parameters share their memory with the module's."""
    memo: dict[int, Any] = {}
    for owner in module.modules():
        # Masks and weight normalisation leave tensors that deepcopy refuses.
        loose = (value for value in vars(owner).values() if isinstance(value, torch.Tensor))
        memo |= {id(tensor): tensor.detach().clone() for tensor in loose if not tensor.is_leaf}
    for tensor in module.parameters():
        if type(tensor) is torch.nn.Parameter:
            memo[id(tensor)] = like(tensor, tensor.detach())
    return copy.deepcopy(module, memo)


def replace_tensors(module: Any, tensors: Mapping[str, Any]) -> None:
    """Puts these in the place of the module's own, in their type and on their device."""
    slices = defaultdict[str, dict[int, Any]](dict)
    for name in (name for name in tensors if name.endswith("]")):
        stack, _, index = name[:-1].rpartition("[")
        slices[stack][int(index)] = tensors[name]
    for name, owner, attribute, old in list(stored_tensors(module)):
        if name in slices:
            parts = (slices[name].get(at, own) for at, own in enumerate(old))
            new = torch.stack(
                [torch.as_tensor(own, dtype=old.dtype, device=old.device) for own in parts]
            )
        elif name in tensors:
            new = torch.as_tensor(tensors[name], dtype=old.dtype, device=old.device).contiguous()
        else:
            continue
        setattr(owner, attribute, like(old, new))
        if attribute in ("weight", "running_mean"):
            _mend_sizes(owner, old.shape, new.shape)


def _mend_sizes(layer: Any, old: Any, new: Any) -> None:
    if vars(layer).get("groups", 1) > 1 and hasattr(layer, "in_channels"):
        layer.groups = layer.groups * new[0] // old[0]
        layer.in_channels = layer.groups * new[1]
    for size, axis in SIZES.items():
        if axis < len(old) and vars(layer).get(size) == old[axis]:
            setattr(layer, size, new[axis])


def like(old: Any, new: Any) -> Any:
    is_parameter = isinstance(old, torch.nn.Parameter)
    return torch.nn.Parameter(new, old.requires_grad) if is_parameter else new


def on_write(tensor: Any) -> Any:
    """A copy that takes memory only once either side is written to."""
    try:
        return torch._lazy_clone(tensor)
    except RuntimeError:  # memory that torch does not own, such as a mapped file
        return tensor.clone()
