"""The network that the RBF estimators hand back."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .. import _core
from .._columns import NumericColumn
from .._encoding import Encoding
from .._network import Network, frozen
from .._runtime import runtime_for
from .._targets import Target, Values
from .._types import Floats, Layer

_BLOCK_VALUES = 2**21


class Posterior(NamedTuple):
    """Output o's predictive variance, in scaled units, is ``noise[o] * (1 + ‖[φ, 1] @ factor‖²)``
    for the neurons' activations φ."""

    factor: Floats  # (neurons + 1, neurons + 1)
    noise: Floats  # (outputs,)


class RBFNetwork(Network):
    """A radial layer, whose weights hold the widths, and a linear output layer."""

    _posterior: Posterior | None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("an RBFNetwork comes from RBFRegressor, RBFClassifier or load")

    @classmethod
    def _assemble(
        cls,
        encoding: Encoding,
        layers: Iterable[Layer],
        target: Target,
        posterior: Posterior | None = None,
    ) -> Self:
        network = super()._assemble(encoding, layers, target)
        if len(network._layers) != 2 or network._layers[0].centers is None:
            raise ValueError("an RBF network has one radial layer and one linear layer")
        if posterior is not None:
            factor, noise = posterior
            posterior = Posterior(frozen("factor", factor, 2), frozen("noise", noise, 1))
            size = network._layers[0].units + 1
            if (
                posterior.factor.shape != (size, size)
                or posterior.noise.shape != (target.width,)
                or posterior.noise.min() < 0
            ):
                raise ValueError("the posterior does not fit the network")
        vars(network)["_posterior"] = posterior
        return network

    @property
    def n_parameters(self) -> int:
        """The number of centres' coordinates, widths, and output weights and biases."""
        radial, output = self._layers
        widths = int(np.count_nonzero(radial.weights) + np.count_nonzero(radial.bias))
        return self._centers.size + widths + output.weights.size + output.bias.size

    def predict(self, X: Any, *, return_std: bool = False, n_jobs: int | None = None) -> Any:
        """As ``Network.predict``. With ``return_std``, also the standard deviation of a new
        observation about each value: the noise, and the doubt about the output weights."""
        if not return_std:
            return super().predict(X, n_jobs=n_jobs)
        if self._posterior is None or not isinstance(self._target, Values):
            raise ValueError(
                "return_std needs a regressor as it was fitted; this network is a classifier, or "
                "has lost inputs or neurons since"
            )
        factor, noise = self._posterior
        parts = self._combinations(self._encoding.transform(X), factor[:-1], factor[-1], n_jobs)
        doubt = np.concatenate([np.einsum("ij,ij->i", part, part) for _, part in parts])
        deviations = np.sqrt(np.outer(1 + doubt, noise)) * self._target.scale
        return super().predict(X, n_jobs=n_jobs), deviations[:, 0] if len(
            noise
        ) == 1 else deviations

    def input_gradients(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """The slopes of the predictions, or of a classifier's probabilities, in raw units.

        The shape is (rows, inputs) for one output, and otherwise (rows, outputs or classes,
        inputs). Inputs are in the order of ``input_names``; a categorical one gets zeros.
        """
        features, (radial, output) = self._encoding.transform(X), self._layers
        # (activities, inputs): how the activity h moves with each raw number.
        moves = np.zeros((len(radial.bias), len(self.input_names)))
        for index, column in enumerate(self._encoding.columns):
            if isinstance(column, NumericColumn):
                moves[:, index] = radial.weights[self._encoding.starts[index]] / column.scale
        # The slope of Σ w·φ is 2·Σ w·φ·(c − h)·moves, and both its sums are linear in φ.
        along = np.hstack([self._centers @ moves, np.ones((len(self._centers), 1))])
        mix = (output.weights[:, :, None] * along[:, None, :]).reshape(len(along), -1)
        slopes = np.empty((len(features), output.units, moves.shape[1]))
        for rows, part in self._combinations(features, mix, np.zeros(mix.shape[1]), n_jobs):
            sums = part.reshape(len(part), output.units, -1)
            here = (features[rows] @ radial.weights + radial.bias) @ moves
            slopes[rows] = 2 * (sums[:, :, :-1] - sums[:, :, -1:] * here[:, None, :])
        if isinstance(self._target, Values):
            slopes *= self._target.scale[:, None]
            return slopes[:, 0] if output.units == 1 else slopes
        if self._target.link == "logistic":
            slopes = np.concatenate([np.zeros_like(slopes), slopes], axis=1)
        shares = self.predict_proba(X, n_jobs=n_jobs)[:, :, None]
        changes: Floats = shares * (slopes - (shares * slopes).sum(axis=1, keepdims=True))
        return changes

    @property
    def _centers(self) -> Floats:
        return cast(Floats, self._layers[0].centers)

    def _combinations(
        self, features: Floats, weights: Floats, bias: Floats, n_jobs: int | None
    ) -> Iterator[tuple[slice, Floats]]:
        """``φ @ weights + bias``, in blocks of rows."""
        layers, runtime = (self._layers[0], Layer(weights, bias)), runtime_for(n_jobs)
        height = max(1, _BLOCK_VALUES // len(bias))
        for start in range(0, len(features), height):
            rows = slice(start, start + height)
            yield rows, _core.predict(layers, features[rows], "identity", runtime)
