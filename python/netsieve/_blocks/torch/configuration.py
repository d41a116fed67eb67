"""The number in a Hugging Face configuration that sets some blocks' width.

Its name differs between architectures, so each candidate is tried: a model is built without
weights from a changed configuration, and must differ in exactly those blocks' tensors.
"""

import copy
import warnings
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import torch

from ..graph import Block
from .tensors import stored_tensors

Field: TypeAlias = tuple[str, ...]  # the attributes that lead to it, from the configuration


def width_fields(module: Any, blocks: Sequence[Block]) -> dict[Field, list[Block]]:
    if not (hasattr(module, "save_pretrained") and hasattr(module, "config")):
        return {}
    values = dict(_fields(module.config, ()))
    widths = {block.width for block in blocks}
    stated = [field for field, value in values.items() if value in widths]
    # None stands for a default, such as four times the model's width.
    unset = [field for field, value in values.items() if value is None]
    trial, found = max(1, min(widths) // 2), dict[Field, list[Block]]()
    for candidates in (stated, unset):
        for field in candidates:
            if group := _governed(module, field, trial, blocks):
                found[field] = group
        if found:
            break
    return found


def set_width(module: Any, field: Field, blocks: Sequence[Block], width: int) -> None:
    _assign(module.config, field, width)
    for path, inner in module.named_modules():
        # Modules often keep a copy of the number, under the same name.
        own = [block for block in blocks if block.name.startswith(f"{path}.")]
        if own and vars(inner).get(field[-1]) == own[0].width:
            setattr(inner, field[-1], width)


def _fields(config: Any, path: Field) -> Iterator[tuple[Field, int | None]]:
    for name, value in vars(config).items():
        if hasattr(value, "to_dict") and hasattr(value, "model_type"):
            yield from _fields(value, (*path, name))
        elif (value is None or type(value) is int) and not name.startswith("_"):
            yield (*path, name), value


def _assign(config: Any, field: Field, value: int) -> None:
    setattr(reduce(getattr, field[:-1], config), field[-1], value)


def _governed(module: Any, field: Field, width: int, blocks: Sequence[Block]) -> list[Block]:
    config = copy.deepcopy(module.config)
    try:
        with torch.device("meta"), warnings.catch_warnings(action="ignore"):
            _assign(config, field, width)
            built = _shapes(type(module)(config))
    except Exception:  # whatever the model's own code raises at a number that is no width
        return []
    own = _shapes(module)
    group = [b for b in blocks if built.get(b.weight.tensor) != own[b.weight.tensor]]
    for block in group:
        for name, axis in (block.weight, *block.sliced):
            own[name][axis] = own[name][axis] // block.width * width
    return group if built == own else []


def _shapes(module: Any) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, _, _, tensor in stored_tensors(module)}
