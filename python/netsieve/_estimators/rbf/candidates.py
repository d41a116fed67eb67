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
# Their Gram matrix takes 3.2 GB.
_MOST_CANDIDATES = 20_000


def check_candidates(source: Any, most: Any) -> None:
    """Refuses bad options before any time goes into the widths."""
    check_count("max_candidates", most, 1, _MOST_CANDIDATES)
    if isinstance(source, str):
        check_choice("candidates", source, ("rows", "kmeans", "random"))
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
    if source == "random":
        return rng.uniform(*extent(data), (most, len(reach))), None
    data = sample(data, _ROWS_PER_MEAN * most, rng)
    points = data.features * reach
    distinct = np.unique(points, axis=0)
    count = min(most, len(distinct), max(len(distinct) // 2, fitting.request.size))
    start = distinct[rng.choice(len(distinct), count, replace=False)]
    means = _core.kmeans(points, data.weights, start, fitting.runtime)
    return means / np.where(reach > 0, reach, 1.0), None


def extent(data: Data) -> tuple[Floats, Floats]:
    """Each feature's least and greatest value over the rows that have weight."""
    counted = True if data.weights is None else data.weights[:, None] > 0
    features = data.features
    return features.min(0, where=counted, initial=np.inf), features.max(
        0, where=counted, initial=-np.inf
    )
