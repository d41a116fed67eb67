"""How far one model's outputs are from another's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .backend import Array, Backend, Run


def as_rows(array: Array, real: Array | None) -> Array:
    """(rows, columns). ``real`` tells the rows from their padding."""
    rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
    return rows if real is None or real.all() else rows[real]


def comparable(run: Run) -> list[Array]:
    """The outputs without the -inf that marks an impossible class, and logits without what a row
    has in common, which softmax ignores."""
    outputs = [y if np.isfinite(y).all() else np.where(y == -np.inf, 0, y) for y in run.outputs]
    return [y - y.mean(axis=1, keepdims=True) for y in outputs] if run.logits else outputs


def agree(found: Array, expected: Array, tolerance: float) -> bool:
    """Whether they differ by no more than this share of the norm."""
    if found.size != expected.size:
        return False
    gap = np.linalg.norm(np.subtract(found.ravel(), expected.ravel(), dtype=np.float64))
    return bool(gap <= tolerance * np.linalg.norm(expected.astype(np.float64)))


@dataclass
class _Sums:
    rows: int = 0
    values: Any = 0.0  # for each column
    squares: float = 0.0
    errors: float = 0.0

    def add(self, found: Array, expected: Array) -> None:
        self.rows += len(expected)
        self.values += expected.sum(axis=0, dtype=np.float64)
        self.squares += _sum_of_squares(expected)
        self.errors += _sum_of_squares(found - expected)

    @property
    def spread(self) -> float:
        """About the columns' means; about zero for outputs that do not vary."""
        spread = self.squares - float(np.sum(self.values**2)) / max(self.rows, 1)
        return spread if spread > 1e-12 * self.squares else self.squares


def _sum_of_squares(rows: Array) -> float:
    return float(np.einsum("ij,ij->", rows, rows, dtype=np.float64))


def outputs_of(backend: Backend, variant: Any, batches: Sequence[Any]) -> Iterable[list[Array]]:
    return (comparable(backend.run(variant, batch)) for batch in batches)


def relative_error(found: Iterable[list[Array]], expected: Iterable[list[Array]]) -> float:
    """The squared error over the expected outputs' variance. Each item is a batch's outputs."""
    sums: dict[tuple[int, int], _Sums] = {}
    for ours, theirs in zip(found, expected, strict=True):
        for index, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            sums.setdefault((index, b.shape[1]), _Sums()).add(a, b)
    errors = sum(part.errors for part in sums.values())
    return errors / (sum(part.spread for part in sums.values()) or 1.0)
