"""Made-up rows that hold a regressor down where it has no real ones.

Wide neurons fit the rows with large weights that cancel there, but not in the gaps. An anchor is a
point in such a gap, with a Gaussian process's guess as its target and that guess's precision as
its weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.types import Data, Floats, Indices, Layers
from ..._data.columns import NumericColumn
from ..._data.encoding import Encoding
from .candidates import extent
from .process import Guard
from .shape import Fitting, mean_weight

_SCATTERED = 1000
# The search for the network's peaks: each climber takes the best of its tries, in shrinking steps.
_CLIMBERS, _TRIES = 64, 8
_STEPS = 0.6 * 0.85 ** np.arange(12)
# A peak gets an anchor if it lies this many deviations from that anchor's target.
_STRAY = 0.5


class Box(NamedTuple):
    """Every mix of the columns' values: numbers inside their ranges, and categories as seen."""

    rows: Floats
    low: Floats
    high: Floats
    columns: Indices  # (features,): the column of each
    is_number: NDArray[np.bool_]  # (features,)

    @classmethod
    def of(cls, encoding: Encoding, data: Data) -> "Box":
        starts, is_number = encoding.starts, np.zeros(encoding.width, bool)
        is_number[starts[:-1][[isinstance(c, NumericColumn) for c in encoding.columns]]] = True
        columns = np.repeat(np.arange(len(encoding.columns)), np.diff(starts))
        return cls(data.features, *extent(data), columns, is_number)

    def scattered(self, count: int, rng: np.random.Generator) -> Floats:
        """From points beside a row to points that share nothing with one."""
        return self.moved(self._drawn(count, rng), rng.random((count, 1)), 1.0, rng)

    def moved(
        self, points: Floats, share: float | Floats, step: float, rng: np.random.Generator
    ) -> Floats:
        """A ``share`` of the columns changes: a number by up to ``step`` times its range, and any
        other to that of a random row."""
        moves = step * (self.high - self.low) * rng.uniform(-1, 1, points.shape)
        others = np.clip(points + moves, self.low, self.high)
        if not self.is_number.all():
            others = np.where(self.is_number, others, self._drawn(len(points), rng))
        changes = rng.random((len(points), self.columns[-1] + 1)) < share
        return np.ascontiguousarray(np.where(changes[:, self.columns], others, points))

    def _drawn(self, count: int, rng: np.random.Generator) -> Floats:
        return self.rows[rng.integers(len(self.rows), size=count)]


@dataclass(frozen=True)
class Anchoring:
    """Makes anchors for ``data``, in which a row of average weight has the variance ``noise``,
    summed over the outputs."""

    data: Data
    noise: float
    box: Box
    guard: Guard
    fitting: Fitting

    def scattered(self) -> Data:
        anchors, _ = self._at(self.box.scattered(_SCATTERED, self.fitting.rng))
        return anchors

    def strays(self, layers: Layers) -> Data:
        """Anchors at those of the network's peaks and troughs that the process does not bear out.
        An optimiser would go straight to them, and scattered points seldom hit them."""
        anchors, variances = self._at(self._peaks(layers))
        errors = np.sum((self._outputs(layers, anchors.features) - anchors.targets) ** 2, axis=1)
        return anchors.rows(np.flatnonzero(errors > _STRAY**2 * variances))

    def _at(self, points: Floats) -> tuple[Data, Floats]:
        """Anchors at the points that are stranger than any row, and their targets' variances."""
        process, factored, _ = self.guard
        found = factored.predict(points, self.fitting.runtime)
        is_strange = found[:, 0] > self.guard.explored
        shares, means = found[is_strange, 0], found[is_strange, 1:]
        # A guess may pass the targets' range only by as much as it does at one deviation less.
        margins = np.sqrt(shares[:, None] * process.variance)
        usual = np.clip(means, self.data.targets.min(axis=0), self.data.targets.max(axis=0))
        targets = np.ascontiguousarray(np.clip(usual, means - margins, means + margins))
        # The rows speak for themselves where they are, so anchors fade in from there.
        variances = (shares * process.variance.sum() + self.noise) / (
            1 - self.guard.explored / shares
        )
        weights = mean_weight(self.data) * self.noise / np.maximum(variances, np.finfo(float).tiny)
        return Data(points[is_strange], targets, weights, self.data.link), variances

    def _peaks(self, layers: Layers) -> Floats:
        """Each climber takes one output, up or down."""
        rng, climbers = self.fitting.rng, np.arange(_CLIMBERS)
        outputs = rng.permutation(layers[-1].units)[climbers // 2 % layers[-1].units]

        def best(tries: Floats) -> Floats:
            values = self._outputs(layers, tries).reshape(_CLIMBERS, -1, layers[-1].units)
            heights = values[climbers, :, outputs] * (-1) ** climbers[:, None]
            found: Floats = tries[climbers * heights.shape[1] + heights.argmax(axis=1)]
            return found

        points = best(self.box.scattered(2 * _CLIMBERS * _TRIES, rng))
        for step in _STEPS:
            tries = self.box.moved(np.repeat(points, _TRIES, axis=0), 0.5, step, rng)
            tries[::_TRIES] = points
            points = best(tries)
        return points

    def _outputs(self, layers: Layers, points: Floats) -> Floats:
        return _core.predict(layers, points, "identity", self.fitting.runtime)


def joined(data: Data, anchors: Data) -> Data:
    weights = [np.ones(len(d.targets)) if d.weights is None else d.weights for d in (data, anchors)]
    features = np.vstack([data.features, anchors.features])
    targets = np.vstack([data.targets, anchors.targets])
    return Data(features, targets, np.concatenate(weights), data.link)
