"""Taking out of a column whatever the other inputs explain of it, by least squares.

The test is only as sound as this step, so the basis is not just straight lines. It grows in rounds,
as in MARS: curves of single features and products with earlier terms are screened against the
residual, and the subset search picks among the best. Arrays hold one variable in each row.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.types import Floats, Indices, Runtime
from .._search.path import as_path
from .._search.request import Request
from .terms import FACTORS, MOST_PAIRED, Functions, Terms, curves_of, unit_rows

_MOST_LINES = 100  # past this, the features' leading principal components stand for them
_LOW_ORDERS = 8
_ROUNDS = 8
_TERMS_PER_ROUND = 12
_ROWS_PER_TERM = 10  # with fewer, the terms learn the rows by heart and leave nothing to test


class Depth(Enum):
    """Which terms are tried. Each includes those before it."""

    CURVES = auto()  # the low curves of each feature
    PRODUCTS = auto()
    # The finest curves, and curves of the fit so far. These catch a function of a sum, such as a
    # category's probability.
    CLOSE = auto()


@dataclass(frozen=True)
class Basis:
    """Orthonormal functions of the ``allowed`` features. They, and the targets that the methods
    take and give, are already multiplied by the roots of the weights."""

    terms: Terms
    allowed: NDArray[np.bool_]
    vectors: Floats  # (size, rows); the first is the constant

    @cached_property
    def spare(self) -> float:
        """The share of the noise that a residual keeps. Heavy rows are fitted most closely."""
        leverages = np.einsum("ij,ij->j", self.vectors, self.vectors)
        return 1 - float(np.mean(leverages * self.terms.roots**2))

    def residual(self, targets: Floats) -> Floats:
        return _core.residuals(self.vectors, targets, Runtime(1))

    def including(self, functions: Floats) -> "Basis":
        """The basis that also spans these unweighted functions."""
        fresh = orthonormal(self.residual(unit_rows(functions * self.terms.roots)), 1e-9)
        return replace(self, vectors=np.vstack([self.vectors, fresh]))

    def explaining(self, targets: Floats, depth: Depth) -> tuple["Basis", Functions]:
        """The basis grown until no term explains more of the targets than chance would, and the
        new terms."""
        basis, terms, rows = self, self.terms, round(self.terms.effective_rows)
        added = parents = shapes = terms.nothing
        most = min(len(self.vectors) + rows // _ROWS_PER_TERM, rows // 2)
        first_error, count = 0.0, 0
        for _ in range(_ROUNDS if self.allowed.any() else 0):
            residual, room = basis.residual(targets), most - len(basis.vectors)
            error = float(np.vdot(residual, residual))
            if room < 1 or error <= 1e-12 * np.vdot(targets, targets):
                break
            (price, independent), first_error = basis._price(residual), first_error or error
            if depth == Depth.CLOSE:
                # While the terms have earned twice their price, the target is truly curved, and
                # a term too few costs more than one too many.
                price /= 2 if math.log(first_error / error) > 2 * price * count else 1
                worst = np.square(residual).sum(axis=1).argmax()
                fit = (targets[worst] - residual[worst]) / terms.roots
                values = curves_of(fit, terms.roots, _LOW_ORDERS)
                shapes = Functions(values, np.tile(self.allowed, (len(values), 1)))
            found, neighbours = basis._search(
                residual, depth, shapes, parents, price, min(room, int(independent / 5))
            )
            if not len(found.values):
                break
            fresh = found.joined(neighbours).take(slice(room))
            basis, added = basis.including(fresh.values), added.joined(fresh)
            count += len(found.values)
            parents = parents.joined(found).take(slice(_TERMS_PER_ROUND))
        return basis, added

    def _search(
        self,
        residual: Floats,
        depth: Depth,
        shapes: Functions,
        parents: Functions,
        price: float,
        most: int,
    ) -> tuple[Functions, Functions]:
        """The terms that are worth adding, and the curves that go with them.

        A curve brings those of its feature up to twice its order. Each is too small to be noticed,
        but what both an input and y keep of them would add up to a false positive.
        """
        terms, total = self.terms, np.vdot(residual, residual)
        # Screening leaves the basis out of account, so it understates a term's gain.
        pulls, least = (residual * (terms.roots / math.sqrt(total))).astype(np.float32), price / 2
        strongest = pulls[np.argsort(-np.square(pulls).sum(axis=1), kind="stable")[:FACTORS]]
        orders = len(terms.curves) if depth == Depth.CLOSE else _LOW_ORDERS
        places = terms.likeliest_curves(pulls, self.allowed, orders, least)
        products, parents = terms.nothing, parents.joined(shapes.take(slice(1)))
        if depth != Depth.CURVES:
            products = terms.likeliest_products(strongest, self.allowed, parents, least)
        candidates = terms.curves_at(places).joined(
            products,
            shapes.take(np.square(shapes.values @ pulls.T).sum(axis=1) > least),
        )
        if not len(candidates.values):
            return candidates, candidates
        weighted = self.residual(unit_rows(candidates.values * terms.roots))
        norms = np.einsum("ij,ij->i", weighted, weighted)
        usable = np.flatnonzero(norms > 1e-9)
        gains = np.square(weighted @ residual.T).sum(axis=1)[usable] / norms[usable]
        if gains.max(initial=0) < -math.expm1(-price) * total:
            return terms.nothing, terms.nothing

        most = max(1, min(len(usable), most, _TERMS_PER_ROUND))
        request = Request(most, False, "pta", (1, 0), "sse", 0.0, False)  # forward selection
        design = (weighted[usable].T, residual.T.copy(), None)
        path = as_path(_core.select_columns(design, None, request, Runtime(1)), request)
        size = min(path.sizes, key=lambda k: math.log(path.sse(k) + 1e-14 * total) + k * price)
        chosen, count = usable[path.subset(size)], len(self.allowed)
        around = np.zeros(terms.curves.shape[:2], bool)
        for order, feature in zip(
            *np.divmod(places[chosen[chosen < len(places)]], count), strict=True
        ):
            around[: 2 * order + 2, feature] |= order > 0
        return candidates.take(chosen), terms.curves_at(np.flatnonzero(around))

    def _price(self, residual: Floats) -> tuple[float, float]:
        """What the luckiest useless term would take off the logarithm of the error, and the
        number of independent rows that the clusters amount to."""
        gram, count = residual @ residual.T, int(self.allowed.sum())
        design_effect = np.square(self.terms.cluster_sums(residual)).sum() / gram.trace()
        independent = self.terms.effective_rows / max(1.0, design_effect)
        # Each term takes a share χ²(freedom) / (freedom · independent) off the error.
        freedom = max(1.0, gram.trace() ** 2 / np.vdot(gram, gram))
        surprise = math.log(count * (len(self.terms.curves) + min(count, MOST_PAIRED)))
        luckiest = freedom - 1 + 2 * math.sqrt((freedom - 1) * surprise) + 2 * surprise
        return luckiest / (freedom * independent), independent


@dataclass(frozen=True)
class CommonBasis:
    """What each input's basis starts from: the features' lines, and the terms that the models
    missed in y. It is made orthonormal once, so leaving an input out is a small rotation."""

    whole: Basis
    coordinates: Floats  # (functions, size): of the lines and the terms
    uses: NDArray[np.bool_]
    error: float  # the squared error that is left with all inputs, made up for the terms fitted
    components: Floats | None  # (components, features), if there are too many lines to take all

    @classmethod
    def of(cls, terms: Terms, errors: Floats) -> "CommonBasis":
        count, rows = terms.features.shape
        constant = Basis(terms, np.ones(count, bool), terms.roots[None] / math.sqrt(rows))
        most, lines, components = min(_MOST_LINES, rows // 5), terms.nothing, None
        if count <= most:
            lines = Functions(terms.features, np.eye(count, dtype=bool))
        else:
            components = np.linalg.svd(terms.curves[0], full_matrices=False)[0].T[: most // 2]
        whole, missed = constant.including(lines.values).explaining(errors, Depth.PRODUCTS)
        values, uses = lines.joined(missed)
        coordinates = unit_rows(values * terms.roots) @ whole.vectors[1:].T
        error = float(np.square(whole.residual(errors)).sum() / whole.spare)
        return cls(whole, coordinates, uses, error, components)

    def without(self, own: Indices) -> Basis:
        terms, allowed, vectors = self.whole.terms, self.whole.allowed.copy(), self.whole.vectors
        allowed[own] = False
        rotation = orthonormal(self.coordinates[~self.uses[:, own].any(axis=1)], 1e-9)
        basis = Basis(terms, allowed, np.vstack([vectors[:1], rotation @ vectors[1:]]))
        if self.components is None:
            return basis
        return basis.including((self.components * allowed) @ terms.curves[0])


def orthonormal(values: Floats, least: float) -> Floats:
    """The principal directions of the rows whose sum of squares is above ``least``."""
    return _core.orthonormal(values, least, Runtime(1))
