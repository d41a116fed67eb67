"""Find the inputs and neurons that a neural network needs, and get the smaller network."""

import typing as _typing
from importlib import import_module as _import_module

from ._base.legacy import install_moved_modules as _install_moved_modules
from ._core import __version__

if _typing.TYPE_CHECKING:
    from . import datasets, methods
    from ._base.warning import NetsieveWarning
    from ._blocks.prune import prune_model
    from ._blocks.result import PrunedBlock, PruneResult
    from ._blocks.saving import load_pruned
    from ._estimators.mlp import MLPClassifier, MLPRegressor
    from ._estimators.rbf.estimators import RBFClassifier, RBFRegressor
    from ._estimators.saocif import SAOCIFRegressor
    from ._formats.c.footprint import Footprint
    from ._network import Network, QuantizedNetwork, RBFNetwork, as_network, load
    from ._network.series import SeriesNetwork
    from ._relevance.effects import Effects, effects
    from ._relevance.elimination import backward_elimination
    from ._relevance.path import EliminationPath
    from ._relevance.quality import quality, retrained_performance
    from ._relevance.ranking import Relevance, input_relevance
    from ._relevance.stand_ins import StandIn
    from ._search.columns import select_columns
    from ._search.path import SearchPath
    from ._search.strategies import PTA, Swap
    from ._series.result import SeriesResult
    from ._series.shrink import shrink_series
    from ._shrinking.estimators import ShrinkClassifier, ShrinkRegressor
    from ._shrinking.result import ShrinkResult
    from ._shrinking.selector import InputSelector
    from ._shrinking.shrink import shrink
    from ._shrinking.stability import Stability
    from ._shrinking.units import prune_units
    from ._significance.result import Significance
    from ._significance.significance import significance

__all__ = [
    "PTA",
    "Effects",
    "EliminationPath",
    "Footprint",
    "InputSelector",
    "MLPClassifier",
    "MLPRegressor",
    "NetsieveWarning",
    "Network",
    "PruneResult",
    "PrunedBlock",
    "QuantizedNetwork",
    "RBFClassifier",
    "RBFNetwork",
    "RBFRegressor",
    "Relevance",
    "SAOCIFRegressor",
    "SearchPath",
    "SeriesNetwork",
    "SeriesResult",
    "ShrinkClassifier",
    "ShrinkRegressor",
    "ShrinkResult",
    "Significance",
    "Stability",
    "StandIn",
    "Swap",
    "__version__",
    "as_network",
    "backward_elimination",
    "datasets",
    "effects",
    "input_relevance",
    "load",
    "load_pruned",
    "methods",
    "prune_model",
    "prune_units",
    "quality",
    "retrained_performance",
    "select_columns",
    "shrink",
    "shrink_series",
    "significance",
]

# Each name is imported at its first use: the estimators need scikit-learn, which takes a second.
_HOMES = {
    "._base.warning": ("NetsieveWarning",),
    "._blocks.prune": ("prune_model",),
    "._blocks.saving": ("load_pruned",),
    "._blocks.result": ("PruneResult", "PrunedBlock"),
    "._estimators.mlp": ("MLPClassifier", "MLPRegressor"),
    "._estimators.rbf.estimators": ("RBFClassifier", "RBFRegressor"),
    "._estimators.saocif": ("SAOCIFRegressor",),
    "._formats.c.footprint": ("Footprint",),
    "._network": ("Network", "QuantizedNetwork", "RBFNetwork", "as_network", "load"),
    "._relevance.effects": ("Effects", "effects"),
    "._relevance.elimination": ("backward_elimination",),
    "._relevance.path": ("EliminationPath",),
    "._relevance.quality": ("quality", "retrained_performance"),
    "._relevance.ranking": ("Relevance", "input_relevance"),
    "._significance.result": ("Significance",),
    "._significance.significance": ("significance",),
    "._relevance.stand_ins": ("StandIn",),
    "._search.columns": ("select_columns",),
    "._search.path": ("SearchPath",),
    "._search.strategies": ("PTA", "Swap"),
    "._network.series": ("SeriesNetwork",),
    "._series.result": ("SeriesResult",),
    "._series.shrink": ("shrink_series",),
    "._shrinking.estimators": ("ShrinkClassifier", "ShrinkRegressor"),
    "._shrinking.result": ("ShrinkResult",),
    "._shrinking.selector": ("InputSelector",),
    "._shrinking.shrink": ("shrink",),
    "._shrinking.stability": ("Stability",),
    "._shrinking.units": ("prune_units",),
}

if not _typing.TYPE_CHECKING:  # a type checker would take any misspelt name as valid

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), None)
        module = _import_module(home or f".{name}", __name__)
        return globals().setdefault(name, getattr(module, name) if home else module)


def __dir__() -> list[str]:
    return sorted({*__all__, *globals()})


_install_moved_modules()
