"""The attributes in which a model's code keeps a block's sizes, such as a count of heads.

Nothing tells which they are, but their values are among the sizes that change. Where a value could
also be one that stays, the trial cut decides.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

import torch

from ..graph import common_start
from ..parts import Block
from .tensors import SIZES

# A buffer under this name records an attribute, so that the weights alone can restore it.
RECORD = "pruned_"
_MOST_TRIALS = 16


class _Candidate(NamedTuple):
    module: str
    name: str
    each: int  # its fall for each group that leaves
    is_sure: bool  # whether no size that stays has its value


class Attributes:
    def __init__(self, module: Any) -> None:
        self._module = module
        self._candidates: dict[Block, list[_Candidate]] = {}
        self._chosen: dict[Block, Collection[str]] = {}

    def mendings(self, blocks: Sequence[Block]) -> Iterator[None]:
        """From the fewest names to change on."""
        names = sorted({own.name for block in blocks for own in self._of(block)})
        usual = {own.name for own in self._usual(blocks[0])}
        flips = chain(*(combinations(names, count) for count in range(1, len(names) + 1)))
        for flipped in islice(flips, _MOST_TRIALS):
            self._chosen |= dict.fromkeys(blocks, usual.symmetric_difference(flipped))
            yield
        for block in blocks:
            self._chosen.pop(block, None)

    def mend(self, variant: Any, widths: Mapping[Block, int]) -> None:
        falls = defaultdict[tuple[str, str], int](int)
        # The blocks of one stack share their attributes.
        for block, width in {block.stack: (block, w) for block, w in widths.items()}.values():
            chosen = self._chosen.get(block)
            for own in self._usual(block) if chosen is None else self._of(block):
                if chosen is None or own.name in chosen:
                    falls[own.module, own.name] += own.each * (block.width - width)
        for (path, name), fall in falls.items():
            inner = variant.get_submodule(path)
            record(inner, name, getattr(self._module.get_submodule(path), name) - fall)

    def _usual(self, block: Block) -> list[_Candidate]:
        return [own for own in self._of(block) if own.is_sure and block.part == "heads"]

    def _of(self, block: Block) -> list[_Candidate]:
        if block not in self._candidates:
            self._candidates[block] = list(_candidates(self._module, block))
        return self._candidates[block]


def _candidates(module: Any, block: Block) -> Iterator[_Candidate]:
    changing = {value.shape[axis]: each for value, (axis, each) in block.extents.items()}
    staying = {a // b for a in changing for b in changing if a % b == 0 and a > b}
    for value, (axis, _) in block.extents.items():
        staying.update(value.shape[:axis], value.shape[axis + 1 :])
    staying.update(reader.outputs for reader in block.readers)
    paths = [step.node.module.split(".") for step in block.steps]
    least = len(common_start(paths))
    around = {".".join(path[:n]) for path in paths for n in range(least, len(path) + 1)}
    for path in sorted(around):
        inner = module.get_submodule(path)
        is_layer = "weight" in inner._parameters
        for name, value in vars(inner).items():
            is_known = is_layer and (name in SIZES or name == "groups")
            if type(value) is int and value in changing and not is_known:
                is_sure = value not in staying and "idx" not in name and "layer" not in name
                yield _Candidate(path, name, changing[value], is_sure)


def record(module: Any, name: str, value: int) -> None:
    setattr(module, name, value)
    device = next((tensor.device for tensor in module.parameters()), None)
    module.register_buffer(RECORD + name, torch.tensor(value, device=device))


def forget_records(module: Any) -> None:
    for inner in module.modules():
        for name in [name for name in inner._buffers if name.startswith(RECORD)]:
            del inner._buffers[name]
