"""Pruning hidden units."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.checks import check_number
from .._base.runtime import progress
from .._base.types import as_layers
from .._data.table import Table
from .._estimators.mlp import check_layer_sizes
from .._model.model import Model
from .._network import as_model, network_of
from .._network.network import Network
from .._relevance.path import ROUNDING
from .._relevance.problem import Problem


def prune_units(
    model: Any,
    X: Any,
    y: Any,
    *,
    hidden_layer_sizes: int | Sequence[int] | None = None,
    max_drop: float = 0.01,
    validation_data: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Network:
    """The model with fewer hidden units, its later layers repaired by least squares.

    Parameters
    ----------
    model : fitted model
        Anything that ``as_network`` accepts.
    X, y : array or DataFrame
        The rows on which units are chosen and layers repaired.
    hidden_layer_sizes : int or sequence of int, optional
        The units to keep in each layer. Without it, the least relevant units of the whole
        network go first, for as long as the performance stays within ``max_drop``.
    max_drop : float
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows on which ``max_drop`` is measured; by default X and y.
    sample_weight, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    network, table = as_model(model), Table.of(X)
    max_drop = check_number("max_drop", max_drop)
    sizes = None if hidden_layer_sizes is None else _checked_sizes(hidden_layer_sizes, network)
    problem = Problem.of(
        network_of(network),
        table,
        y,
        validation_data=validation_data,
        sample_weight=sample_weight,
        random_state=0,
        n_jobs=n_jobs,
    )
    layers, data = problem.model.layers, problem.train
    with progress(problem.runtime, verbose, "pruning", None, "step") as runtime:
        if sizes is None:
            floor = problem.performance(problem.original) - max_drop - ROUNDING
            pruned = _core.prune_by_competition(layers, data, 0, problem.test, floor, runtime)
        else:
            pruned = _core.prune_to_sizes(layers, data, sizes, runtime)
    # Back from the order of X's columns to the model's own.
    first, *later = as_layers(pruned)
    positions = (p for p in network.encoding.locate(table) if p is not None)
    first = first._replace(weights=first.weights[problem.model.encoding.features_of(positions)])
    return network_of(network.reduced(range(len(network.encoding.columns)), (first, *later)))


def _checked_sizes(wanted: Any, network: Model) -> list[int]:
    sizes, present = check_layer_sizes(wanted), network.hidden_layer_sizes
    if len(sizes) != len(present) or any(a > b for a, b in zip(sizes, present, strict=True)):
        raise ValueError(
            f"hidden_layer_sizes is {sizes}, but the model's are {present}; give one size for "
            "each layer, and none larger"
        )
    return list(sizes)
