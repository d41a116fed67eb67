"""Where a map's sums are kept, and its large products are taken."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from .. import _core
from .._base.types import Floats, Indices, Runtime
from .graph import Array

Placed: TypeAlias = Any  # an array of some algebra: NumPy's, or a tensor on its device


class Moments(Protocol):
    """Weighted sums over rows, with products in float32 that are added up in float64."""

    def add(self, rows: Placed, weights: Placed, runtime: Runtime) -> None: ...

    def means(self) -> Placed: ...

    def products(self, centred: bool) -> Placed:
        """A new matrix of the mean products, about the means or about zero, in float32."""


class Algebra(Protocol):
    xp: Any  # numpy or torch, for the functions that both have
    place: str  # its memory's name
    peak: int  # bytes for each entry of a Gram matrix, at the height of its work
    has_exact_singles: bool  # whether its float32 products can be relied on to round as float32

    def array(self, values: Any, dtype: str | None = None, *, copy: bool = False) -> Placed:
        """From any array or tensor, by default in at least float32. A copy has contiguous rows."""

    def host(self, values: Any) -> Array:
        """The same, in NumPy."""

    def zeros(self, *shape: int, dtype: str = "float64") -> Placed: ...

    def moments(self, width: int) -> Moments: ...

    def eliminate(
        self,
        readers: Sequence[tuple[Placed, Placed, Indices]],
        prices: Floats,
        least: int,
        runtime: Runtime,
    ) -> tuple[list[int], list[float]]:
        """As ``_core.eliminate_groups``, which uses up the readers' matrices."""

    def take_over(
        self, units: tuple[Placed, Placed], kept: Indices, ridge: float, rows: float, on: Runtime
    ) -> tuple[Placed, float]:
        """As ``_core.take_over``."""

    def free_bytes(self) -> int: ...


class Host:
    """NumPy's arrays, and the work of the Rust core."""

    xp: Any = np
    place, peak, has_exact_singles = "main memory", 12, True

    def array(self, values: Any, dtype: str | None = None, *, copy: bool = False) -> Array:
        own = self.host(values)
        return np.array(own, dtype, order="C") if copy else np.asarray(own, dtype)

    def host(self, values: Any) -> Array:
        return np.asarray(values, np.float64 if values.dtype == np.float64 else np.float32)

    def zeros(self, *shape: int, dtype: str = "float64") -> Array:
        return np.zeros(shape, dtype)

    def moments(self, width: int) -> Moments:
        return _core.StreamedMoments(width)

    def eliminate(
        self,
        readers: Sequence[tuple[Array, Array, Indices]],
        prices: Floats,
        least: int,
        runtime: Runtime,
    ) -> tuple[list[int], list[float]]:
        listed = [(gram, weights, groups.tolist()) for gram, weights, groups in readers]
        return _core.eliminate_groups(listed, prices.tolist(), least, runtime)

    def take_over(
        self, units: tuple[Array, Floats], kept: Indices, ridge: float, rows: float, on: Runtime
    ) -> tuple[Floats, float]:
        return _core.take_over(units, kept.tolist(), ridge, rows, on)

    def free_bytes(self) -> int:
        return _core.free_memory()
