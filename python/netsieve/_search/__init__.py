"""The neuron search."""

from .columns import select_columns
from .path import SearchPath
from .saocif import SAOCIFRegressor
from .strategies import PTA, Swap

__all__ = ["PTA", "SAOCIFRegressor", "SearchPath", "Swap", "select_columns"]
