"""Pictures of the results. Each function draws on the axes given, or on new ones, and returns them.

matplotlib is imported only when new axes are needed.
"""

from .bars import plot_relevance, plot_stability
from .curves import plot_elimination, plot_search
from .networks import plot_shrink

__all__ = ["plot_elimination", "plot_relevance", "plot_search", "plot_shrink", "plot_stability"]
