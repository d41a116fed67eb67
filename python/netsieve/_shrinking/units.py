"""Pruning hidden units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import ROUNDING, check_number
from .._base.runtime import progress, runtime_for
from .._base.types import Layers, Runtime, as_layers
from .._base.warning import warns_once
from .._data.table import Table
from .._estimators.mlp import check_layer_sizes
from .._model.model import Model
from .._network import as_model, network_of
from .._network.network import Network
from .._relevance.problem import Problem, Stage
from .._teachers.distillation import SAMPLED_ROWS
from .._validation.grouping import find_grouping
from .._validation.judge import ErrorJudge
from .._validation.parts import given_part
from .._validation.splits import FOLDS, hold_out
from .slimming import descend, pruned
from .teacher import own_transfer

_MOST_ROWS = 40_000
_ROWS_PER_UNIT = 8


@warns_once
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
        network go first, for as long as the loss on new rows can be shown to be within
        ``max_drop``.
    max_drop : float
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows that judge ``max_drop``. By default a fifth of X's, which then repair nothing.
    sample_weight, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    table = Table.of(X)
    network = as_model(model, table.n_columns)
    max_drop = check_number("max_drop", max_drop)
    sizes = None if hidden_layer_sizes is None else _checked_sizes(hidden_layer_sizes, network)
    aligned, runtime = network.aligned(table), runtime_for(n_jobs)
    data = aligned.encode(table, y, sample_weight)
    held = None if validation_data is None else given_part(validation_data, aligned)
    if held is None and sizes is None:
        data = data._replace(clusters=find_grouping(table, aligned.encoding, data).clusters)
    test = data if held is None else held.encoded_for(aligned)
    problem = Problem(aligned, data, test, runtime, seed=0)
    problem.warn_unless_learned()
    with progress(runtime, verbose, "pruning", None, "step") as bar:
        if sizes is None:
            layers = _within(replace(problem, runtime=bar), max_drop)
        else:
            layers = as_layers(_core.prune_to_sizes(aligned.layers, data, sizes, bar))
    # Back from the order of X's columns to the model's own.
    first, *later = layers
    positions = (p for p in network.encoding.locate(table) if p is not None)
    first = first._replace(weights=first.weights[aligned.encoding.features_of(positions)])
    return network_of(network.reduced(range(len(network.encoding.columns)), (first, *later)))


def _within(problem: Problem, max_drop: float) -> Layers:
    """The smallest network that the judge vouches for, repaired to the model's own predictions."""
    model, rng = problem.model, np.random.default_rng(problem.seed)
    quiet = Runtime(problem.runtime.threads)
    fitted, judged = problem.train.sample(_MOST_ROWS), problem.test
    if problem.test is problem.train:
        rest, held = map(fitted.rows, hold_out(fitted, 1 / FOLDS, rng))
        # Too few rows to split are judged where they were fitted.
        if len(held.targets) and np.ptp(held.targets, axis=0).any():
            fitted, judged = rest, held
    judged = judged.sample(len(judged.targets))
    transfer = own_transfer(model, fitted, rng, quiet)
    widest = max(model.hidden_layer_sizes, default=0)
    count = max(len(fitted.targets), SAMPLED_ROWS, _ROWS_PER_UNIT * widest)
    transfer = transfer.rows(np.arange(min(count, len(transfer.targets))))
    outputs = _core.predict(model.layers, judged.features, judged.link, quiet)
    judge = ErrorJudge(judged, model.target, "squared_error", outputs, outputs)
    floor = model.performance(problem.test, quiet) - max_drop - ROUNDING

    def accepts(stage: Stage) -> bool:
        own = _core.predict(stage.layers, judged.features, judged.link, quiet)
        if not judge.verdict(own).vouches_for(max_drop):
            return False
        return (
            replace(model, layers=stage.layers, posterior=None).performance(problem.test, quiet)
            >= floor
        )

    def smaller(stage: Stage, units: int) -> Stage:
        return Stage(stage.features, pruned(stage.layers, transfer, units, problem.runtime))

    return descend(problem.original, smaller, accepts).layers


def _checked_sizes(wanted: Any, network: Model) -> list[int]:
    sizes, present = check_layer_sizes(wanted), network.hidden_layer_sizes
    if len(sizes) != len(present) or any(a > b for a, b in zip(sizes, present, strict=True)):
        raise ValueError(
            f"hidden_layer_sizes is {sizes}, but the model's are {present}; give one size for "
            "each layer, and none larger"
        )
    return list(sizes)
