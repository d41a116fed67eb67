"""Rows that were recorded more than once.

Columns with few values give equal rows by chance. Those are independent, and a split must treat
them so. Chance is measured by shuffling each column on its own, which parts true copies only.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .._base.types import Data, Floats, Indices

# No cluster holds more than this share of the rows: so common a row is a kind of row.
LARGEST_SHARE = 0.1
# The share of repeats that chance may explain, if they are to count as copies without more ado.
_BY_CHANCE = 0.1


def find_copies(data: Data, starts: Indices) -> Indices | None:
    """A number for each row, which its copies share. Column j has the features
    ``starts[j]:starts[j + 1]``."""
    rows, features = len(data.targets), data.features
    if not features.size or len(np.unique(features[:, 0])) == rows:
        return None
    if not (repeats := _repeats(inputs := hashes(features))):
        return None
    rng, shuffled = np.random.default_rng(0), np.zeros(rows, np.uint64)
    is_named = False  # whether the equal rows are just those of one category
    for start, end in pairwise(np.unique(starts).tolist()):
        column = hashes(features[:, start:end], start)
        shuffled += rng.permutation(column)
        is_named |= end - start > 2 and _repeats(column) == repeats
    by_chance, labels = _repeats(shuffled), hashes(data.targets, features.shape[1])
    whole = _repeats(inputs + labels)
    agree = whole >= (1 - _BY_CHANCE / 2) * repeats
    if by_chance <= _BY_CHANCE * repeats:
        keys = None if is_named and not agree else inputs
    elif agree:
        # Too few different rows for chance, and with targets that agree as those of copies do.
        keys = inputs if not is_named and 3 * (rows - repeats) < 2 * (rows - by_chance) else None
    else:
        # Equal inputs are common, and their targets differ. If those are so precise that they
        # seldom meet by chance, a row that repeats one is a copy.
        is_own = _counts(labels) == _counts(inputs + labels)
        alone = np.arange(rows, dtype=np.uint64)
        keys = np.where(is_own, labels, alone) if is_own.mean() > 1 - _BY_CHANCE else None
    return None if keys is None else without_giants(np.unique(keys, return_inverse=True)[1])


def equal_rows(data: Data) -> Indices:
    """A number for each row, shared by those with the same features and targets."""
    keys = hashes(data.features) + hashes(data.targets, data.features.shape[1])
    return np.unique(keys, return_inverse=True)[1]


def without_giants(clusters: Indices) -> Indices | None:
    """The rows of a cluster that is too large stand alone. None if all then do."""
    sizes = np.bincount(clusters)[clusters]
    is_alone = (sizes > max(LARGEST_SHARE * len(clusters), 2)) | (sizes == 1)
    keys = np.where(is_alone, -1 - np.arange(len(clusters)), clusters)
    return None if is_alone.all() else np.unique(keys, return_inverse=True)[1]


def hashes(values: Floats, first: int = 0) -> NDArray[np.uint64]:
    """64 bits for each row, as a sum over its columns, which are numbered from ``first``."""
    numbers = np.arange(first + 1, first + 1 + values.shape[1], dtype=np.uint64)
    salts, sums = numbers * np.uint64(0x9E3779B97F4A7C15), np.zeros(len(values), np.uint64)
    height = max(1, 2**16 // max(values.shape[1], 1))  # bounds the temporaries
    for start in range(0, len(values), height):
        bits = (values[start : start + height] + 0.0).view(np.uint64) + salts  # -0.0 becomes 0.0
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits ^= bits >> np.uint64(31)
            bits *= np.uint64(factor)
        sums[start : start + height] = (bits ^ (bits >> np.uint64(31))).sum(axis=1)
    return sums


def _repeats(keys: NDArray[np.uint64]) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)) == 0))


def _counts(keys: NDArray[np.uint64]) -> Indices:
    _, members, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[members]
