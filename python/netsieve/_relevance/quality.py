"""Q: how close the subsets of a backward elimination come to the best ones."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from numbers import Real
from typing import Any

from .. import _core
from .._base.checks import check_count
from .._base.types import Indices, RandomState
from .._data.inputs import Inputs, as_list, find_column
from .methods.common import check_dense
from .methods.fresh import FreshNetworks
from .methods.full import MOST_NETWORKS, FullRetraining
from .path import EliminationPath
from .problem import Problem

__all__ = ["quality", "retrained_performance"]

_MOST_ENUMERATED_INPUTS = 16


def quality(
    path: EliminationPath,
    subset_performance: Callable[[Indices], float],
    *,
    best: Mapping[int, float] | None = None,
) -> dict[int, float]:
    """Q for each size of the path: the performance that its subset allows, over the best that
    any subset of that size allows.

    Parameters
    ----------
    path : EliminationPath
    subset_performance : callable
        Takes ascending indices of X's columns, and gives the performance that they allow: for
        example ``datasets.friedman_performance``, or the result of ``retrained_performance``.
    best : mapping from a size to its best performance, optional
        By default every subset that respects the path's ``groups`` and ``keep`` is tried, for
        up to 16 inputs.
    """
    if not isinstance(path, EliminationPath):
        raise TypeError(f"path must come from backward_elimination, got {type(path).__name__}")
    if not callable(subset_performance):
        raise TypeError("subset_performance must be a function of the columns' indices")
    if best is not None and not isinstance(best, Mapping):
        raise TypeError("best must map each size to its best performance, as in {1: 0.57, 2: 0.71}")
    known: dict[bytes, float] = {}

    def performance(columns: Indices) -> float:
        # One call for each subset, or a noisy estimate could beat its own maximum.
        if (key := columns.tobytes()) not in known:
            known[key] = _finite(f"subset_performance({columns})", subset_performance(columns))
        return known[key]

    sizes = path.sizes.tolist()
    optima = _enumerated(path._inputs, sizes, performance) if best is None else best
    for size in sizes:
        if size not in optima:
            raise ValueError(f"best has no entry for size {size}; it needs each of path.sizes")
        if _finite(f"best[{size}]", optima[size]) <= 0:
            raise ValueError(
                f"Q is undefined at size {size}, where the best performance is "
                f"{optima[size]:.3g}; it must be above 0"
            )
    return {size: performance(path.subset(size)) / float(optima[size]) for size in sizes}


def retrained_performance(
    model: Any,
    X: Any,
    y: Any,
    *,
    validation_data: Any,
    n_networks: int = 100,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> Callable[[Any], float]:
    """A ``subset_performance`` for real data. Given names or indices of X's columns, it trains
    networks on those alone, through joblib, and gives their mean performance. It remembers each
    answer.

    Parameters
    ----------
    model : fitted model
        Gives the architecture and the columns' encoding, but no weights.
    X, y : array or DataFrame
        The training rows. Training is that of ``methods.FullRetraining``.
    validation_data : (X, y) or (X, y, sample_weight)
        The rows on which performance is measured. They play no part in training.
    n_networks : int
        The networks for each subset.
    sample_weight, random_state, n_jobs
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    check_count("n_networks", n_networks, 1, MOST_NETWORKS)
    if validation_data is None:
        raise TypeError("validation_data must be (X, y): rows that play no part in training")
    problem = Problem.of(
        model,
        X,
        y,
        validation_data=validation_data,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
        will_split=True,
    )
    check_dense(problem, FullRetraining.name)
    encoding, known = problem.model.encoding, dict[bytes, float]()

    def subset_performance(columns: Any) -> float:
        chosen = {
            find_column("columns", key, encoding.names) for key in as_list("columns", columns)
        }
        features = encoding.features_of(sorted(chosen))
        if (key := features.tobytes()) not in known:
            ensemble = FreshNetworks(problem, n_networks).ensemble_by_joblib(features)
            known[key] = _core.ensemble_losses([ensemble.listed], problem.test, problem.runtime)[0]
        return known[key]

    return subset_performance


def _enumerated(
    inputs: Inputs, sizes: list[int], performance: Callable[[Indices], float]
) -> dict[int, float]:
    free = sorted(set(range(len(inputs))) - inputs.mandatory)
    if len(free) > _MOST_ENUMERATED_INPUTS:
        raise ValueError(
            f"{len(free)} inputs have too many subsets to try (the limit is "
            f"{_MOST_ENUMERATED_INPUTS}); pass best, the best performance at each size"
        )

    def optimum(size: int) -> float:
        choices = combinations(free, size - len(inputs.mandatory))
        return max(performance(inputs.columns_of([*inputs.mandatory, *c])) for c in choices)

    return {size: optimum(size) for size in sizes}


def _finite(what: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{what} must be a finite number, but is {value!r}")
    return float(value)
