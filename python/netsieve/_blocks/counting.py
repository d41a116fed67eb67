"""What a model of any shape would cost, from one trace of the full one."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .graph import Axis, Step, Trace
from .parts import Block, Layer, Shape

# An axis that may shrink: for each block on it, the share that one of its groups takes.
_Factor: TypeAlias = Mapping[Block, float]


class _Term(NamedTuple):
    amount: float
    factors: Sequence[_Factor]
    layers: frozenset[Layer]  # with any of which it goes


class Count:
    """A sum of terms, each in proportion to the axes of a tensor."""

    def __init__(self, terms: Sequence[_Term], total: float) -> None:
        self._terms, self._total = [t for t in terms if t.factors or t.layers], total or 1.0

    @classmethod
    def of_multiplications(
        cls, trace: Trace, blocks: Sequence[Block], layers: Sequence[Layer]
    ) -> "Count":
        tensors, terms = _factors(blocks), []

        def factors(step: Step) -> list[_Factor]:
            if step.linear:
                return tensors[step.linear.stored[0].name or ""]
            output = step.outputs[0]
            own = [(b, b.extents[output]) for b in blocks if output in b.extents]
            return [{block: each / output.shape[axis]} for block, (axis, each) in own]

        for step in trace.steps:
            if step.multiplications and step.outputs:
                around = frozenset(layer for layer in layers if step in layer.span.steps)
                terms.append(_Term(step.multiplications, factors(step), around))
        return cls(terms, trace.multiplications)

    @classmethod
    def of_parameters(
        cls, sizes: Mapping[str, int], total: int, blocks: Sequence[Block], layers: Sequence[Layer]
    ) -> "Count":
        tensors = _factors(blocks)
        terms = [
            _Term(size, tensors[name], frozenset(own for own in layers if name in own.tensors))
            for name, size in sizes.items()
        ]
        return cls(terms, total)

    @classmethod
    def of_groups(cls, blocks: Sequence[Block]) -> "Count":
        terms = [_Term(block.width, [{block: 1 / block.width}], frozenset()) for block in blocks]
        return cls(terms, sum(block.width for block in blocks))

    def share(self, shape: Shape) -> float:
        """Of the full model's."""
        lost = {block: block.width - width for block, width in shape.widths.items()}
        saved = 0.0
        for amount, factors, layers in self._terms:
            left = (1 - sum(lost.get(b, 0) * own for b, own in f.items()) for f in factors)
            saved += amount * (1 - math.prod(left) * shape.removed.isdisjoint(layers))
        return 1 - saved / self._total

    def prices(self, removed: frozenset[Layer]) -> Mapping[Block, float]:
        """The share that each block's first group to leave would save."""
        prices = defaultdict[Block, float](float)
        for amount, factors, layers in self._terms:
            for factor in factors if removed.isdisjoint(layers) else ():
                for block, own in factor.items():
                    prices[block] += amount * own / self._total
        return prices


def _factors(blocks: Sequence[Block]) -> Mapping[str, list[_Factor]]:
    axes = defaultdict[Axis, dict[Block, float]](dict)
    for block in blocks:
        for axis, places in block.axes.items():
            axes[axis][block] = block.each(axis) / len(places)
    tensors = defaultdict[str, list[_Factor]](list)
    for axis, factor in axes.items():
        tensors[axis.tensor].append(factor)
    return tensors
