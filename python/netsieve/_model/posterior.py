"""An RBF regressor's error bars."""

from typing import NamedTuple

from .._base.pickling import part
from .._base.types import Floats, Layers
from .layers import frozen


@part
class Posterior(NamedTuple):
    """Output o's predictive variance, in scaled units, is ``noise[o] * (1 + ‖[φ, 1] @ factor‖²)``
    for the neurons' activations φ."""

    factor: Floats  # (neurons + 1, neurons + 1)
    noise: Floats  # (outputs,)

    def checked(self, layers: Layers) -> "Posterior":
        """A read-only copy, if it fits these layers."""
        factor, noise = frozen("factor", self.factor, 2), frozen("noise", self.noise, 1)
        size = layers[0].units + 1
        if factor.shape != (size, size) or noise.shape != (layers[-1].units,) or noise.min() < 0:
            raise ValueError("the posterior does not fit the network")
        return Posterior(factor, noise)
