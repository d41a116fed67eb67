"""One forward pass as plain data, alike for torch and ONNX."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

# "linear" is a product with a matrix, and "opaque" any other product, convolution or look-up.
# "mix" normalises across the last axis, and "part" may take a piece of it. "other" is taken for
# element-wise work until the proof says otherwise.
Kind: TypeAlias = Literal["linear", "opaque", "mix", "part", "add", "reshape", "transpose", "other"]


@dataclass(eq=False)
class Value:
    """A tensor. ``shape`` is empty for one that cannot carry units, such as a list of sizes."""

    shape: tuple[int, ...]
    name: str | None = None  # of a tensor that the model stores
    source: "Step | None" = None
    readers: list["Step"] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.shape[-1] if self.shape else 1


class Linear(NamedTuple):
    """``data @ weight + bias``, or with ``weight.T`` if the units are on its first axis."""

    data: Value
    weight: Value
    unit_axis: int
    bias: Value | None


@dataclass(eq=False)
class Step:
    """An operation. Making one links it to its values."""

    kind: Kind
    label: str  # the operation, for messages
    inputs: list[Value]
    outputs: list[Value]
    linear: Linear | None = None
    node: Any = None  # how the format knows it

    def __post_init__(self) -> None:
        for value in self.inputs:
            value.readers.append(self)
        for value in self.outputs:
            value.source = self


class Axis(NamedTuple):
    """An axis of a stored tensor. It holds a block's units once, or several times in a row."""

    tensor: str
    axis: int


@dataclass(frozen=True, eq=False)
class Block:
    """Linear layers, element-wise work on their units, and the layer that alone reads them."""

    layers: tuple[str, ...]  # in the order of their use, so the reader is last
    width: int
    weight: Axis  # the last layer's
    bias: str | None  # the last layer's, if it has one of its own
    sliced: tuple[Axis, ...]  # every other tensor with an entry for each unit
    steps: tuple[Step, ...]  # one for each layer and for the work between them, the reader last

    @property
    def name(self) -> str:
        return self.layers[0]

    @property
    def first_weight(self) -> str:
        """That of one of the first layers. Only their units lie on a numbered axis."""
        return next(name for name, axis in self.sliced if axis >= 0)

    @property
    def tensors(self) -> set[str]:
        names = {name for name, _ in (self.weight, *self.sliced)}
        return names if self.bias is None else names | {self.bias}
