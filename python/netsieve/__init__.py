"""Find the inputs and neurons that a neural network needs, and get the smaller network."""

from . import datasets as datasets
from . import methods as methods
from ._core import __version__ as __version__
from ._import import *  # noqa: F403
from ._mlp import MLPClassifier as MLPClassifier
from ._mlp import MLPRegressor as MLPRegressor
from ._network import Network as Network
from ._quality import *  # noqa: F403
from ._rbf import *  # noqa: F403
from ._relevance.elimination import backward_elimination as backward_elimination
from ._relevance.path import EliminationPath as EliminationPath
from ._relevance.ranking import Relevance as Relevance
from ._relevance.ranking import input_relevance as input_relevance
from ._relevance.stand_ins import StandIn as StandIn
from ._search import *  # noqa: F403
from ._shrinking.result import ShrinkResult as ShrinkResult
from ._shrinking.selector import InputSelector as InputSelector
from ._shrinking.shrink import shrink as shrink
from ._shrinking.stability import Stability as Stability
from ._shrinking.units import prune_units as prune_units
from ._storage import *  # noqa: F403
