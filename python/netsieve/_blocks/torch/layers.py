"""Removing modules from a list of alike ones.

The later ones move up, and take on what belonged to each place, such as its index in a cache. The
result is the model as it would be built with a shorter list, which is how it is loaded again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

import torch

_PLAIN = (bool, int, float, str, type(None))
_DEPTH_WORDS = ("layer", "block", "depth")


def _runs(container: Any) -> Iterator[list[str]]:
    """The names of neighbouring children that are built alike."""

    def build(name: str) -> Any:
        child = container._modules[name]
        named = [] if child is None else child.named_parameters()
        return type(child), [(key, tensor.shape) for key, tensor in named]

    return (list(run) for key, run in groupby(container._modules, build) if key[1])


def removable_children(module: Any) -> dict[str, tuple[str, int]]:
    """For each, its run's first name and how many of that run may go."""
    found: dict[str, tuple[str, int]] = {}
    for path, container in module.named_modules():
        if isinstance(container, torch.nn.ModuleList | torch.nn.Sequential):
            prefix = f"{path}." if path else ""
            for run in _runs(container):
                # In a list, a child unlike its neighbours has a job of its own.
                is_step = len(run) > 1 or isinstance(container, torch.nn.Sequential)
                if is_step and (spare := len(run) - (len(run) == len(container))):
                    found |= {prefix + name: (prefix + run[0], spare) for name in run}
    return found


def remove_layers(module: Any, original: Any, names: Collection[str]) -> None:
    """``original`` is the module as it was before any change."""
    doomed = defaultdict[str, set[str]](set)
    for name in names:
        path, _, child = name.rpartition(".")
        doomed[path].add(child)
    for path in sorted(doomed, key=len, reverse=True):  # inner lists first, while paths still hold
        container, before = module.get_submodule(path), original.get_submodule(path)
        children, vacant = dict(container._modules), []
        for run in _runs(before):
            staying = [name for name in run if name not in doomed[path]]
            for place, name in zip(run, staying, strict=False):
                container._modules[place] = children[name]
                if place != name:
                    _take_place(children[name], before._modules[name], before._modules[place])
            vacant += run[len(staying) :]
        vacate(module, path, vacant)


def vacate(module: Any, path: str, names: Collection[str]) -> None:
    """Children at a list's end go, and any others give way to ones that do nothing."""
    container = module.get_submodule(path)
    depth = len(container)
    for name in reversed(list(container._modules)):
        if name in names and name == next(reversed(container._modules)):
            del container._modules[name]
        elif name in names:
            container._modules[name] = torch.nn.Identity().train(container.training)
    parent = module.get_submodule(path.rpartition(".")[0])
    for name, value in list(vars(parent).items()):
        if type(value) is int and value == depth and any(word in name for word in _DEPTH_WORDS):
            setattr(parent, name, len(container))


def _take_place(layer: Any, own: Any, place: Any) -> None:
    """Whatever is no weight, and differed between the two in the original."""
    for inner, old, wanted in zip(layer.modules(), own.modules(), place.modules(), strict=False):
        for name, value in vars(wanted).items():
            if is_plain(value) and vars(old).get(name, value) != value:
                setattr(inner, name, value)
        for name in wanted._non_persistent_buffers_set:
            buffer = wanted._buffers.get(name)
            if buffer is not None and getattr(old._buffers.get(name), "shape", None) in (
                None,
                buffer.shape,
            ):
                inner._buffers[name] = buffer.clone()


def is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return type(value) in _PLAIN
