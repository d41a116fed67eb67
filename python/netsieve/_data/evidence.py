"""Whether odd cells and rare categories mean something, which only the target can tell."""

import math

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.products import product
from .._base.types import Data, Floats, Indices, Runtime

_MOST_REGRESSORS = 64
_RIDGE = 1e-3


def target_differs(targets: Floats | None, odd: NDArray[np.bool_]) -> bool:
    """Whether the (rows, outputs) targets of the ``odd`` rows differ from the others' beyond doubt.

    As in Bernstein's inequality, their summed deviation must pass three standard errors plus the
    others' largest, so that neither a rare class nor a heavy tail passes by one row's luck.
    """
    if targets is None or odd.all() or not odd.any():
        return False
    others, count = targets[~odd], int(odd.sum())
    center = others[0] + (others - others[0]).mean(axis=0)
    error = targets.std(axis=0) * math.sqrt(count * (1 + count / len(others)))
    chance = 3 * error + np.abs(others - center).max(axis=0)
    return bool((np.abs((targets[odd] - center).sum(axis=0)) > chance).any())


def linear_fit(features: Floats, targets: Floats) -> tuple[Indices, Floats, Floats]:
    """The features that are most correlated with a target, a ridge's (features, outputs) slopes on
    those, and its residuals. Taking out what is plain lets a weaker effect show."""
    x, y = features - features.mean(axis=0), targets - targets.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->j", x, x)).clip(1e-150)
    products = product(x.T, y) / norms[:, None]
    strengths = np.abs(products / y.std(axis=0).clip(1e-150)).max(axis=1)
    chosen = np.argsort(-strengths, kind="stable")[: min(_MOST_REGRESSORS, len(x) // 5)]
    x, slopes = np.ascontiguousarray(x[:, chosen] / norms[chosen]), 0 * products[chosen]
    if len(chosen):
        data = Data(x, np.ascontiguousarray(y), None, "identity")
        slopes = _core.least_squares(data, slopes, _RIDGE, Runtime(1))[0]
    return chosen, slopes / norms[chosen, None], y - product(x, slopes)


def categories_predict(codes: Indices, residuals: Floats) -> bool:
    """Whether a row's residual can be predicted from the other rows of its category.

    The sum of ``r_i·r_j / n`` over the pairs of different rows in each category of n rows has the
    mean 0 if not, and must pass four of its standard errors.
    """
    sizes = np.bincount(codes).clip(1)
    for r in residuals.T:
        r = r / max(np.abs(r).max(initial=0), 1e-150)
        sums, squares, fourths = (np.bincount(codes, r**power) for power in (1, 2, 4))
        variance = (2 * (squares**2 - fourths) / sizes**2).sum()
        if ((sums**2 - squares) / sizes).sum() > 4 * math.sqrt(max(variance, 0)) > 0:
            return True
    return False
