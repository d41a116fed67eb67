"""The network that the RBF estimators hand back."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from .._encoding import Encoding
from .._network import Network, frozen
from .._targets import Target
from .._types import Floats, Layer


class Posterior(NamedTuple):
    """Output o's predictive variance, in scaled units, is ``noise[o] * (1 + ‖[φ, 1] @ factor‖²)``
    for the neurons' activations φ."""

    factor: Floats  # (neurons + 1, neurons + 1)
    noise: Floats  # (outputs,)


class RBFNetwork(Network):
    """A radial layer, whose weights hold the widths, and a linear output layer."""

    _posterior: Posterior | None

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
