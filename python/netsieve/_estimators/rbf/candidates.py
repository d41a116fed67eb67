"""Where the candidate centres come from."""

from typing import Any

import numpy as np

from ... import _core
from ..._base.checks import check_choice, check_count
from ..._base.types import Data, Floats, Indices
from ..._data.encoding import Encoding
from ..._data.table import Table
from ..._validation.splits import sample, sample_rows
from .shape import Fitting

# k-means sees at most this many rows for each centre.
_ROWS_PER_MEAN = 20
_BLENDED_ROWS, _PROBED_ROWS = 4000, 200
_FARTHEST = 2.0  # from a blend to its nearest row, in squared widths
# Their Gram matrix takes 3.2 GB.
_MOST_CANDIDATES = 20_000


def check_candidates(source: Any, most: Any) -> None:
    """Refuses bad options before any time goes into the widths."""
    check_count("max_candidates", most, 1, _MOST_CANDIDATES)
    if isinstance(source, str):
        check_choice("candidates", source, ("blends", "rows", "kmeans", "random"))
    elif (rows := Table.of(source, "candidates").n_rows) > _MOST_CANDIDATES:
        raise ValueError(f"candidates has {rows} rows, and the limit is {_MOST_CANDIDATES}")


def candidate_centers(
    source: Any, most: int, encoding: Encoding, data: Data, reach: Floats, fitting: Fitting
) -> tuple[Floats, Indices | None]:
    """(candidates, features), and which rows they are, if they are rows. Distances multiply each
    feature by its ``reach``."""
    rng = fitting.rng
    if not isinstance(source, str):
        return encoding.transform(Table.of(source, "candidates")), None
    if source == "rows":
        rows = sample_rows(data, most, rng)
        return data.features[rows], rows
    if source == "blends":
        return blended(sample(data, most, rng).features, data, reach, fitting), None
    if source == "random":
        return rng.uniform(*extent(data), (most, len(reach))), None
    data = sample(data, _ROWS_PER_MEAN * most, rng)
    points = data.features * reach
    distinct = np.unique(points, axis=0)
    count = min(most, len(distinct), max(len(distinct) // 2, fitting.request.size))
    start = distinct[rng.choice(len(distinct), count, replace=False)]
    means = _core.kmeans(points, data.weights, start, fitting.runtime)
    # The mean of a cluster of one is a row.
    nearest = np.array(_core.nearest_three(means, distinct, fitting.runtime))[:, 0]
    is_row = np.isclose(means, distinct[nearest]).all(axis=1)
    means /= np.where(reach > 0, reach, 1.0)
    if is_row.any():
        means[is_row] = blended(means[is_row], data, reach, fitting)
    return means, None


def blended(points: Floats, data: Data, reach: Floats, fitting: Fitting) -> Floats:
    """For each point, a mean of the three nearest distinct rows, with random shares of a fifth to
    a half. These lie where the rows do, and can be saved without saving anybody's row."""
    first, steps = _steps(points, data, reach, fitting)
    return np.asarray(first + steps * _within_reach(np.square(steps * reach)))


def blendable(reach: Floats, data: Data, fitting: Fitting, *, shared: bool) -> Floats:
    """The reach, with wider neurons if most blends would lie between the rows and touch none."""
    points = sample(data, _PROBED_ROWS, fitting.rng).features
    squares = np.square(_steps(points, data, reach, fitting)[1] * reach)
    usual = 2 * squares.mean(axis=0, keepdims=True)  # most lie within twice the mean
    return np.asarray(reach * _within_reach(usual.sum(keepdims=True) if shared else usual)[0])


def _steps(points: Floats, data: Data, reach: Floats, fitting: Fitting) -> tuple[Floats, Floats]:
    """Each point's nearest row, and the step from it to the blend. A value that all three rows
    have thus stays exact."""
    rows = np.unique(sample(data, max(_BLENDED_ROWS, len(points)), fitting.rng).features, axis=0)
    nearest = np.array(_core.nearest_three(points * reach, rows * reach, fitting.runtime))
    shares = fitting.rng.uniform(1, 2, nearest.shape)
    shares /= shares.sum(axis=1, keepdims=True)
    first, second, third = rows[nearest.T]
    return first, shares[:, 1:2] * (second - first) + shares[:, 2:] * (third - first)


def _within_reach(squares: Floats) -> Floats:
    """The factors that shorten each step's longest parts until its squares sum to the limit. A
    neuron that reached no row would get a huge weight, and new rows might fall on its peak."""
    ordered, count = np.sort(squares, axis=1), squares.shape[1]
    shorter = ordered.cumsum(axis=1) - ordered
    caps = ((_FARTHEST - shorter) / np.arange(count, 0, -1)).max(axis=1, keepdims=True)
    return np.asarray(np.sqrt(caps / np.maximum(squares, caps)))


def extent(data: Data) -> tuple[Floats, Floats]:
    """Each feature's least and greatest value over the rows that have weight."""
    counted = True if data.weights is None else data.weights[:, None] > 0
    features = data.features
    return features.min(0, where=counted, initial=np.inf), features.max(
        0, where=counted, initial=-np.inf
    )
