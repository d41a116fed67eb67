"""The relevance methods that take options. Pass an instance as ``method``."""

from ._relevance.methods.curvature import ARD, OBS
from ._relevance.methods.full import FullRetraining
from ._relevance.methods.missing import KNNSubstitution, NetworkSubstitution, ParzenSubstitution
from ._relevance.methods.modification import ConstantSubstitution, Permutation, Translation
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
