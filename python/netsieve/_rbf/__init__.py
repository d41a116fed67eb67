"""Radial basis function networks."""

from .network import RBFNetwork

__all__ = ["RBFNetwork"]
