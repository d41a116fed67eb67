"""Sums over the calibration rows, in memory that their number does not add to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Runtime
from .._base.warning import warn_user
from .backend import Backend, NoGradientsError, Run, Watch
from .batches import PIECE_ROWS
from .graph import Array
from .parts import Layer, Map
from .rows import Activity, activity_of
from .sampling import Sample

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
        self, own: Map, following: Sequence[Layer], sampled: bool, runtime: Runtime
    ) -> None:
        self.map, self.following = own, following
        self.sample = Sample() if sampled else None
        self.rows = 0
        self.moments = _core.StreamedMoments(own.columns + len(following) * own.outputs)
        # Either side of the layer tells the same, so the narrower one is summed.
        self.has_column_gradients = own.window is None and own.columns <= own.outputs
        self._runtime = runtime
        self._pending: list[Activity] = []
        self._weight_sums = np.zeros(2)  # Σ weight, Σ weight²
        self._gradients: _core.StreamedMoments | None = None
        self._gradient_rows = 0
        self._column_sums = np.zeros((2, own.columns))  # Σ δ², Σ δ²·h² for the columns' gradients δ

    @property
    def centred(self) -> bool:
        """Whether a bias can take up the columns' means."""
        return self.map.bias is not None

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much."""
        total, squares = self._weight_sums
        return float(total**2 / squares) if squares else 0.0

    def add(self, activity: Activity) -> None:
        if not np.isfinite(activity.columns).all():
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
        parts = list(map(_joined, zip(*self._pending, strict=True)))
        self._pending.clear()
        if parts[1] is None:
            self._add_columns(parts[0], np.ones(len(parts[0])))
            return
        weights = row_weights(parts[1])
        if not weights.all():
            parts = [None if part is None else part[weights > 0] for part in parts]
            weights = weights[weights > 0]
        if not len(weights):
            return
        columns, by_output, by_column, inputs = parts
        self._add_columns(columns, weights)
        columns = columns[:, : self.map.columns]
        if self.sample and inputs is not None:
            self.sample.add(inputs, columns, by_output)
        gradients = by_column if self.has_column_gradients else by_output
        self._gradients = self._gradients or _core.StreamedMoments(gradients.shape[1])
        self._gradients.add(gradients, np.ones(len(gradients)), self._runtime)
        self._gradient_rows += len(gradients)
        if by_column is not None:
            means = self.moments.means()[: self.map.columns].astype(np.float32)
            effects = (columns - means * self.centred) * by_column
            self._column_sums += [np.einsum("ij,ij->j", own, own) for own in (by_column, effects)]

    def _add_columns(self, columns: Array, weights: Floats) -> None:
        self.moments.add(columns, weights, self._runtime)
        self._weight_sums += weights.sum(), np.square(weights).sum()

    def gradient_products(self) -> Floats | None:
        """``Σ g·gᵀ``, for the map's outputs or its columns."""
        if self._gradients is None:
            return None
        return self._gradients.products(False) * self._gradient_rows

    def effects(self, variances: Floats) -> Floats:
        """(2, columns): the cost of each one's loss if h and δ were independent, and as it is."""
        return np.array([self._column_sums[0] * variances, self._column_sums[1]])


def row_weights(gradients: Array) -> Floats:
    """``‖g‖``. Its square would leave the sums to a handful of rows. A row without a gradient,
    such as one that no output reads, does not count."""
    norms = np.sqrt(np.einsum("ij,ij->i", gradients, gradients), dtype=np.float64)
    return np.where(np.isfinite(norms), norms, 0.0)


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts)


def measure(
    backend: Backend,
    watch: Watch,
    pieces: Iterable[tuple[Any, int]],
    rng: np.random.Generator,
    runtime: Runtime,
) -> tuple[dict[Map, Measurement], bool]:
    """Each map's sums, and whether there were gradients. Rows are the steps of ``runtime``."""
    silent, following = Runtime(runtime.threads), _following(watch.layers)
    sampled, positions = {block.readers[0] for block in watch.firsts}, np.random.default_rng(0)
    watch = watch._replace(maps=list(dict.fromkeys([*watch.maps, *following])))
    found = {m: Measurement(m, following.get(m, []), m in sampled, silent) for m in watch.maps}
    has_gradients = None if backend.has_gradients else False
    for piece, rows in pieces:
        run = None
        if has_gradients is None:
            has_gradients = (run := _first_gradients(backend, piece, watch, rng)) is not None
        elif has_gradients:
            run = backend.differentiate(piece, watch, rng)
        run = run or backend.run(backend.full, piece, watch)
        while run.sights:
            own = found[(sight := run.sights.pop()).map]
            changes = [after - before for before, after in map(run.streams.get, own.following)]  # type: ignore[misc]
            own.add(activity_of(sight, changes, positions))
        if runtime.advance:
            runtime.advance(rows)
    for measurement in found.values():
        measurement.flush()
    return found, bool(has_gradients)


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
