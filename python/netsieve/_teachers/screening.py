"""Quick choices of features, for tables too wide for a network to sort them out by itself."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._base.types import Data, Floats, Indices
from .._data.columns import standardization
from .._search.columns import select_columns

_MOST_STEPS = 50
_CHANCE = 1e-3
_BLOCK_VALUES = 2**15


def strongest_features(data: Data, inputs: Sequence[Indices], count: int) -> Indices:
    """About ``count`` features: those of the inputs whose values or squares correlate most with
    the targets (sure independence screening). ``inputs`` lists each input's features."""
    shares = np.ones(len(data.targets)) if data.weights is None else data.weights
    weighted = standardized(data.targets, data.weights) * (shares / shares.sum())[:, None]
    correlations = np.empty((2 * data.features.shape[1], weighted.shape[1]))
    for columns, values in _with_squares(data):
        correlations[columns] = np.einsum("ij,ik->jk", values, weighted)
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
    columns, targets = np.empty((rows, 2 * width)), standardized(data.targets, data.weights)
    for block, values in _with_squares(data):
        columns[:, block] = values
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
    """Whether a target goes with a feature more closely than noise would allow, or with the sum
    of all features, each weighted by its correlation on the other half of the rows."""
    features, targets = standardized(data.features, None), standardized(data.targets, None)
    halves = [np.einsum("ij,ik->jk", features[at::2], targets[at::2]) for at in (0, 1)]
    sums = standardized(np.einsum("ij,jk->ik", features[1::2], halves[0]), None)
    squares = np.r_[
        (halves[0] + halves[1]).ravel() ** 2 / len(targets),
        (sums * targets[1::2]).sum(axis=0) ** 2 / len(sums),
    ]
    return bool(squares.max() > 2 * math.log(len(squares) / _CHANCE))


def _with_squares(data: Data) -> Iterator[tuple[slice, Floats]]:
    """The standardised features and, after them, their standardised squares. They come in blocks
    of columns, which bound the temporaries."""
    rows, width = data.features.shape
    step = max(_BLOCK_VALUES // rows, 8)
    for start in range(0, width, step):
        end = min(start + step, width)
        values = standardized(data.features[:, start:end], data.weights)
        yield slice(start, end), values
        yield slice(width + start, width + end), standardized(values**2, data.weights)


def standardized(values: Floats, weights: Floats | None) -> Floats:
    means, scales = standardization(values, weights)
    return (values - means) / scales
