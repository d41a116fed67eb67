"""What can be cut from a model.

A unit, a head and a channel are the same thing: a group of columns that enters some linear maps,
with all that is only there to make those columns. A whole layer is a group too: what it adds to
the residual stream.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._base.types import Indices
from .graph import Axis, Span, Step, Value, Window

PARTS = ("units", "heads", "channels", "layers")


class Bias(NamedTuple):
    tensor: str
    sign: int  # -1 for the mean that batch normalisation takes off next


@dataclass(frozen=True, eq=False)
class Map:
    """A linear layer or a convolution, as the reader of its inputs."""

    name: str
    weight: Axis  # with the axis of its inputs
    bias: Bias | None  # if it has one of its own
    window: Window | None
    steps: tuple[Step, ...]  # one for each time that it runs
    inputs: int
    taps: int  # columns for each input
    outputs: int

    @property
    def columns(self) -> int:
        return self.inputs * self.taps


class Extent(NamedTuple):
    """Where a block's groups lie in a value."""

    axis: int
    each: int  # entries for each group


@dataclass(frozen=True, eq=False)
class Block:
    """Groups of one kind, any of which can leave."""

    part: str  # "units", "heads" or "channels"
    layers: tuple[str, ...]  # in the order of their use, so a reader is last
    width: int  # the number of groups
    readers: tuple[Map, ...]
    axes: Mapping[Axis, Indices]  # the group of each entry; -1 for one that is not this block's
    extents: Mapping[Value, Extent]
    steps: tuple[Step, ...]  # its layers and the work between them, in the order of their use

    @property
    def name(self) -> str:
        return self.layers[0]

    @property
    def tensors(self) -> set[str]:
        biases = (reader.bias.tensor for reader in self.readers if reader.bias)
        return {name for name, _ in self.axes}.union(biases)

    @property
    def stack(self) -> str:
        """Blocks that are slices of one tensor, as experts are, have the same, and one width."""
        name = self.readers[0].weight.tensor
        return name.rpartition("[")[0] if name.endswith("]") else self.name

    def each(self, axis: Axis) -> int:
        """The entries of each group."""
        return int((self.axes[axis] == 0).sum())


@dataclass(frozen=True, eq=False)
class Layer:
    """Steps that add to the residual stream, and can leave as a whole."""

    span: Span
    before: Map | None  # the last to add to the stream before it, which takes over its work
    tensors: Mapping[str, int]  # the sizes of those that it alone reads

    @property
    def name(self) -> str:
        return self.span.name

    def holds(self, block: Block) -> bool:
        return self.span.steps.issuperset(block.steps)


class Shape(NamedTuple):
    """A size of the model."""

    widths: Mapping[Block, int]  # the others stay whole
    removed: frozenset[Layer] = frozenset()

    @property
    def cut(self) -> dict[Block, int]:
        """The widths of the blocks that are still there, and have lost some groups."""
        narrow = {block: width for block, width in self.widths.items() if width < block.width}
        return {b: w for b, w in narrow.items() if not any(own.holds(b) for own in self.removed)}

    @property
    def key(self) -> object:
        return frozenset(self.cut.items()), self.removed


WHOLE = Shape({})
