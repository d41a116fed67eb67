"""The elimination of ``search/elimination`` with its large products in torch.

Each round sends the core only the blocks of its shortlist, and the core's choice among those
reaches the matrices as one product.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ... import _core
from ..._base.types import Floats, Indices, Runtime
from .operations import as_array

_BREAKDOWN = "a layer's Gram matrix or weights are singular or not finite"


class _Fit:
    """``P = G⁻¹`` and W for one reader. A column that has left keeps its place, with zeros."""

    def __init__(self, gram: Any, weights: Any, groups: Indices, count: int) -> None:
        self._inverse, self._weights = torch.cholesky_inverse(_factor(gram)), weights
        self.widths = np.bincount(groups[groups >= 0], minlength=count)
        self._columns = np.argsort(groups, kind="stable")[(groups < 0).sum() :]
        self._starts = np.cumsum(self.widths) - self.widths

    def _index(self, places: Indices) -> Any:
        return torch.as_tensor(self._columns[places], device=self._weights.device)

    def _columns_of(self, groups: Indices) -> Any:
        starts, widths = self._starts[groups], self.widths[groups]
        return self._index(
            (starts - np.cumsum(widths) + widths).repeat(widths) + np.r_[: sum(widths)]
        )

    def costs(self, groups: Indices) -> Floats:
        """``tr Wᵍᵀ·(Pᵍᵍ)⁻¹·Wᵍ``, for all the groups of one width at once."""
        costs, widths = np.zeros(len(groups)), self.widths[groups]
        for width in np.unique(widths[widths > 0]):
            at = self._index(self._starts[groups[widths == width], None] + np.arange(width))
            weights, blocks = self._weights[at], self._inverse[at[:, :, None], at[:, None]]
            if width == 1:
                found = torch.linalg.vector_norm(weights, dim=2).square() / blocks[:, 0]
            else:
                found = torch.cholesky_solve(weights @ weights.mT, _factor(blocks)).diagonal(
                    0, 1, 2
                )
            costs[widths == width] = as_array(found.sum(1))
        return costs

    def listed(self, groups: Indices) -> tuple[Floats, Floats, list[int]]:
        at = self._columns_of(groups)
        inverse, weights = self._inverse[at[:, None], at], self._weights[at]
        return as_array(inverse), as_array(weights @ weights.T), self.widths[groups].tolist()

    def remove(self, groups: Indices) -> None:
        """With ``L·Lᵀ = Pᵍᵍ`` and ``A = L⁻¹·Pᵍ``, P loses ``AᵀA`` and W loses ``Aᵀ·L⁻¹·Wᵍ``."""
        at = self._columns_of(groups)
        root = _factor(self._inverse[at[:, None], at])
        along, shifts = (
            torch.linalg.solve_triangular(root, own[at], upper=False)
            for own in (self._inverse, self._weights)
        )
        self._inverse.addmm_(along.T, along, alpha=-1)
        self._weights.addmm_(along.T, shifts, alpha=-1)


def _factor(matrix: Any) -> Any:
    factor, failed = torch.linalg.cholesky_ex(matrix)
    if failed.any():
        raise ValueError(_BREAKDOWN)
    return factor


def eliminate(
    readers: Sequence[tuple[Any, Any, Indices]], prices: Floats, least: int, runtime: Runtime
) -> tuple[list[int], list[float]]:
    fits = [_Fit(*reader, len(prices)) for reader in readers]
    widths = np.max([fit.widths for fit in fits], axis=0).clip(1)
    left, order, costs = np.arange(len(prices)), list[int](), list[float]()
    while len(left) > least:
        priced = prices[left] * sum(fit.costs(left) for fit in fits)
        if not np.isfinite(priced).all():
            raise ValueError(_BREAKDOWN)
        listed = left[np.argsort(priced, kind="stable")]
        listed = listed[: 1 + np.searchsorted(np.cumsum(widths[listed]), _core.SHORTLIST)]
        blocks, quiet = [fit.listed(listed) for fit in fits], Runtime(runtime.threads)
        places, own = _core.choose_groups(blocks, prices[listed].tolist(), len(left) - least, quiet)
        order, costs = order + listed[places].tolist(), costs + own
        left = np.setdiff1d(left, listed[places])
        for fit in fits if len(left) > least else ():
            fit.remove(listed[places])
        if runtime.advance:
            runtime.advance(len(places))
    return order, costs
