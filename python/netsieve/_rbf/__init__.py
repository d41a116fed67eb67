"""Radial basis function networks."""

from .estimators import RBFRegressor
from .network import RBFNetwork

__all__ = ["RBFNetwork", "RBFRegressor"]
