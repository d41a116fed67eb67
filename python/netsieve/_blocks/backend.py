"""What pruning asks of a kind of model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .graph import Block, Step

Array: TypeAlias = NDArray[Any]


class Activity(NamedTuple):
    """What a block did on one batch, without the rows of padding. All are float32. The gradients
    are those of a random projection of the model's outputs."""

    block: Block
    units: Array  # (rows, width)
    unit_gradients: Array | None = None  # (rows, width)
    output_gradients: Array | None = None  # (rows, the block's outputs)
    inputs: Array | None = None  # (rows, the first layer's inputs), with the gradients


class Run(NamedTuple):
    outputs: list[Array]  # each (rows, columns), without the rows of padding
    activities: list[Activity]
    logits: bool  # whether the outputs go into a softmax


class Backend(Protocol):
    """A variant is a model in whatever form the backend runs. None of them is the user's own."""

    full: Any  # the variant with nothing changed
    tolerance: float  # the relative difference of two runs that rounding can explain

    def batches(self, given: Iterable[Any]) -> Iterator[Any]:
        """The user's batches, as the model takes them."""

    def trace(self, batch: Any) -> tuple[list[Step], dict[str, str]]:
        """The steps of one forward pass, and why some layers are not among them."""

    def layer_name(self, step: Step) -> str: ...

    def tensor(self, name: str) -> Array:
        """A stored tensor, not to be written to."""

    def one_width_groups(self, blocks: Sequence[Block]) -> list[list[Block]]:
        """The blocks whose width is one number of the model's configuration, for each number."""

    def variant(self, tensors: Mapping[str, Array], widths: Mapping[Block, int]) -> Any:
        """The model with these tensors in the place of its own, which give blocks these widths."""

    def run(self, variant: Any, batch: Any, watched: Sequence[Block] = ()) -> Run: ...

    def differentiate(
        self, batch: Any, watched: Sequence[Block], rng: np.random.Generator
    ) -> list[Activity]:
        """The full model's activities with their gradients. Raises if there are none."""

    def refined(
        self,
        block: Block,
        start: Mapping[str, Array],
        rows: tuple[Array, Array],
        known: tuple[Array, Array],
    ) -> dict[str, Array]:
        """Better values for some of a cut block's tensors. ``rows`` and ``known`` are a
        ``Sample``'s, the latter with the kept units alone."""

    def model(self, variant: Any, *, to_score: bool = False) -> Any:
        """The variant as a model of the user's own type."""

    def n_parameters(self, variant: Any) -> int: ...
