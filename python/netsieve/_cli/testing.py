"""Networks' scores on every test row of a file, summed batch by batch."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .. import _core
from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.findings import TableWarning
from .._model.model import Model
from .._network import Network, QuantizedNetwork
from .._network.ends import ends_of
from .dataset import Dataset

_Network: TypeAlias = Network | QuantizedNetwork


class Score(NamedTuple):
    rows: int
    performance: float  # as Network.performance defines it
    accuracy: float | None = None
    mean_absolute_errors: list[float] | None = None  # for each target


def measure(data: Dataset, networks: Sequence[_Network], threads: int | None) -> list[Score]:
    """In one pass over the file."""
    kind = _ClassSums if data.task == "classification" else _ValueSums
    sums = [kind(network, data, threads) for network in networks]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # every batch would have its own
        for X, y in data.test_batches():
            for part in sums:
                part.add(X, y)
    return [part.score() for part in sums]


class _ValueSums:
    def __init__(self, network: _Network, data: Dataset, threads: int | None) -> None:
        self.network, self.threads, self.rows = network, threads, 0
        # Sums about a value near the mean do not cancel.
        self.centre = pd.DataFrame(data.test[1]).to_numpy(np.float64).mean(axis=0)
        self.sums = np.zeros((4, len(self.centre)))

    def add(self, X: Any, y: Any) -> None:
        actual = y.to_numpy(np.float64).reshape(len(y), -1)
        errors = self.network.predict(X, n_jobs=self.threads).reshape(actual.shape) - actual
        actual = actual - self.centre
        self.sums += [part.sum(axis=0) for part in (actual, actual**2, errors**2, np.abs(errors))]
        self.rows += len(y)

    def score(self) -> Score:
        mean, square, squared_error, absolute_error = self.sums / self.rows
        performance = 1 - np.mean(squared_error / (square - mean**2))
        return Score(self.rows, float(performance), None, absolute_error.tolist())


class _ClassSums:
    """Sums for each class. A sample with extra rows of a rare class leaves the test fewer than its
    share, so classes are then weighted as in the whole file, unless the test is a later time."""

    def __init__(self, network: _Network, data: Dataset, threads: int | None) -> None:
        self.model, self.runtime = ends_of(network), runtime_for(threads)
        self.classes = pd.Index(network.classes)
        self.sums = np.zeros((3, len(self.classes)))
        self.totals: Floats | None = None
        if data.multiples is not None and data.split.kind != "time":
            totals = pd.Series(data.multiples).groupby(data.y.to_numpy()).sum()
            self.totals = totals.reindex(self.classes, fill_value=0).to_numpy()

    def add(self, X: Any, y: Any) -> None:
        model, codes = self.model, self.classes.get_indexer(y)
        if (codes < 0).any():
            raise ValueError(f"the model does not know the class {y.iloc[codes.argmin()]!r}")
        if isinstance(model, Model):
            logits = _core.predict(
                model.layers, model.encoding.transform(X), "identity", self.runtime
            )
        else:
            logits = model.outputs(X)
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(codes)), codes]
        parts = None, losses, logits.argmax(axis=1) == codes
        self.sums += [np.bincount(codes, part, len(self.classes)) for part in parts]

    def score(self) -> Score:
        present = self.sums[0] > 0
        counts, losses, hits = self.sums[:, present]
        shares = counts if self.totals is None else self.totals[present]
        shares = shares / shares.sum()
        performance = 1 + (shares @ (losses / counts)) / (shares @ np.log(shares))
        return Score(int(counts.sum()), float(performance), float(shares @ (hits / counts)))
