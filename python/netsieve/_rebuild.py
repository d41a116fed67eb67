"""Rearrangements of a network that the imports and exports share."""

from collections.abc import Iterable

from ._encoding import Encoding
from ._network import Network
from ._rbf.network import RBFNetwork
from ._targets import Labels, Target
from ._types import Layer, Layers


def rebuilt(
    network: Network,
    *,
    encoding: Encoding | None = None,
    layers: Iterable[Layer] | None = None,
    target: Target | None = None,
) -> Network:
    """The network with some parts replaced. An RBF network keeps its posterior, unless its
    values become logits."""
    parts = encoding or network._encoding, layers or network._layers, target or network._target
    if isinstance(network, RBFNetwork) and type(parts[2]) is type(network._target):
        return RBFNetwork._assemble(*parts, network._posterior)
    return network._assemble(*parts)


def with_raw_outputs(network: Network) -> Layers:
    """The layers, with the targets' scaling folded into the last."""
    target = network._target
    if isinstance(target, Labels):
        return network._layers
    *hidden, last = network._layers
    return (*hidden, Layer(last.weights * target.scale, last.bias * target.scale + target.offset))
