"""Gives a freshly built module the shape of a pruned one's weights."""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any

import torch

from ..._base.warning import warn_user
from ..backend import NOT_LOADABLE
from .attributes import RECORD, record
from .layers import removable_children, vacate
from .library import Library
from .tensors import replace_tensors, stored_tensors


def load_resized(module: Any, state: Mapping[str, Any], *, warns: bool = True) -> None:
    """Checks all of ``state`` before it changes the module."""
    own, library = module.state_dict(keep_vars=True), Library(module)
    prefixes = {name[: at + 1] for name in state for at, c in enumerate(name) if c == "."}
    gone = [name for name in removable_children(module) if f"{name}." not in prefixes]
    gone = [name for name in gone if not _is_tied(module.get_submodule(name), own, state)]
    own = {k: v for k, v in own.items() if not k.startswith(tuple(f"{name}." for name in gone))}
    modules = dict(module.named_modules())
    records = {name: split for name in state if (split := _record(name, modules))}
    # A file may hold tied weights once.
    tied = {id(v): state[k] for k, v in own.items() if k in state and isinstance(v, torch.Tensor)}
    given = {k: state[k] if k in state else tied.get(id(v), own) for k, v in own.items()}
    for problem, names in {
        "lacks": [name for name in own if given[name] is own],
        "has the unknown": [name for name in state if name not in own and name not in records],
    }.items():
        if names:
            rest = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise ValueError(f"state_dict {problem} {names[0]!r}{rest}; it is another model's")
    resized = dict(_resized(module, given))

    replace_tensors(module, resized)
    for name, (inner, attribute) in records.items():
        record(inner, attribute, int(state[name]))
    vacant = defaultdict[str, list[str]](list)
    for path, _, child in (name.rpartition(".") for name in gone):
        vacant[path].append(child)
    for path in sorted(vacant, key=len, reverse=True):
        vacate(module, path, vacant[path])
    complete = OrderedDict(given | {name: state[name] for name in records})
    complete._metadata = getattr(state, "_metadata", module.state_dict()._metadata)  # type: ignore[attr-defined]
    module.load_state_dict(complete)
    library.adopt(module, widths=True)
    if warns and not library.loads(module):
        warn_user(NOT_LOADABLE)


def _is_tied(layer: Any, own: Mapping[str, Any], state: Mapping[str, Any]) -> bool:
    present = {id(value) for name, value in own.items() if name in state}
    return all(id(parameter) in present for parameter in layer.parameters())


def _record(name: str, modules: Mapping[str, Any]) -> tuple[Any, str] | None:
    path, _, last = name.rpartition(".")
    attribute = last.removeprefix(RECORD)
    is_known = path in modules and type(vars(modules[path]).get(attribute)) is int
    return (modules[path], attribute) if last != attribute and is_known else None


def _resized(module: Any, given: Mapping[str, Any]) -> list[tuple[str, Any]]:
    found = []
    for name, owner, _, old in stored_tensors(module):
        if (new := given.get(name, old)).shape == old.shape:
            continue
        fits = new.ndim == old.ndim and all(map(int.__le__, new.shape, old.shape))
        is_fixed = isinstance(owner, torch.nn.Embedding | torch.nn.LayerNorm)
        if not fits or (is_fixed and len(new) != len(old)):
            raise ValueError(
                f"{name!r} has the shape {tuple(new.shape)} in state_dict, which pruning cannot "
                f"make of the module's {tuple(old.shape)}"
            )
        found.append((name, torch.empty(new.shape)))
    return found
