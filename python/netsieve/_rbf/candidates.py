"""Where the candidate centres come from."""

from typing import Any

import numpy as np

from .. import _core
from .._checks import check_choice
from .._encoding import Encoding
from .._table import Table
from .._types import Data, Floats, Indices, Runtime

# k-means sees at most this many rows for each centre.
_ROWS_PER_MEAN = 20
_FEWEST_ROWS_PER_MEAN = 2


def candidate_centers(
    source: Any,
    most: int,
    encoding: Encoding,
    data: Data,
    reach: Floats,
    rng: np.random.Generator,
    runtime: Runtime,
) -> Floats:
    """(candidates, features). Distances multiply each feature by its ``reach``."""
    if not isinstance(source, str):
        return encoding.transform(Table.of(source, "candidates"))
    if check_choice("candidates", source, ("rows", "kmeans", "random")) == "rows":
        return data.features[sample_rows(data, most, rng)]
    if source == "random":
        return rng.uniform(*extent(data), (most, data.features.shape[1]))
    sample = data.rows(sample_rows(data, _ROWS_PER_MEAN * most, rng))
    points = sample.features * reach
    distinct = np.unique(points, axis=0)
    count = min(most, -(-len(distinct) // _FEWEST_ROWS_PER_MEAN))
    start = distinct[rng.choice(len(distinct), count, replace=False)]
    return _core.kmeans(points, sample.weights, start, runtime) / np.where(reach > 0, reach, 1.0)


def sample_rows(data: Data, most: int, rng: np.random.Generator) -> Indices:
    """The rows that have weight, in order; a random ``most`` of them if there are more."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def extent(data: Data) -> tuple[Floats, Floats]:
    """Each feature's least and greatest value over the rows that have weight."""
    counted = True if data.weights is None else data.weights[:, None] > 0
    features = data.features
    return features.min(0, where=counted, initial=np.inf), features.max(
        0, where=counted, initial=-np.inf
    )
