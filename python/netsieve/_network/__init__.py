"""The networks that users hold, and the ways to get one from a file or another library."""

from .convert import as_model, as_network, load, network_of
from .network import Network
from .quantized import QuantizedNetwork
from .rbf import RBFNetwork

__all__ = [
    "Network",
    "QuantizedNetwork",
    "RBFNetwork",
    "as_model",
    "as_network",
    "load",
    "network_of",
]
