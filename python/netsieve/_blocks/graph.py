"""One forward pass as plain data, alike for torch and ONNX."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# "linear" multiplies by a matrix or a kernel, and "product" multiplies two activities. "reshape",
# "transpose" and "move" only rearrange values. "gate" multiplies the halves of an axis. Nothing can
# be followed through "opaque". "other" is taken for element-wise work, pooling or a reduction,
# until the proof says otherwise.
Kind: TypeAlias = Literal[
    "linear", "product", "reshape", "transpose", "move", "gate", "add", "opaque", "other"
]
# For each axis of an operand, the output's axis that it becomes; None if it is summed over.
Alignment: TypeAlias = tuple[int | None, ...]


@dataclass(eq=False)
class Value:
    """A tensor."""

    shape: tuple[int, ...]
    name: str | None = None  # of a tensor of real numbers that the model stores
    source: "Step | None" = None
    readers: list["Step"] = field(default_factory=list)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Axis(NamedTuple):
    """An axis of a stored tensor."""

    tensor: str
    axis: int


class Window(NamedTuple):
    """How a convolution slides, with an entry for each axis after the channels."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[tuple[int, int], ...]
    groups: int


class Linear(NamedTuple):
    """``data @ weight + bias``, with ``weight.T`` if the units are on its first axis. With a
    ``window`` it is a convolution, whose channels are on the second axis of its data."""

    data: Value
    weight: Value
    unit_axis: int
    bias: Value | None
    window: Window | None = None

    @property
    def stored(self) -> tuple[Value, int]:
        """The weights before any transposing, with the axis of the units."""
        weight, axis = self.weight, self.unit_axis
        while weight.source and weight.source.kind == "transpose" and len(weight.shape) == 2:
            weight, axis = weight.source.inputs[0], 1 - axis
        return weight, axis

    def axis_in(self, value: Value) -> int:
        """Where the channels are, in its data or its output."""
        return 1 if self.window else len(value.shape) - 1


@dataclass(eq=False)
class Step:
    """An operation. Making one links it to its values."""

    kind: Kind
    label: str  # the operation, for messages
    inputs: list[Value]
    outputs: list[Value]
    place: str = ""  # the name of its module or node
    node: Any = None  # how the format knows it
    linear: Linear | None = None
    operands: Sequence[Value] = ()  # the inputs whose entries reach the outputs, unlike indices
    alignments: Sequence[Alignment] | None = None  # of the operands, if their shapes do not tell
    move: Callable[[Sequence[Array]], Sequence[Array]] | None = None  # the same, on other operands
    multiplications: int = 0  # in products and layers

    def __post_init__(self) -> None:
        for value in self.inputs:
            value.readers.append(self)
        for value in self.outputs:
            value.source = self

    def make_linear(self, linear: Linear) -> None:
        self.kind, self.linear = "linear", linear
        units = linear.weight.shape[linear.unit_axis]
        self.multiplications = self.outputs[0].size * (linear.weight.size // max(units, 1))

    def make_product(self, equation: str) -> None:
        """Of the first operands, in Einstein's notation. Any further one is added to it."""
        terms, result = equation.replace(" ", "").split("->")
        rank, sizes = len(self.outputs[0].shape), dict[str, int]()
        kept, alignments = _letters(result, rank), []
        for term, value in zip(terms.split(","), self.operands, strict=False):
            letters = _letters(term, len(value.shape))
            alignments.append(tuple(kept.index(c) if c in kept else None for c in letters))
            sizes |= {c: n for c, n in zip(letters, value.shape, strict=True) if c not in kept}
        added = self.operands[len(alignments) :]
        self.kind, self.alignments = "product", [*alignments, *(trailing(v, rank) for v in added)]
        self.multiplications = self.outputs[0].size * math.prod(sizes.values())

    def make_attention(self) -> None:
        """The operands are the queries, keys and values, and perhaps a mask."""
        rank, (queries, keys, values, *masks) = len(self.outputs[0].shape), self.operands
        self.kind, self.alignments = "product", [
            (*trailing(queries, rank)[:-1], None),
            (*trailing(keys, rank)[:-2], None, None),
            (*trailing(values, rank)[:-2], None, rank - 1),
            *((*trailing(mask, rank)[:-1], None) for mask in masks),
        ]  # fmt: skip
        pairs = math.prod(queries.shape[:-1]) * keys.shape[-2]
        self.multiplications = pairs * (keys.shape[-1] + values.shape[-1])

    def make_mixing(self, axes: Iterable[int]) -> None:
        """It normalises its first operand along these axes."""
        self.operands, rank = self.operands[:1], len(self.operands[0].shape)
        mixed = {axis % max(rank, 1) for axis in axes}
        self.alignments = [tuple(None if axis in mixed else axis for axis in range(rank))]

    def make_channelwise(self) -> None:
        """Its vectors lie along the second axis, as in batch normalisation."""
        rank = len(self.outputs[0].shape)
        is_vector = [rank > 1 and len(value.shape) == 1 for value in self.operands]
        pairs = zip(self.operands, is_vector, strict=True)
        self.alignments = [(1,) if own else trailing(value, rank) for value, own in pairs]


class Span(NamedTuple):
    """Steps that may be a whole layer."""

    name: str
    input: Value
    output: Value
    steps: frozenset[Step]
    family: str  # the layers that it stands among
    spare: int  # how many of those may go


class Trace(NamedTuple):
    steps: list[Step]
    outputs: list[Value]  # those that are compared
    spans: list[Span]
    unseen: dict[str, tuple[str, str]]  # for what is not among the steps, its part and why

    @property
    def multiplications(self) -> int:
        return sum(step.multiplications for step in self.steps)


def trailing(value: Value, rank: int) -> Alignment:
    """As broadcasting aligns it."""
    return tuple(range(rank - len(value.shape), rank))


def ancestors(values: Iterable[Value], passes: Callable[[Step], bool] = bool) -> set[Value]:
    """These, and all that they come of through steps that pass."""
    found = set(values)
    pending = list(found)
    for value in pending:
        if value.source is not None and passes(value.source):
            new = [each for each in value.source.inputs if each not in found]
            found.update(new)
            pending += new
    return found


def common_start(paths: Sequence[Sequence[str]]) -> list[str]:
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return [names[0] for names in levels]


def _letters(term: str, rank: int) -> list[str]:
    """An ellipsis becomes its axes, numbered from the last."""
    before, dots, after = term.partition("...")
    count = rank - len(before) - len(after) if dots else 0
    return [*before, *map(str, range(count, 0, -1)), *after]
