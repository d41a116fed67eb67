"""Radial basis function networks."""

from .estimators import RBFClassifier, RBFRegressor
from .network import RBFNetwork

__all__ = ["RBFClassifier", "RBFNetwork", "RBFRegressor"]
