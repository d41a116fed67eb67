"""The network that the RBF estimators hand back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base.pickling import public
from .._base.runtime import runtime_for
from .._base.types import Floats, Layer
from .._data.targets import Values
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
        observation about each value: the noise, and the doubt about the output weights."""
        if not return_std:
            return super().predict(X, n_jobs=n_jobs)
        if self._model.posterior is None or not isinstance(self._model.target, Values):
            raise ValueError(
                "return_std needs a regressor as it was fitted; this network is a classifier, or "
                "has lost inputs or neurons since"
            )
        if is_lazy(X):
            return lazily(self, "predict", X, n_jobs, return_std=True)
        factor, noise = self._model.posterior
        parts = self._combinations(
            self._model.encoding.transform(X), factor[:-1], factor[-1], n_jobs
        )
        doubt = np.concatenate([np.einsum("ij,ij->i", part, part) for _, part in parts])
        deviations = np.sqrt(np.outer(1 + doubt, noise)) * self._model.target.scale
        return super().predict(X, n_jobs=n_jobs), deviations[:, 0] if len(
            noise
        ) == 1 else deviations

    def _combinations(
        self, features: Floats, weights: Floats, bias: Floats, n_jobs: int | None
    ) -> Iterator[tuple[slice, Floats]]:
        """``φ @ weights + bias``, in blocks of rows."""
        layers, runtime = (self._model.layers[0], Layer(weights, bias)), runtime_for(n_jobs)
        height = max(1, _BLOCK_VALUES // len(bias))
        for start in range(0, len(features), height):
            rows = slice(start, start + height)
            yield rows, _core.predict(layers, features[rows], "identity", runtime)
