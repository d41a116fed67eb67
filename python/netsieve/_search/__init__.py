"""The neuron search."""

from .columns import select_columns
from .path import SearchPath
from .strategies import PTA, Swap

__all__ = ["PTA", "SearchPath", "Swap", "select_columns"]
