"""The functions of the inputs from which every basis is drawn. Arrays hold one in each row."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices

FACTORS = 3  # the lowest curves of a feature, which also enter products
MOST_PAIRED = 64  # features whose products are screened
_MOST_ORDERS = 32
_MOST_VALUES = 2**26  # in the table of curves
_CANDIDATES = 20  # curves, and as many products


class Functions(NamedTuple):
    values: Floats  # (functions, rows), unweighted
    uses: NDArray[np.bool_]  # (functions, features): what each depends on

    def take(self, chosen: Any) -> "Functions":
        return Functions(self.values[chosen], self.uses[chosen])

    def joined(self, *others: "Functions") -> "Functions":
        return Functions(*map(np.vstack, zip(self, *others, strict=True)))


@dataclass(frozen=True)
class Terms:
    """The rows of a cluster are consecutive."""

    features: Floats  # (features, rows)
    roots: Floats  # (rows,): the square roots of the weights, whose mean is 1
    starts: Indices  # each cluster's first row
    curves: NDArray[np.float32]  # (orders, features, rows), orthonormal within each feature
    pair_norms: Floats | None  # of each line times each factor, unless there are too many

    @classmethod
    def of(cls, features: Floats, weights: Floats, starts: Indices) -> "Terms":
        count, rows = features.shape
        roots = np.sqrt(weights / weights.mean())
        orders = min(round(2.5 * rows ** (1 / 3)), _MOST_ORDERS, _MOST_VALUES // features.size)
        table = np.empty((max(orders, FACTORS), count, rows), np.float32)
        for index, feature in enumerate(features):
            table[:, index] = curves_of(feature, roots, len(table))
        norms = None
        if count <= MOST_PAIRED:
            norms = _product_norms(table[0], table[:FACTORS].reshape(-1, rows), roots)
        return cls(features, roots, starts, table, norms)

    @property
    def nothing(self) -> Functions:
        return self.curves_at(np.empty(0, np.intp))

    @property
    def effective_rows(self) -> float:
        """Kish's: as many rows of equal weight would measure a mean as well."""
        return len(self.roots) / float(np.mean(self.roots**4))

    def cluster_sums(self, values: Floats) -> Floats:
        if len(self.starts) == values.shape[-1]:
            return values
        return np.add.reduceat(values, self.starts, axis=-1)

    def curves_at(self, places: Indices) -> Functions:
        """A curve's place is its order times the number of features, plus its feature."""
        count, rows = self.features.shape
        values = self.curves.reshape(-1, rows)[places].astype(np.float64)
        return Functions(values, places[:, None] % count == np.arange(count))

    def likeliest_curves(self, pulls: Any, allowed: Any, orders: int, least: float) -> Indices:
        """The places of the curves whose squared products with ``pulls`` are largest, and above
        ``least``. ``allowed`` marks the features to consider."""
        curves = self.curves[:orders].reshape(-1, len(self.roots))
        gains = np.square(curves @ pulls.T).sum(axis=1).reshape(-1, len(allowed)) * allowed
        return _best(gains, least)

    def likeliest_products(
        self, pulls: Any, allowed: Any, parents: Functions, least: float
    ) -> Functions:
        """The same for a feature's low curves, times another's line or one of ``parents``."""
        count, rows = self.features.shape
        paired, lowest, norms = np.arange(count), self.curves[:FACTORS], self.pair_norms
        if norms is None:  # the factors of a product show in the residual or in its size
            signs = np.square(lowest @ np.vstack([pulls, np.abs(pulls)]).T).sum(axis=(0, 2))
            paired = np.argsort(-signs, kind="stable")[:MOST_PAIRED]
            lowest = lowest[:, paired]
            norms = _product_norms(lowest[0], lowest.reshape(-1, rows), self.roots)
        factors, partners = lowest.reshape(-1, rows), lowest[0]
        if len(parents.values):
            partners = np.vstack([partners, unit_rows(parents.values)], dtype=np.float32)
            norms = np.vstack([norms, _product_norms(partners[len(paired) :], factors, self.roots)])
        gains = sum(np.square((partners * pull) @ factors.T) for pull in pulls) / norms
        gains[: len(paired)] *= allowed[paired, None]
        gains[np.tril_indices(len(paired), -1)] = 0  # two lines give one product
        first, second = np.divmod(
            _best(gains * np.tile(allowed[paired], FACTORS), least), len(factors)
        )
        uses = np.vstack([paired[:, None] == np.arange(count), parents.uses])
        values = partners[first].astype(np.float64) * factors[second]
        return Functions(values, uses[first] | uses[second % len(paired)])


def unit_rows(values: Floats) -> Floats:
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))
    scaled: Floats = values / np.where(norms > 0, norms, 1)[:, None]
    return scaled


def compressed(values: Floats) -> Floats:
    """Close to the standardised values in their bulk, and logarithmic in long tails."""
    centred = values - np.partition(values, values.size // 2, axis=None)[values.size // 2]
    place: Floats = np.arcsinh(centred / (1.25 * np.abs(centred).mean() or 1.0))
    return place


def curves_of(values: Floats, roots: Floats, orders: int) -> Floats:
    """The line, the parabola and a cosine series, each less what those before it explain. A
    feature of few values has only as many curves as it can tell apart, and zeros after them."""
    curves = np.zeros((orders, len(values)))
    count = min(orders, len(np.unique(values)) - 1)
    if not count:
        return curves
    raw, place = np.ones((max(count + 1, 4), len(values))), compressed(values)
    raw[1] = (values - values.mean()) / np.ptp(values)
    raw[2] = raw[1] * raw[1]
    raw[3] = np.cos((place - place.min()) * (math.pi / np.ptp(place)))
    for k in range(4, count + 1):  # cos(kθ) = 2·cos θ·cos((k − 1)θ) − cos((k − 2)θ)
        raw[k] = 2 * raw[3] * raw[k - 1] - (raw[k - 2] if k > 4 else 1)
    weighted = raw[: count + 1] * roots
    gram = weighted @ weighted.T
    factor = np.linalg.cholesky(gram + 1e-9 * np.diag(gram.diagonal()))
    curves[:count] = np.linalg.inv(factor)[1:] @ raw[: count + 1]
    return curves


def _product_norms(partners: Any, factors: Any, roots: Floats) -> Floats:
    """The weighted sum of squares of each product; infinite for one that is all zeros."""
    norms = np.square(partners * roots.astype(np.float32)) @ np.square(factors).T
    return np.where(norms > 0, norms, np.inf)


def _best(gains: Floats, least: float) -> Indices:
    passing = np.flatnonzero(gains > least)
    return passing[np.argsort(-gains.ravel()[passing], kind="stable")[:_CANDIDATES]]
