"""Sums over the calibration rows, in memory that their number does not add to."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base.types import Floats, Runtime
from .._base.warning import warn_user
from .algebra import Algebra, Moments, Placed
from .backend import Backend, NoGradientsError, Run, Sight, Watch
from .batches import PIECE_ROWS
from .parts import Block, Layer, Map
from .rows import Activity, activity_of
from .sampling import Sample
from .shelf import Shelf

# A map can take over from so many layers after it. Each adds its outputs' width to the sums.
_MOST_FOLLOWING = 2


class Measurement:
    """A map's columns h and, if the model has gradients, the effect of its errors. What each
    ``following`` layer adds to the residual stream is summed as further columns.

    An error e in the map's outputs, on a row where their gradient is g, costs ``(g·e)²``. That is
    modelled by three factors: a weight ``‖g‖`` for each row, the matrix ``Σ g·gᵀ`` for the
    outputs, and a price for each column that is active just where its own gradient is large.
    """

    def __init__(
        self, own: Map, following: Sequence[Layer], sampled: bool, algebra: Algebra, threads: int
    ) -> None:
        self.map, self.following, self.algebra = own, following, algebra
        self.sample = Sample() if sampled else None
        self.rows = 0
        # Whether a bias can take up the columns' means.
        self.centred = own.bias is not None
        # Either side of the layer tells the same, so the narrower one is summed.
        self.has_column_gradients = own.window is None and own.columns <= own.outputs
        self._runtime = Runtime(threads)
        self._pending: list[Activity] = []
        self._weight_sums = np.zeros(2)  # Σ weight, Σ weight²
        self._columns = _Sums(algebra, own.columns + len(following) * own.outputs, self.centred)
        self._gradients: _Sums | None = None
        self._gradient_rows = 0
        # Σ δ², Σ δ²·h² for the columns' gradients δ.
        self._column_sums = algebra.zeros(2, own.columns)

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much."""
        total, squares = self._weight_sums
        return float(total**2 / squares) if squares else 0.0

    def add(self, sight: Sight, beside: Sequence[Any], rng: np.random.Generator) -> None:
        """``beside`` holds what each following layer added."""
        placed, xp = partial(self.algebra.array, dtype="float32"), self.algebra.xp
        # A convolution's patches are few, and are picked on the host.
        moved: Callable[[Any], Any] = self.algebra.host if self.map.window else placed
        names = ("data", "output_gradients", "data_gradients", "inputs")
        given = {name: own for name in names if (own := getattr(sight, name)) is not None}
        sight = sight._replace(**{name: moved(own) for name, own in given.items()})
        found = activity_of(sight, list(map(moved, beside)), rng, xp)
        activity = Activity._make(None if own is None else placed(own) for own in found)
        if not xp.isfinite(activity.columns).all():
            raise ValueError(
                f"the inputs of {self.map.name!r} are NaN or inf on a batch; check the data"
            )
        self.rows += len(activity.columns)
        self._pending.append(activity if self.sample else activity._replace(inputs=None))
        # Few rows at a time would spend their time on reading the sums.
        if sum(len(part.columns) for part in self._pending) >= PIECE_ROWS // 2:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        algebra, xp = self.algebra, self.algebra.xp
        parts = [_joined(own, xp) for own in zip(*self._pending, strict=True)]
        self._pending.clear()
        if parts[1] is None:
            self._add_columns(parts[0], algebra.zeros(len(parts[0])) + 1)
            return
        weights = _row_weights(parts[1], algebra)
        if not weights.all():
            parts = [None if part is None else part[weights > 0] for part in parts]
            weights = weights[weights > 0]
        if not len(weights):
            return
        columns, by_output, by_column, inputs = parts
        self._add_columns(columns, weights)
        columns = columns[:, : self.map.columns]
        if self.sample and inputs is not None:
            self.sample.add(*map(algebra.host, (inputs, columns, by_output)))
        gradients = by_column if self.has_column_gradients else by_output
        self._gradients = self._gradients or _Sums(algebra, gradients.shape[1], centred=False)
        self._gradients.add(gradients, algebra.zeros(len(gradients)) + 1, self._runtime)
        self._gradient_rows += len(gradients)
        if by_column is not None:
            means = algebra.array(self.means()[: self.map.columns], "float32")
            effects = (columns - means if self.centred else columns) * by_column
            for sums, own in zip(self._column_sums, (by_column, effects), strict=True):
                sums += (own * own).sum(0)

    def _add_columns(self, columns: Placed, weights: Placed) -> None:
        self._columns.add(columns, weights, self._runtime)
        self._weight_sums += float(weights.sum()), float((weights * weights).sum())

    def shelve(self, shelf: Shelf) -> None:
        for sums in filter(None, (self._columns, self._gradients)):
            sums.shelve(shelf)

    def means(self) -> Placed:
        return self._columns.means()

    def products(self) -> Placed:
        """A new matrix of the columns' mean products, about their means if ``centred``."""
        return self._columns.products()

    def gradient_products(self) -> Placed | None:
        """``Σ g·gᵀ``, for the map's outputs or its columns."""
        if self._gradients is None:
            return None
        return self.algebra.array(self._gradients.products(), "float64") * self._gradient_rows

    def effects(self, variances: Floats) -> Floats:
        """(2, columns): the cost of each one's loss if h and δ were independent, and as it is."""
        squares, actual = self.algebra.host(self._column_sums)
        return np.array([squares * variances, actual])


