"""The sums and the least squares of ``repair/block.rs`` in torch, for weights on a GPU."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from ..._base.types import Floats, Indices, Runtime
from ..algebra import Algebra, Host
from ..graph import Array
from .elimination import eliminate
from .operations import as_array

_ACCELERATORS = ("cuda", "xpu")  # those with float64; any other device leaves the work to the host
_BAND = 1024  # rows of the sums that one product fills
_DEPTH = 2048  # the most rows whose products are summed in float32
_LEAST_RIDGE, _MOST_RAISES = 1e-6, 8


def algebra_on(device: Any) -> Algebra:
    return _algebra(device if device.type in _ACCELERATORS else None)


@cache
def _algebra(device: Any) -> Algebra:
    return _Host() if device is None else Device(device)


class _Host(Host):
    def host(self, values: Any) -> Array:
        return super().host(as_array(values) if isinstance(values, torch.Tensor) else values)


class Device:
    xp: Any = torch
    peak, has_exact_singles = 28, False  # a GPU may be set to multiply with fewer digits

    def __init__(self, device: Any) -> None:
        self.device = device
        self.place = Host.place if device.type == "cpu" else str(device)

    def array(self, values: Any, dtype: str | None = None, *, copy: bool = False) -> Any:
        if not isinstance(values, torch.Tensor):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        kind = getattr(torch, dtype) if dtype else torch.promote_types(values.dtype, torch.float32)
        layout = torch.contiguous_format if copy else torch.preserve_format
        return values.detach().to(self.device, kind, copy=copy, memory_format=layout)

    def host(self, values: Any) -> Array:
        return _algebra(None).host(values)

    def zeros(self, *shape: int, dtype: str = "float64") -> Any:
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self.device)

    def moments(self, width: int) -> "_Moments":
        return _Moments(self, width)

    def eliminate(
        self,
        readers: Sequence[tuple[Any, Any, Indices]],
        prices: Floats,
        least: int,
        runtime: Runtime,
    ) -> tuple[list[int], list[float]]:
        return eliminate(readers, prices, least, runtime)

    def take_over(
        self, units: tuple[Any, Any], kept: Indices, ridge: float, rows: float, on: Runtime
    ) -> tuple[Any, float]:
        (gram, weights), count = units, len(kept)
        others = np.setdiff1d(np.arange(len(gram)), kept)
        stay, gone = (torch.as_tensor(own, device=self.device) for own in (kept, others))
        lost = weights[gone]
        with_lost = gram[:, gone].double() @ lost
        total, cross = float((with_lost[gone] * lost).sum()), with_lost[stay]
        del with_lost, lost
        variance = float(gram.diagonal()[stay].double().mean())
        while True:
            change, used = _solved(gram, stay, cross, ridge, variance)
            size = variance * float(torch.linalg.vector_norm(change)) ** 2
            error = max(total - float((cross * change).sum()) - used * size, 0.0)
            if rows <= count or size <= 0 or used != ridge:
                return change, error
            wanted = max(count * error / ((rows - count) * size), _LEAST_RIDGE)
            if wanted > ridge / 3:
                return change, error
            ridge = wanted

    def free_bytes(self) -> int:
        if self.device.type == "cpu":
            return _algebra(None).free_bytes()
        kind, own = getattr(torch, self.device.type), self.device
        # What torch's allocator holds and does not use is free too.
        cached = kind.memory_reserved(own) - kind.memory_allocated(own)
        return int(kind.mem_get_info(own)[0] + cached)


def _solved(gram: Any, stay: Any, cross: Any, ridge: float, variance: float) -> tuple[Any, float]:
    """Also the ridge, which is raised until it outweighs the rounding of the sums."""
    for _ in range(_MOST_RAISES):
        own = gram[stay[:, None], stay].double()
        own.diagonal().add_(ridge * variance if variance > 0 else 1.0)
        own, failed = torch.linalg.cholesky_ex(own)
        if not failed:
            half = torch.linalg.solve_triangular(own, cross, upper=False)
            return torch.linalg.solve_triangular(own.mT, half, upper=True), ridge
        ridge *= 10
    raise ValueError("a layer's Gram matrix is not finite")


class _Moments:
    """About the first rows' mean, and only the lower triangle, in bands."""

    def __init__(self, algebra: Device, width: int) -> None:
        self._algebra, self._total = algebra, 0.0
        self._origin, self._sums = algebra.zeros(width, dtype="float32"), algebra.zeros(width)
        spans = ((start, min(start + _BAND, width)) for start in range(0, width, _BAND))
        self._bands = {(start, end): algebra.zeros(end - start, end) for start, end in spans}

    def add(self, rows: Any, weights: Any, runtime: Runtime) -> None:
        # A caller's autocast would round the products to three digits.
        with torch.autocast(self._algebra.device.type, enabled=False):
            for part in zip(rows.split(_DEPTH), weights.split(_DEPTH), strict=True):
                self._add(*part)

    def _add(self, rows: Any, weights: Any) -> None:
        total = float(weights.sum())
        if not self._total:
            self._origin = ((weights / total) @ rows.double()).float()
        # The weights' scale stays out of float32, where it could underflow.
        scale = total / len(rows)
        roots = (weights / scale).sqrt()
        scaled = (rows - self._origin).mul_(roots.float()[:, None])
        self._sums += scale * (roots @ scaled.double())
        self._total += total
        for (start, end), band in self._bands.items():
            band.add_(scaled[:, start:end].T @ scaled[:, :end], alpha=scale)

    def means(self) -> Any:
        return self._origin + self._sums / (self._total or 1.0)

    def products(self, centred: bool) -> Any:
        matrix, total = self._algebra.zeros(len(self._sums), len(self._sums)), self._total or 1.0
        for (start, end), band in self._bands.items():
            matrix[:end, start:end] = band.T
            matrix[start:end, :end] = band
        offsets = self._sums / total
        matrix.addr_(offsets, offsets, beta=1 / total, alpha=-1)
        return (matrix if centred else matrix.addr_(self.means(), self.means())).float()
