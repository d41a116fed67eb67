"""Dealing rows into folds, with copies of a row, and the rows of a group, kept together."""

import numpy as np

from .._base.types import Data, Floats, Indices

# A table counts as a grid if it has at least this many rows for each combination of its values.
_ROWS_PER_CELL = 4


def clusters_of(data: Data, groups: object = None) -> Indices:
    """A number for each row, shared by the rows that are not independent of each other: those of
    one of the ``groups``, and exact copies."""
    rows = len(data.targets)
    if groups is None:
        return copies_of(data)
    labels = np.asarray(groups)
    if labels.size != rows:
        raise ValueError(f"cv_groups has {labels.size} entries, but X has {rows} rows")
    texts = labels.astype(str) if labels.dtype == object else labels
    numbers, copies = np.unique(texts.ravel(), return_inverse=True)[1], copies_of(data)
    # A copy goes with the group of its first row. Merging the groups could leave just one.
    return numbers[np.unique(copies, return_index=True)[1]][copies]


def copies_of(data: Data) -> Indices:
    """A number for each row, shared by its exact copies. In a grid of few values, rows agree by
    chance, and equal ones are not copies."""
    return np.arange(len(data.targets)) if _is_grid(data.features) else _equal_rows(data)


def deal(data: Data, clusters: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Each row's fold, from 0 to ``count`` - 1. A cluster's rows share one, and the target is
    spread alike over all. Fold 0 never gets the only cluster of a class."""
    _, first, members = np.unique(clusters, return_index=True, return_inverse=True)
    if data.link == "identity":
        values = np.bincount(members, data.targets[:, 0]) / np.bincount(members)
        classes = np.zeros(len(first))
    else:
        classes = data.targets[first] @ np.arange(1.0, data.targets.shape[1] + 1)
        values = np.zeros(len(first))
    order = np.lexsort((rng.permutation(len(first)), values, classes))
    # Each run of ``count`` neighbours in that order is dealt out at random. A class that is
    # shorter than a run may straddle two, so classes are dealt round and round instead.
    rounds = np.tile(np.arange(count), (-(-len(first) // count), 1))
    seats = rng.permuted(rounds, axis=1) if data.link == "identity" else rounds
    folds = np.empty(len(first), np.intp)
    folds[order] = seats.ravel()[: len(first)]
    _, kinds, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    folds[(sizes[kinds] == 1) & (folds == 0)] = count - 1
    return folds[members]


def deal_in_order(clusters: Indices, count: int) -> Indices:
    """Each row's fold, as consecutive stretches. A cluster goes where its first row does."""
    _, first, members = np.unique(clusters, return_index=True, return_inverse=True)
    return first[members] * count // len(clusters)


def _equal_rows(data: Data) -> Indices:
    """Rows are told apart by a 64-bit hash of their bits, in blocks that bound the temporaries."""
    rng, hashes = np.random.default_rng(0), np.zeros(len(data.targets), np.uint64)
    for values in (data.features, data.targets):
        factors = rng.integers(2**64, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
        height = max(1, 2**18 // max(values.shape[1], 1))
        for start in range(0, len(values), height):
            bits = (values[start : start + height] + 0.0).view(np.uint64)  # -0.0 becomes 0.0
            mixed = (bits ^ (bits >> np.uint64(32))) * factors
            hashes[start : start + height] += (mixed ^ (mixed >> np.uint64(29))).sum(axis=1)
    return np.unique(hashes, return_inverse=True)[1]


def _is_grid(features: Floats) -> bool:
    """Whether each column has few values, and all of them together few combinations."""
    cells = np.zeros(len(features), np.intp)
    for column in features.T:
        values, codes = np.unique(column, return_inverse=True)
        cells = np.unique(cells * len(values) + codes, return_inverse=True)[1]
        if len(values) ** 2 > len(features) or cells.max() >= len(features) / _ROWS_PER_CELL:
            return False
    return True
