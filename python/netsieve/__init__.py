"""Find the inputs and neurons that a neural network needs, and get the smaller network."""

from . import datasets, methods
from ._core import __version__
from ._import import as_network
from ._mlp import MLPClassifier, MLPRegressor
from ._network import Network
from ._quality import quality, retrained_performance
from ._rbf import RBFClassifier, RBFNetwork, RBFRegressor
from ._relevance.elimination import backward_elimination
from ._relevance.path import EliminationPath
from ._relevance.ranking import Relevance, input_relevance
from ._relevance.stand_ins import StandIn
from ._search import PTA, SAOCIFRegressor, SearchPath, Swap, select_columns
from ._shrinking.result import ShrinkResult
from ._shrinking.selector import InputSelector
from ._shrinking.shrink import shrink
from ._shrinking.stability import Stability
from ._shrinking.units import prune_units
from ._storage import load

__all__ = [
    "PTA",
    "EliminationPath",
    "InputSelector",
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "RBFClassifier",
    "RBFNetwork",
    "RBFRegressor",
    "Relevance",
    "SAOCIFRegressor",
    "SearchPath",
    "ShrinkResult",
    "Stability",
    "StandIn",
    "Swap",
    "__version__",
    "as_network",
    "backward_elimination",
    "datasets",
    "input_relevance",
    "load",
    "methods",
    "prune_units",
    "quality",
    "retrained_performance",
    "select_columns",
    "shrink",
]
