"""The relevance methods that take options. Pass an instance as ``method``."""

from ._methods.curvature import ARD, OBS
from ._methods.full import FullRetraining
from ._methods.missing import KNNSubstitution, NetworkSubstitution, ParzenSubstitution
from ._methods.modification import ConstantSubstitution, Permutation, Translation
from ._relevance.partial import PartialRetraining

__all__ = [
    "ARD",
    "OBS",
    "ConstantSubstitution",
    "FullRetraining",
    "KNNSubstitution",
    "NetworkSubstitution",
    "PartialRetraining",
    "ParzenSubstitution",
    "Permutation",
    "Translation",
]
