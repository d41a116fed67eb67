"""A measured model at any size."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from .._base.types import Floats, Indices, Runtime
from .backend import Backend, Watch
from .batches import Calibration
from .comparing import Reference
from .cutting import as_stored, cut_tensors, staying, weights_of
from .graph import Array
from .matching import matched
from .measuring import Measurement
from .parts import WHOLE, Block, Layer, Map, Shape
from .repairing import Ranking, Reader, Repair, rank, repair, variances_of
from .rows import activity_of

_NUDGE = 0.1  # of a map's weights, to see what reaches the residual stream
# A channel with less than this share of the usual gain is not asked to make up for a layer.
_LEAST_GAIN = 0.3


class Ladder:
    """Ranks each block's groups once, down to its entry of ``least``. Removals are the steps of
    ``runtime``. It keeps the last ``cached`` repairs."""

    def __init__(
        self,
        backend: Backend,
        measurements: Mapping[Map, Measurement],
        least: Mapping[Block, int],
        calibration: Calibration,
        cached: int,
        runtime: Runtime,
    ) -> None:
        self._backend, self._measurements, self._calibration = backend, measurements, calibration
        self._runtime = Runtime(runtime.threads)
        self.rankings = {block: self._ranked(block, size, runtime) for block, size in least.items()}
        # A search meets some sizes again.
        self._repair = lru_cache(cached)(self._repaired)
        self._refined: dict[tuple[Block, int], dict[str, Array]] = {}
        self._gains: dict[Map, Floats] = {}

    def kept(self, shape: Shape) -> dict[Block, Indices]:
        return {b: self.rankings[b].kept(b.width, width) for b, width in shape.cut.items()}

    def variant(self, shape: Shape, *, refined: bool = False, folded: bool = True) -> Any:
        """With ``folded``, the map before a removed layer takes over its work. ``refined`` adds
        the slower repairs, which a comparison of plans does without."""
        kept, needed = self.kept(shape), {}
        masks = staying(kept)
        for own, measurement in self._measurements.items():
            taken = len([*takewhile(shape.removed.__contains__, measurement.following)]) * folded
            is_gone = any(own.steps[0] in layer.span.steps for layer in shape.removed)
            if (taken or own.weight in masks) and not is_gone:
                stays = masks.get(own.weight, np.ones(own.inputs, bool))
                needed[own] = stays.tobytes(), taken
        repairs = ((own, self._repair(own, *how)) for own, how in needed.items())
        tensors = cut_tensors(self._backend, kept, repairs)
        for block, groups in kept.items() if refined else ():
            if shape.removed.isdisjoint(self._measurements[block.readers[0]].following[:1]):
                tensors |= self._refinement(block, groups, tensors)
        variant = self._backend.variant(tensors, shape)
        maps = [own for own in self._measurements if own.window]
        if not (refined and kept and len(maps) > 1) or shape.removed:
            return variant
        tensors = matched(self._backend, maps, tensors, shape, masks, self._calibration.sample)
        return min(variant, self._backend.variant(tensors, shape), key=self.reference.distortion)

    @cached_property
    def reference(self) -> Reference:
        return Reference(self._backend, self._calibration.trials)

    def _reader(self, own: Map, taken: int = 0) -> Reader:
        each, weights = self._measurements[own], weights_of(self._backend, own)
        algebra, count = each.algebra, own.columns + taken * own.outputs
        if not each.effective_rows:  # an expert that no example reached
            return Reader(
                own.name,
                algebra,
                algebra.array(np.eye(own.columns), "float32"),
                weights,
                own.columns,
                0.0,
            )
        gram = each.products()
        gram = gram if count == len(gram) else algebra.array(gram[:count, :count], copy=True)
        if taken:
            gains = algebra.xp.diag(algebra.array(self._inverse_gains(each)))
            weights = algebra.xp.vstack([algebra.array(weights, "float64"), *[gains] * taken])
        means = each.means()[:count] if each.centred else None
        return Reader(own.name, algebra, gram, weights, own.columns, each.effective_rows, means)

    def _ranked(self, block: Block, least: int, runtime: Runtime) -> Ranking:
        readers, groups, effects = [], [], np.zeros((2, block.width + 1))
        for own in block.readers:
            each, reader = self._measurements[own], self._reader(own)
            gradients, by_column = each.gradient_products(), each.has_column_gradients
            readers.append(reader._replace(gradients=gradients, by_column=by_column))
            groups.append(block.axes[own.weight].repeat(own.taps))
            np.add.at(effects.T, groups[-1], each.effects(variances_of(reader)).T)
        independent, actual = effects[:, :-1]
        prices = np.ones(block.width)
        np.divide(actual, independent, out=prices, where=(independent > 0) & (actual > 0))
        return rank(readers, groups, prices, least, runtime)

    def _repaired(self, own: Map, stays: bytes, taken: int) -> Repair:
        columns = np.flatnonzero(np.frombuffer(stays, bool).repeat(own.taps))
        return repair(self._reader(own, taken), columns, self._runtime)

    def _inverse_gains(self, each: Measurement) -> Floats:
        """What a map must add to each output to move the stream by one. A normalisation or a
        scale may lie between them, so it is measured, by nudging the weights."""
        if each.map not in self._gains:
            self._gains[each.map] = _inverse_gains(
                self._backend, each.map, each.following[0], self._calibration.probe
            )
        return self._gains[each.map]

    def _refinement(
        self, block: Block, kept: Indices, tensors: Mapping[str, Array]
    ) -> dict[str, Array]:
        sample = self._measurements[block.readers[0]].sample
        if sample is None or sample.known is None:
            return {}
        if (block, len(kept)) not in self._refined:
            start = {name: tensors[name] for name in block.tensors if name in tensors}
            stays = staying({block: kept})[block.readers[0].weight]
            known = sample.known[0], sample.known[1][:, stays]
            self._refined[block, len(kept)] = self._backend.refined(
                block, start, sample.rows(), known
            )
        return self._refined[block, len(kept)]


def _inverse_gains(backend: Backend, own: Map, layer: Layer, batch: Any) -> Floats:
    name, weights, rng = own.weight.tensor, weights_of(backend, own), np.random.default_rng(0)
    nudge = (
        _NUDGE * float((weights**2).mean()) ** 0.5 * rng.standard_normal(weights.shape, np.float32)
    )
    values = as_stored(backend, own, weights + backend.algebra(name).array(nudge))
    nudged, watch = (
        backend.variant({name: backend.cut(name, values, {})}, WHOLE),
        Watch([own], [layer]),
    )
    before, after = (backend.run(variant, batch, watch) for variant in (backend.full, nudged))
    moved = after.streams[layer][0] - before.streams[layer][0]
    rows = activity_of(before.sights[0], [moved], rng).columns
    causes, effects = rows[:, : own.columns] @ nudge, rows[:, own.columns :]
    gains = (causes * effects).sum(axis=0) / np.square(causes).sum(axis=0).clip(1e-30)
    floor = _LEAST_GAIN**2 * np.median(np.square(gains))
    return np.asarray(gains / np.maximum(np.square(gains), floor).clip(1e-30), np.float64)
