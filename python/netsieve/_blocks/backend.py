"""What pruning asks of a kind of model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._base.types import Indices
from .algebra import Algebra, Placed
from .graph import Array, Trace
from .parts import Block, Layer, Map, Shape

NOT_LOADABLE = (
    "the model's configuration cannot describe these sizes, so from_pretrained would fail after "
    "save_pretrained; save it with PruneResult.save, and open it with netsieve.load_pruned"
)


class NoGradientsError(Exception):
    """Why a model gives none."""


class Watch(NamedTuple):
    maps: Sequence[Map] = ()
    layers: Sequence[Layer] = ()
    firsts: Sequence[Block] = ()  # whose first layers' inputs are wanted too
    as_they_are: bool = False  # whether what is seen may stay in the model's own tensors


class Sight(NamedTuple):
    """What a map was given once, in the model's own layout, and in NumPy's float32 unless the watch
    says otherwise. The gradients are those of a random projection of the model's outputs."""

    map: Map
    data: Array
    real: Array | None  # tells the rows from their padding
    output_gradients: Array | None = None
    data_gradients: Array | None = None
    inputs: Array | None = None  # of the layer that made the data


class Run(NamedTuple):
    outputs: list[Array]  # each (rows, columns), without the rows of padding
    logits: bool  # whether the outputs go into a softmax
    sights: list[Sight]
    streams: Mapping[Layer, tuple[Array, Array]]  # before and after each


class Dial(NamedTuple):
    """Blocks whose widths are set together."""

    blocks: tuple[Block, ...]
    rungs: Indices  # (settings, blocks): their widths, from the full ones down
    is_exact: bool = False  # whether only these very settings will do


class Expressible(NamedTuple):
    """The sizes that the model's own library can load again."""

    dials: list[Dial]
    barred: frozenset[Block | Layer]  # those for which it has no size


class Backend(Protocol):
    """A variant is a model in whatever form the backend runs. None of them is the user's own."""

    full: Any  # the variant with nothing changed
    tolerance: float  # the relative difference of two runs that rounding can explain
    has_gradients: bool  # whether such a model can have any
    stacks: Mapping[str, int]  # for each tensor whose slices are layers, how many it holds
    output_names: Sequence[str]  # of those that are compared, once it has been traced

    def batches(self, given: Iterable[Any]) -> Iterator[Any]:
        """The user's batches, as the model takes them."""

    def trace(self, batch: Any) -> Trace:
        """One forward pass of the full model."""

    def multiplications(self, variant: Any, batches: Sequence[Any]) -> int: ...

    def stored(self, name: str) -> Any:
        """A tensor as the model holds it, not to be written to."""

    def algebra(self, name: str) -> Algebra:
        """That of the tensor's device."""

    def cut(self, name: str, values: Placed | None, masks: Mapping[int, Array]) -> Any:
        """The tensor, or these values for it, with only the entries that stay on each axis. It is
        for ``variant``, and takes no more memory than it will there."""

    def mendings(self, blocks: Sequence[Block]) -> Iterator[None]:
        """Goes through the ways in which these alike blocks' sizes may be written into the
        model's code. Variants are made in the last way that was reached."""

    def expressible(self, blocks: Sequence[Block], layers: Sequence[Layer]) -> Expressible | None:
        """None if any size loads."""

    def variant(self, tensors: Mapping[str, Array], shape: Shape) -> Any:
        """The model in this shape, with these tensors in the place of its own."""

    def bypassed(self, layer: Layer) -> Any:
        """The full model, in which this layer hands on what it is given."""

    def finished(self, variant: Any) -> Any:
        """The variant as it would be handed back, and loaded again. It cannot be watched."""

    def loads(self, variant: Any) -> bool:
        """Whether the model's own library can save a finished variant and load it again."""

    def run(self, variant: Any, batch: Any, watch: Watch | None = None) -> Run: ...

    def runner(self, variant: Any) -> Callable[[Any], object]:
        """Runs a batch as a user would, and returns when that is done."""

    def differentiate(self, batch: Any, watch: Watch, rng: np.random.Generator) -> Run:
        """Of the full model, with gradients and without its outputs."""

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
        """A finished variant as a model of the user's own type."""

    def n_parameters(self, variant: Any) -> int: ...
