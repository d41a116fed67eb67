"""Sums over the calibration rows, in memory that their number does not add to."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Runtime
from .backend import Activity, Array, Backend
from .batches import PIECE_ROWS
from .graph import Block
from .sampling import Sample


class Measurement:
    """A block's units h and, if the model has gradients, the effect of its errors.

    An error e in the block's outputs, on a row where their gradient is g, costs ``(g·e)²``. That
    is modelled by three factors: a weight ``‖g‖`` for each row, the matrix ``Σ g·gᵀ`` for the
    outputs, and a price for each unit that is active just where its own gradient is large.
    """

    def __init__(self, block: Block, sampled: bool, runtime: Runtime) -> None:
        self.block = block
        self.sample = Sample() if sampled else None
        self.rows = 0
        self.moments = _core.StreamedMoments(block.width)
        self._runtime = runtime
        self._pending: list[Activity] = []
        self._weight_sums = np.zeros(2)  # Σ weight, Σ weight²
        self._gradients: _core.StreamedMoments | None = None
        self._gradient_rows = 0
        self._unit_sums = np.zeros((2, block.width))  # Σ δ², Σ δ²·h² for the units' gradients δ

    @property
    def centred(self) -> bool:
        """Whether a bias can take up the units' means."""
        return self.block.bias is not None

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much."""
        total, squares = self._weight_sums
        return float(total**2 / squares) if squares else 0.0

    def add(self, activity: Activity) -> None:
        if not np.isfinite(activity.units).all():
            raise ValueError(
                f"the units of {self.block.name!r} are NaN or inf on a batch; check the data"
            )
        self.rows += len(activity.units)
        self._pending.append(activity if self.sample else activity._replace(inputs=None))
        # Few rows at a time would spend their time on reading the sums.
        if sum(len(part.units) for part in self._pending) >= PIECE_ROWS // 2:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        units, by_unit, by_output, inputs = map(_joined, list(zip(*self._pending, strict=True))[1:])
        self._pending.clear()
        if by_output is None:
            self._add_units(units, np.ones(len(units)))
            return
        weights = row_weights(by_output)
        if not weights.all():
            counts = weights > 0
            units, by_unit, by_output = units[counts], by_unit[counts], by_output[counts]
            weights, inputs = weights[counts], None if inputs is None else inputs[counts]
        if self.sample and inputs is not None:
            self.sample.add(inputs, units, by_output)
        self._add_units(units, weights)
        # Either side of the layer tells the same, so the narrower one is summed.
        gradients = by_output if by_output.shape[1] < self.block.width else by_unit
        self._gradients = self._gradients or _core.StreamedMoments(gradients.shape[1])
        self._gradients.add(gradients, np.ones(len(gradients)), self._runtime)
        self._gradient_rows += len(gradients)
        effects = units - self.moments.means().astype(np.float32) * self.centred
        effects *= by_unit
        self._unit_sums += [np.einsum("ij,ij->j", each, each) for each in (by_unit, effects)]

    def _add_units(self, units: Array, weights: Floats) -> None:
        self.moments.add(units, weights, self._runtime)
        self._weight_sums += weights.sum(), np.square(weights).sum()

    def gradient_products(self) -> Floats | None:
        """``Σ g·gᵀ``, for the block's outputs or, if they are no fewer, for its units."""
        if self._gradients is None:
            return None
        return self._gradients.products(False) * self._gradient_rows

    def prices(self, variances: Floats) -> Floats:
        """The cost of each unit's loss, over what it would be if h and δ were independent."""
        independent, actual = self._unit_sums[0] * variances, self._unit_sums[1]
        prices: Floats = np.ones(len(variances))
        np.divide(actual, independent, out=prices, where=(independent > 0) & (actual > 0))
        return prices


def row_weights(gradients: Array) -> Floats:
    """``‖g‖``. Its square would leave the sums to a handful of rows. A row without a gradient,
    such as one that no output reads, does not count."""
    norms = np.sqrt(np.einsum("ij,ij->i", gradients, gradients), dtype=np.float64)
    return np.where(np.isfinite(norms), norms, 0.0)


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts)


def measure(
    backend: Backend,
    blocks: Sequence[Block],
    sampled: Collection[Block],
    pieces: Iterable[tuple[Any, int]],
    rng: np.random.Generator,
    runtime: Runtime,
) -> tuple[list[Measurement], list[Any]]:
    """Each block's sums and, if the model has no gradients, some pieces to try it on instead.
    Rows are the steps of ``runtime``."""
    silent = Runtime(runtime.threads)
    measurements = {block: Measurement(block, block in sampled, silent) for block in blocks}
    trials: list[Any] = []
    trial_rows, has_gradients = 0, None
    for piece, rows in pieces:
        if has_gradients is None:
            activities = _first_gradients(backend, piece, blocks, rng)
            has_gradients = bool(activities)
        elif has_gradients:
            activities = backend.differentiate(piece, blocks, rng)
        if not has_gradients:
            activities = backend.run(backend.full, piece, blocks).activities
            if trial_rows < PIECE_ROWS // 2:
                trials.append(piece)
                trial_rows += rows
        while activities:
            activity = activities.pop()
            measurements[activity.block].add(activity)
        if runtime.advance:
            runtime.advance(rows)
    for measurement in measurements.values():
        measurement.flush()
    return list(measurements.values()), trials


def _first_gradients(
    backend: Backend, piece: Any, blocks: Sequence[Block], rng: np.random.Generator
) -> list[Activity]:
    """Nothing, unless a gradient reaches every block. ``no_grad``, NumPy or a hard decision in
    the model can keep it away."""
    try:
        activities = backend.differentiate(piece, blocks, rng)
    except RuntimeError:
        return []
    gradients = (activity.output_gradients for activity in activities)
    return activities if all(g is not None and row_weights(g).any() for g in gradients) else []
