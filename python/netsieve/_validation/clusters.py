"""Rows that come in tight clusters, such as the visits of one patient or near copies.

Among points that spread in d dimensions, the distance r_k to the k-th neighbour has
E log r_k = ψ(k) / d + constant. So the growth, (log r_2k − log r_k) / (ψ(2k) − ψ(k)), is 1 / d at
every k. Where clusters of about k rows end, it jumps.
"""

import numpy as np

from .._base.products import product
from .._base.types import Floats, Indices
from .copies import LARGEST_SHARE, hashes

_PROBES, _MOST_NEIGHBOURS, _LINKS = 64, 1024, 8
_FEWEST_ROWS = 32
# How many times the growth must exceed both that at the largest scale and that of shuffled columns.
_JUMP = 2.0


def find_clusters(points: Floats) -> Indices | None:
    """Each row's cluster, from standardised columns with many values."""
    if points.shape[1] < 2:  # a line has no room for a jump that a skewed column would not give
        return None
    _, first, members = np.unique(hashes(points), return_index=True, return_inverse=True)
    points, rng = points[first], np.random.default_rng(0)
    if len(points) < _FEWEST_ROWS:
        return None
    distances = _log_distances(points, rng)
    growth = _growth(distances)
    jumps = growth[:-1] >= _JUMP * growth[-1]
    if jumps.any():
        jumps &= (
            growth[:-1] >= _JUMP * _growth(_log_distances(rng.permuted(points, axis=0), rng))[:-1]
        )
    if not jumps.any():
        return None
    # Each probe's widest step, up to the last scale that jumps, leads out of its cluster.
    near = distances[:, : 2 ** (np.flatnonzero(jumps)[-1] + 1)]
    edges = np.diff(near, axis=1).argmax(axis=1)[:, None] + np.arange(2)
    radius = np.exp(np.median(np.take_along_axis(near, edges, axis=1).mean(axis=1)))
    clusters: Indices = _linked(points, float(radius))[members]
    return clusters


def components(first: Indices, second: Indices, count: int) -> Indices:
    """The connected component of each of ``count`` nodes, given the two ends of each edge."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.intp)


def _log_distances(points: Floats, rng: np.random.Generator) -> Floats:
    """(probes, neighbours): from some random points to their nearest others, ascending."""
    count = min(2 ** int(np.log2(len(points) / 4)), _MOST_NEIGHBOURS)
    norms, found = np.einsum("ij,ij->i", points, points), []
    probes = rng.choice(len(points), min(_PROBES, len(points)), replace=False)
    for some in np.array_split(probes, 8):
        squares = product(-2 * points[some], points.T)
        squares += norms
        found.append(np.partition(squares, count, axis=1)[:, : count + 1] + norms[some, None])
    return np.asarray(np.log(np.sort(np.vstack(found), axis=1)[:, 1:].clip(1e-14)) / 2)


def _growth(distances: Floats) -> Floats:
    """At k = 1, 2, 4, ..."""
    ranks = 2 ** np.arange(int(np.log2(distances.shape[1])) + 1)
    digamma = np.r_[0, np.cumsum(1 / np.arange(1, distances.shape[1]))][ranks - 1]
    return np.asarray(np.diff(distances[:, ranks - 1].mean(axis=0)) / np.diff(digamma))


def _linked(points: Floats, radius: float) -> Indices:
    """Single linkage within the radius, which shrinks until no cluster is too large."""
    from scipy.spatial import KDTree

    lengths, others = KDTree(points).query(points, _LINKS + 1, distance_upper_bound=radius)
    while True:
        own, rank = np.nonzero(lengths < radius)
        clusters = components(own, others[own, rank], len(points))
        if np.bincount(clusters).max() <= 2 * LARGEST_SHARE * len(points):
            return clusters
        radius *= 0.8