class _Sums:
    """Moments that give up their memory once they are shelved."""

    def __init__(self, algebra: Algebra, width: int, centred: bool) -> None:
        moments: Moments = algebra.moments(width)
        self._algebra = algebra
        self.add: Callable[[Placed, Placed, Runtime], None] = moments.add
        self.means: Callable[[], Placed] = moments.means
        self.products: Callable[[], Placed] = partial(moments.products, centred)

    def shelve(self, shelf: Shelf) -> None:
        means, place = self.means(), shelf.put(self.products(), self._algebra)
        self.means, self.products = lambda: means, partial(shelf.get, *place, self._algebra)
        del self.add


def _row_weights(gradients: Placed, algebra: Algebra) -> Placed:
    """``‖g‖``. Its square would leave the sums to a handful of rows. A row without a gradient,
    such as one that no output reads, does not count."""
    xp = algebra.xp
    with np.errstate(over="ignore", invalid="ignore"):
        norms = xp.sqrt(algebra.array((gradients * gradients).sum(1), "float64"))
    return xp.where(xp.isfinite(norms), norms, 0.0)


def _joined(parts: Sequence[Any], xp: Any) -> Any:
    return parts[0] if len(parts) == 1 or parts[0] is None else xp.concatenate(parts)


def widths_of(blocks: Sequence[Block], layers: Sequence[Layer]) -> dict[Map, int]:
    """The maps to measure, and the number of columns in each one's sums."""
    following = _following(layers)
    maps = [*(reader for block in blocks for reader in block.readers), *following]
    return {own: own.columns + len(following.get(own, ())) * own.outputs for own in maps}


def measure(
    backend: Backend,
    watch: Watch,
    stages: Sequence[Sequence[Map]],
    pieces: Iterable[tuple[Any, int]],
    rng: np.random.Generator,
    runtime: Runtime,
) -> tuple[dict[Map, Measurement], bool]:
    """Each map's sums, and whether there were gradients. Each stage takes a pass, with the same
    random projections, and leaves its memory to the next. Rows are the steps of ``runtime``."""
    following, sampled = _following(watch.layers), {block.readers[0] for block in watch.firsts}
    shelf, pieces = (Shelf(), list(pieces)) if len(stages) > 1 else (None, pieces)
    found: dict[Map, Measurement] = {}
    has_gradients = None if backend.has_gradients else False
    for maps in stages:
        stage = {
            own: Measurement(
                own,
                following.get(own, []),
                own in sampled,
                backend.algebra(own.weight.tensor),
                runtime.threads,
            )
            for own in maps
        }
        layers = [*dict.fromkeys(layer for each in stage.values() for layer in each.following)]
        firsts = [block for block in watch.firsts if block.readers[0] in stage]
        own_watch = watch._replace(maps=maps, layers=layers, firsts=firsts)
        signs, positions = copy.deepcopy(rng), np.random.default_rng(0)
        for piece, rows in pieces:
            run = None
            if has_gradients is None:  # they must reach the maps of every stage
                has_gradients = (run := _first_gradients(backend, piece, watch, signs)) is not None
            elif has_gradients:
                run = backend.differentiate(piece, own_watch, signs)
            _add(run or backend.run(backend.full, piece, own_watch), stage, positions)
            if runtime.advance:
                runtime.advance(rows)
        for measurement in stage.values():
            measurement.flush()
            if shelf:
                measurement.shelve(shelf)
        found |= stage
    return found, bool(has_gradients)


def _add(run: Run, stage: Mapping[Map, Measurement], positions: np.random.Generator) -> None:
    while run.sights:
        if own := stage.get((sight := run.sights.pop()).map):
            streams = (map(own.algebra.array, run.streams[layer]) for layer in own.following)
            own.add(sight, [after - before for before, after in streams], positions)


def _following(layers: Sequence[Layer]) -> Mapping[Map, list[Layer]]:
    starts, chains = {layer.span.input: layer for layer in layers}, {}
    for layer in layers:
        chain = [layer]
        while len(chain) < _MOST_FOLLOWING and chain[-1].span.output in starts:
            chain.append(starts[chain[-1].span.output])
        if layer.before is not None:
            chains[layer.before] = chain
    return chains


def _first_gradients(
    backend: Backend, piece: Any, watch: Watch, rng: np.random.Generator
) -> Run | None:
    try:
        return backend.differentiate(piece, watch, rng)
    except NoGradientsError as reason:
        warn_user(f"the choice was made without gradients, and is cruder for it: {reason}")
        return None
