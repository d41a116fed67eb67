"""The Gaussian process that guards a regressor away from its rows."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.types import Data, Floats, Indices
from ..._model.posterior import Process
from ..._validation.splits import sample
from .candidates import blended
from .shape import Fitting, mean_weight

# A fit costs the cube of this, and a deviation the square.
_MOST_ROWS = 256
_MOST_CANDIDATES = 4000
# A row with less than this share of the median weight does not make its place explored.
_SLIGHT_WEIGHT = 0.1
# At the start, each input has at least this share of the mean squared reach.
_LEAST_REACH = 0.1


class Guard(NamedTuple):
    """The process that is saved, on blends of the rows, and the one on the rows themselves, which
    also predicts the targets and lasts only for the fit."""

    process: Process
    factored: _core.FactoredProcess
    explored: float  # by the second


def fit_guard(data: Data, reach: Floats, fitting: Fitting) -> Guard:
    """The neurons' ``reach`` tells which rows are far apart, and starts the climb."""
    runtime, average = fitting.runtime, mean_weight(data)
    data = sample(data, _MOST_CANDIDATES, fitting.rng)
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights / average
    counted = np.flatnonzero(weights >= _SLIGHT_WEIGHT * np.median(weights))
    data = data._replace(weights=weights).rows(counted)
    squares = (reach / reach.max()) ** 2 if reach.any() else np.ones(len(reach))
    squares += _LEAST_REACH * squares.mean()
    start = np.sqrt(squares / squares.sum())
    chosen = spread_rows(data.features * start, _MOST_ROWS, fitting.rng)
    some = data.rows(chosen)
    reach, noise, variance = _core.fit_process(fitting.sketched(some), some, start, runtime)
    process = Process(some.features, weights[counted[chosen]], reach, variance, noise, 0.0)
    factored = process.factored(runtime, some.targets)
    # Sorted, so that their order tells nothing of the table's.
    blends = blended(some.features, data, reach, fitting)
    order = np.lexsort(blends.T)
    saved = Process(blends[order], process.weights[order], reach, variance, noise, 0.0)
    explored = [
        float(own.predict(data.features, runtime)[:, 0].max())
        for own in (saved.factored(runtime), factored)
    ]
    return Guard(saved._replace(explored=explored[0]), factored, explored[1])


def spread_rows(points: Floats, most: int, rng: np.random.Generator) -> Indices:
    """Rows that cover the rest. In turn, the next is the farthest from those chosen, which reaches
    every outpost, or is drawn as in k-means++, which favours the crowds."""
    if len(points) <= most:
        return np.arange(len(points))
    norms, gaps = np.einsum("ij,ij->i", points, points), np.full(len(points), np.inf)
    chosen = [int(rng.integers(len(points)))]
    for turn, draw in enumerate(rng.random(most - 1)):
        last = chosen[-1]
        squares = norms + norms[last] - 2 * np.einsum("ij,j->i", points, points[last])
        # The floor lets repeats follow once every point is taken: they show the noise.
        gaps = np.minimum(gaps, np.maximum(squares, np.finfo(float).eps))
        gaps[last] = 0
        totals = gaps.cumsum()
        chosen.append(int(gaps.argmax() if turn % 2 else totals.searchsorted(draw * totals[-1])))
    return np.sort(chosen)
