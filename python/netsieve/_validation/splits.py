"""Every hold-out, fold and sample. Each keeps the rows of one of ``Data.clusters`` on one side."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Data, Floats, Indices

FOLDS = 5


def clusters_of(data: Data) -> Indices:
    """Each row's cluster, counted from 0 without gaps."""
    if data.clusters is None:
        return np.arange(len(data.targets))
    return np.unique(data.clusters, return_inverse=True)[1]


def deal(data: Data, count: int, rng: np.random.Generator) -> Indices:
    """Each row's fold, from 0 to ``count`` - 1, with the target spread alike over all. Fold 0
    never gets the only cluster of a class."""
    members = clusters_of(data)
    classes, values = _strata(data, members)
    order = np.lexsort((rng.permutation(len(classes)), values, classes))
    # Each run of ``count`` neighbours in that order is dealt out at random. A class that is
    # shorter than a run may straddle two, so classes are dealt round and round instead.
    rounds = np.tile(np.arange(count), (-(-len(classes) // count), 1))
    seats = rng.permuted(rounds, axis=1) if data.link == "identity" else rounds
    folds = np.empty(len(classes), np.intp)
    folds[order] = seats.ravel()[: len(classes)]
    folds[(np.bincount(classes)[classes] == 1) & (folds == 0)] = count - 1
    return folds[members]


def hold_out(data: Data, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Rows to fit and rows to validate, with the target spread alike over both. Each class keeps
    a cluster to fit, and rows of no weight are in neither."""
    rows = data.counted
    own = data._replace(features=data.targets).rows(rows)
    members = clusters_of(own)
    classes, values = _strata(own, members)
    order = rng.permutation(len(classes))
    order = order[np.lexsort((values[order], classes[order]))]
    is_held = np.zeros(len(classes), bool)
    for stratum in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        # One random cluster from each of equal runs of the stratum.
        count = min(math.ceil(share * len(stratum)), len(stratum) - 1)
        edges = np.arange(count + 1) * len(stratum) // max(count, 1)
        is_held[stratum[rng.integers(edges[:-1], edges[1:])]] = True
    held = own.targets[is_held[members]]
    if data.link == "identity" and len(held) and not np.ptp(held, axis=0).any():
        # Performance needs a target that varies, and most rows may share one value.
        others = np.unique(members[(own.targets != held[0]).any(axis=1)])
        is_held[rng.permutation(others)[: min(len(others) // 2, 1)]] = True
    return rows[~is_held[members]], rows[is_held[members]]


def given_splits(
    cv: Any, X: Any, y: Any, groups: Any, data: Data
) -> Iterator[tuple[Indices, Indices]]:
    """The user's splitter, as if the rows of no weight were not there. It need not know of
    copies or groups, so rows that share a cluster with a fitted row are not held out. If that is
    most of them, a fifth of their clusters leaves the fitted rows instead."""
    from sklearn.model_selection import check_cv
    from sklearn.utils import _safe_indexing
    from sklearn.utils.metadata_routing import get_routing_for_object

    splitter, counted = check_cv(cv, y, classifier=data.link != "identity"), data.counted
    takes_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    if takes_groups and groups is None:
        raise ValueError(f"{type(cv).__name__} needs each row's group in cv_groups")
    if not takes_groups and type(splitter).__module__.startswith("sklearn."):
        groups = None  # which it would warn of
    rows, clusters = np.arange(len(data.targets)), clusters_of(data)
    # A list of splits, or PredefinedSplit, holds positions among all the rows.
    if len(counted) < len(rows) and not {"cv", "test_fold"} & vars(splitter).keys():
        rows, y = counted, np.asarray(y)[counted]
        X = data.features[rows] if isinstance(X, dict) else _safe_indexing(X, rows)
        groups = None if groups is None else np.asarray(groups)[rows]
    X = data.features[rows] if isinstance(X, dict) else X
    for number, sides in enumerate(splitter.split(X, y, groups)):
        fitted, held = (np.intersect1d(rows[side], counted) for side in sides)
        is_new = ~np.isin(clusters[held], clusters[fitted])
        if is_new.sum() < len(held) / FOLDS:
            shared = np.unique(clusters[held[~is_new]])
            leaving = shared[number % min(FOLDS, len(shared)) :: FOLDS]
            fitted = fitted[~np.isin(clusters[fitted], leaving)]
            is_new |= np.isin(clusters[held], leaving)
        yield fitted, held[is_new]


def later_rows(times: Indices, share: float) -> NDArray[np.bool_]:
    """The rows after a cut between two times, as near to this share of all as can be."""
    values, counts = np.unique(times, return_counts=True)
    misses = np.abs(counts[::-1].cumsum()[::-1] - share * len(times))
    return np.asarray(times >= values[1 + misses[1:].argmin()] if len(values) > 1 else times < 0)


def sample_rows(data: Data, most: int, rng: np.random.Generator) -> Indices:
    """The rows that have weight, in order; a random ``most`` of them if there are more."""
    rows = data.counted
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def weighted_sample(
    data: Data, most: int, rng: np.random.Generator
) -> tuple[Indices, Floats | None]:
    """Up to ``most`` rows, in order, and their weights. Rare classes may fill a quarter of the
    sample, and weigh less for being over-represented."""
    rows = data.counted
    if len(rows) > most and data.link != "identity":
        classes = _classes(data.targets[rows])
        sizes = np.bincount(classes)
        rare = np.minimum(sizes, most // (4 * len(sizes)))
        is_rare = rare > sizes * most / len(rows)
        if is_rare.any():
            share = (most - rare[is_rare].sum()) / sizes[~is_rare].sum()
            quotas = np.where(is_rare, rare, np.maximum(sizes * share, 1)).astype(np.intp)
            order = rng.permutation(len(rows))
            order = order[np.argsort(classes[order], kind="stable")]
            ranks = np.arange(len(rows)) - (sizes.cumsum() - sizes)[classes[order]]
            chosen = np.sort(order[ranks < quotas[classes[order]]])
            weights = (sizes / quotas * len(chosen) / len(rows))[classes[chosen]]
            rows = rows[chosen]
            return rows, weights if data.weights is None else weights * data.weights[rows]
    rows = sample_rows(data, most, rng)
    return rows, None if data.weights is None else data.weights[rows]


def sample(data: Data, most: int, rng: np.random.Generator) -> Data:
    rows, weights = weighted_sample(data, most, rng)
    return data if len(rows) == len(data.targets) else data.rows(rows)._replace(weights=weights)


def _classes(targets: Floats) -> Indices:
    """A teacher's probabilities count as the class that they favour, and several labels as the
    rarest of them."""
    ranked = targets[:, np.argsort(targets.sum(axis=0), kind="stable")]
    favoured = np.hstack([1 - ranked.sum(axis=1, keepdims=True), ranked]).argmax(axis=1)
    return np.unique(favoured, return_inverse=True)[1]


def _strata(data: Data, members: Indices) -> tuple[Indices, Floats]:
    """For each cluster, the rarest class that it holds or the mean of the first target."""
    sizes = np.bincount(members)
    if data.link == "identity":
        return np.zeros(len(sizes), np.intp), np.bincount(members, data.targets[:, 0]) / sizes
    classes = _classes(data.targets)
    rarest_last = np.argsort(-np.bincount(classes)[classes], kind="stable")
    order = rarest_last[np.argsort(members[rarest_last], kind="stable")]
    return classes[order[sizes.cumsum() - 1]], np.zeros(len(sizes))
