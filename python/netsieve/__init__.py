"""Find the inputs and neurons that a neural network needs, and get the smaller network."""

from ._core import __version__ as __version__
from ._import import *  # noqa: F403
from ._network import Network as Network
from ._rbf import *  # noqa: F403
from ._search import *  # noqa: F403
from ._storage import *  # noqa: F403
