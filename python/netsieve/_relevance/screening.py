"""Quick choices of features, for tables too wide for a network to sort them out by itself."""

import math
from collections.abc import Sequence

import numpy as np

from .._base.types import Data, Floats, Indices
from .._data.columns import standardization
from .._search.columns import select_columns

_MOST_STEPS = 50
_CHANCE = 1e-3


def strongest_features(data: Data, inputs: Sequence[Indices], count: int) -> Indices:
    """About ``count`` features: those of the inputs whose values or squares correlate most with
    the targets (sure independence screening). ``inputs`` lists each input's features."""
    shares = np.ones(len(data.targets)) if data.weights is None else data.weights
    weighted = standardized(data.targets, data.weights) * (shares / shares.sum())[:, None]
    correlations = np.einsum("ij,ik->jk", _with_squares(data), weighted)
    # Without a signal, rows·r² is χ² with one degree of freedom. Squares count only beyond that.
    straight, curved = np.split(len(shares) * (correlations**2).mean(axis=1) - 1, 2)
    excess = np.maximum(straight, curved - math.log(len(straight)))
    scores = np.array([excess[part].sum() / math.sqrt(max(len(part), 1)) for part in inputs])
    ranked = [inputs[index] for index in np.argsort(-scores, kind="stable")]
    taken = 1 + int(np.searchsorted(np.cumsum([len(part) for part in ranked]), count))
    return np.sort(np.concatenate(ranked[:taken]))


def sparse_features(data: Data) -> Indices:
    """Forward selection among the features and their squares, stopped by the extended BIC."""
    rows, width = data.features.shape
    steps = max(1, min(rows // 4, width, _MOST_STEPS))
    columns, targets = _with_squares(data), standardized(data.targets, data.weights)
    if not columns.any() or not targets.any():
        return np.zeros(1, np.intp)
    path = select_columns(
        columns, targets, steps, strategy="forward", sample_weight=data.weights, n_jobs=1
    )

    price = math.log(rows * 2 * width)

    def criterion(size: int) -> float:
        return float(rows * math.log(max(path.sse(size), 1e-12)) + size * price)

    return np.unique(path.subset(min(path.sizes.tolist(), key=criterion)) % width)


def has_clear_correlation(data: Data) -> bool:
    """Whether some feature goes with some target more closely than noise would allow."""
    features, targets = standardized(data.features, None), standardized(data.targets, None)
    squares = np.einsum("ij,ik->jk", features, targets) ** 2 / len(targets)
    return bool(squares.size and squares.max() > 2 * math.log(squares.size / _CHANCE))


def _with_squares(data: Data) -> Floats:
    values = standardized(data.features, data.weights)
    return np.hstack([values, standardized(values**2, data.weights)])


def standardized(values: Floats, weights: Floats | None) -> Floats:
    means, scales = standardization(values, weights)
    return (values - means) / scales
