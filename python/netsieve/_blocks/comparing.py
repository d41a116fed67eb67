"""How far one model's outputs are from another's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any

import numpy as np
from scipy.special import softmax

from .backend import Backend, Run
from .graph import Array, Value

_MOST_CONFIDENCE = 0.8
_BRIEF_ROWS = 400  # of the outputs, for the many trials of one part each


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


def relative_error(found: Iterable[Run], expected: Iterable[Run]) -> float:
    """The squared error over the expected outputs' variance."""
    sums: dict[tuple[int, int], _Sums] = {}
    for ours, theirs in zip(found, expected, strict=True):
        for index, (a, b) in enumerate(zip(comparable(ours), comparable(theirs), strict=True)):
            sums.setdefault((index, b.shape[1]), _Sums()).add(a, b)
    errors = sum(part.errors for part in sums.values())
    return errors / (sum(part.spread for part in sums.values()) or 1.0)


class Reference:
    """The full model's outputs on some batches, against which variants are tried."""

    def __init__(self, backend: Backend, batches: Sequence[Any]) -> None:
        self._backend, self._batches = backend, batches
        self._runs = [backend.run(backend.full, batch) for batch in batches]
        logits = [run.outputs[0] for run in self._runs if run.logits]
        self._temperature = _temperature(logits) if logits else 1.0
        self._shares = [softmax(own / self._temperature, axis=1) for own in logits]

    def distortion(self, variant: Any, *, brief: bool = False) -> float:
        """The relative error or, for logits, the Kullback-Leibler divergence."""
        rows = np.cumsum([len(run.outputs[0]) for run in self._runs])
        count = 1 + int(np.searchsorted(rows, _BRIEF_ROWS)) if brief else len(rows)
        runs = (self._backend.run(variant, batch) for batch in self._batches[:count])
        if self._shares:
            own = map(self._divergences, runs, self._runs, self._shares)
            found = float(np.concatenate(list(own)).mean())
        else:
            found = relative_error(runs, self._runs[:count])
        return found if np.isfinite(found) else np.inf

    def _divergences(self, run: Run, expected: Run, shares: Array) -> Array:
        """``log Σ p·exp(Δ) − Σ p·Δ``, for the change Δ of the logits."""
        with np.errstate(invalid="ignore"):  # a class that both rule out
            change = np.where(shares > 0, run.outputs[0] - expected.outputs[0], 0)
        change -= np.einsum("ij,ij->i", shares, change)[:, None]
        change /= self._temperature
        top = change.max(axis=1)
        sums = np.einsum("ij,ij->i", shares, np.exp(change - top[:, None], out=change))
        return np.asarray((np.log(sums.clip(1e-38), dtype=np.float64) + top).clip(0))


def _temperature(logits: Sequence[Array]) -> float:
    """A model is too sure of examples like those that it was trained on, and only the few that it
    doubts would count. So its logits are divided until it has some doubt of the usual one."""
    for temperature in 2 ** np.arange(0, 8, 0.5):
        tops = [softmax(own / temperature, axis=1).max(axis=1) for own in logits]
        if np.median(np.concatenate(tops)) <= _MOST_CONFIDENCE:
            break
    return float(temperature)


def agreement_measure(logits: bool, names: Sequence[str], output: Value) -> str:
    """The outputs' own terms, by the first one's name or the step that made it."""
    step = output.source
    while step is not None and step.kind in ("reshape", "transpose") and step.inputs[0].source:
        step = step.inputs[0].source
    last, name = step.label.lower() if step else "", "".join(names[:1])
    if logits or "softmax" in last:
        return "same token" if len(output.shape) == 3 else "same class"
    is_named = any(word in name for word in ("embed", "hidden_state", "pooler"))
    return "cosine" if is_named or last in ("normalize", "lpnormalization") else "R²"


def compare(pairs: Iterable[tuple[Run, Run]], measure: str) -> tuple[float, float]:
    """The relative error and the agreement, from a small and a full model's runs of each batch."""
    rows: list[Array] = []

    def noted(pair: tuple[Run, Run]) -> tuple[Run, Run]:
        a, b = (run.outputs[0] for run in pair)
        if measure == "cosine":
            norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
            rows.append(np.einsum("ij,ij->i", a, b) / np.where(norms > 0, norms, 1))
        else:
            rows.append(a.argmax(axis=1) == b.argmax(axis=1))
        return pair

    ours, theirs = tee(map(noted, pairs))
    error = relative_error((pair[0] for pair in ours), (pair[1] for pair in theirs))
    return error, 1 - error if measure == "R²" else float(np.concatenate(rows).mean())
