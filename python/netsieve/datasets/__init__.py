"""The papers' problems. Each function gives ``(X, y)`` as float arrays."""

from ._artificial import friedman, friedman_performance, robot_arm, rule_plus_exception
from ._real import BOSTON_INPUTS, load_boston, load_delve

__all__ = [
    "BOSTON_INPUTS",
    "friedman",
    "friedman_performance",
    "load_boston",
    "load_delve",
    "robot_arm",
    "rule_plus_exception",
]
