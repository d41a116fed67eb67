"""The network that the RBF estimators hand back."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._base.pickling import public
from .._base.runtime import runtime_for
from .._base.types import Floats, Layer, Runtime
from .._data.columns import NumericColumn
from .._data.encoding import Encoding
from .._data.targets import Values
from .._model.posterior import Posterior
from .lazy import is_lazy, lazily
from .network import Network

_BLOCK_VALUES = 2**21


@public
class RBFNetwork(Network):
    """A radial layer, whose weights hold the widths, and a linear output layer."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("an RBFNetwork comes from RBFRegressor, RBFClassifier or load")

    def predict(self, X: Any, *, return_std: bool = False, n_jobs: int | None = None) -> Any:
        """As ``Network.predict``. With ``return_std``, also the standard deviation of a new
        observation about each value. It holds the noise and the doubt about the output weights,
        and grows with the distance from the training rows."""
        if not return_std:
            return super().predict(X, n_jobs=n_jobs)
        if self._model.posterior is None or not isinstance(self._model.target, Values):
            raise ValueError(
                "return_std needs a regressor as it was fitted; this network is a classifier, or "
                "has lost inputs or neurons since"
            )
        if is_lazy(X):
            return lazily(self, "predict", X, n_jobs, return_std=True)
        values = super().predict(X, n_jobs=n_jobs)
        variances = self._variances(X, self._model.posterior, runtime_for(n_jobs))
        deviations = np.sqrt(variances) * self._model.target.scale
        return values, deviations[:, 0] if deviations.shape[1] == 1 else deviations

    def _variances(self, X: Any, posterior: Posterior, runtime: Runtime) -> Floats:
        """(rows, outputs), in scaled units."""
        (factor, noise, process), model = posterior, self._model
        features = points = model.encoding.transform(X, warn=False)
        if model.encoding.ranges:
            points = self._unclipped.transform(X, warn=False)
        doubts = model.layers[0], Layer(factor[:-1], factor[-1])
        variances = np.empty((len(features), len(noise)))
        height = max(1, _BLOCK_VALUES // len(factor))
        for start in range(0, len(features), height):
            rows = slice(start, start + height)
            parts = _core.predict(doubts, features[rows], "identity", runtime)
            own = np.outer(1 + np.einsum("ij,ij->i", parts, parts), noise)
            if process is not None and self._factored is not None:
                outputs = _core.predict(model.layers, features[rows], "identity", runtime)
                shares = self._factored.predict(points[rows], runtime)[:, 0]
                own = process.widened(own, outputs, shares, points[rows] - features[rows])
            variances[rows] = own
        return variances

    @cached_property
    def _factored(self) -> _core.FactoredProcess | None:
        """An optimiser asks for one row at a time, and factoring costs as much as hundreds."""
        process = self._model.posterior and self._model.posterior.process
        return process.factored(Runtime(1)) if process else None

    @cached_property
    def _unclipped(self) -> Encoding:
        """Clipping would hide how far out a row is."""
        encoding = self._model.encoding
        columns = (
            replace(column, bounds=None) if isinstance(column, NumericColumn) else column
            for column in encoding.columns
        )
        return replace(encoding, columns=tuple(columns))
