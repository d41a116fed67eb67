"""The Hugging Face models inside a module, and the sizes at which they load again."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..backend import Dial, Expressible
from ..graph import Axis
from ..parts import Block, Layer
from .configuration import Configuration, Knob, pretrained_in

_MOST_CHECKED_STEPS = 32  # a knob with more is a plain width, and takes any value


class Library:
    def __init__(self, module: Any) -> None:
        self._configurations = {path: Configuration(own) for path, own in pretrained_in(module)}

    def expressible(self, blocks: Sequence[Block], layers: Sequence[Layer]) -> Expressible | None:
        dials, barred = list[Dial](), set[Block | Layer]()
        for path, configuration in self._configurations.items():
            prefix = f"{path}." if path else ""
            inside = [b for b in blocks if any(name.startswith(prefix) for name in b.tensors)]
            for knob in configuration.knobs if inside else ():
                own = [block for block in inside if not any(block in d.blocks for d in dials)]
                if dial := _dial(configuration, knob, prefix, own):
                    dials.append(dial)
            barred.update(b for b in inside if not any(b in dial.blocks for dial in dials))
            barred.update(_fixed_layers(configuration, prefix, layers))
        return Expressible(dials, frozenset(barred)) if self._configurations else None

    def adopt(self, module: Any, *, widths: bool) -> None:
        for path, configuration in self._configurations.items():
            configuration.adopt(module.get_submodule(path), widths=widths)

    def loads(self, module: Any) -> bool:
        own = self._configurations.items()
        return all(configuration.loads(module.get_submodule(path)) for path, configuration in own)


def _dial(
    configuration: Configuration, knob: Knob, prefix: str, blocks: Sequence[Block]
) -> Dial | None:
    """If the knob's axes are exactly those of some blocks."""

    def axes(block: Block) -> set[Axis]:
        stacked = ((name.removeprefix(prefix), axis) for name, axis in block.axes)
        return {Axis(n.partition("[")[0], axis + n.endswith("]")) for n, axis in stacked}

    own = [b for b in blocks if axes(b) <= knob.axes and (b.part == "heads") == bool(knob.pinned)]
    if not own or set().union(*map(axes, own)) != knob.axes:
        return None
    full = np.array([block.width for block in own])
    counts = [count for count in range(knob.steps, 0, -1) if not (count * full % knob.steps).any()]
    if knob.pinned or len(counts) <= _MOST_CHECKED_STEPS:
        fitting = (n for n in counts[1:] if configuration.fits(knob, Fraction(n, knob.steps)))
        counts = [knob.steps, *fitting]
    return Dial((*own,), np.outer(counts, full) // knob.steps, True) if len(counts) > 1 else None


def _fixed_layers(
    configuration: Configuration, prefix: str, layers: Sequence[Layer]
) -> Iterator[Layer]:
    for layer in (layer for layer in layers if layer.name.startswith(prefix)):
        container, _, index = layer.name.removeprefix(prefix).rpartition(".")
        if container not in configuration.depths:
            yield layer
            continue
        # The later layers move up, and must not become another kind.
        later = configuration.layer_kinds(container)[int(index) :]
        if any(kind != later[0] for kind in later):
            yield layer
