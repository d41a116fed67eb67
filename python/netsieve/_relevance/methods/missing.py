"""Missing values: the performance lost when an input is estimated from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ... import _core
from ..._base.checks import check_count, check_number
from ..._base.pickling import public_in
from ..._base.runtime import draw_seed
from ..._base.types import Indices, Layers, Moments, Runtime, Task, as_layers
from ..._estimators.mlp import check_layer_sizes
from ..._estimators.training import initial_layers
from ..problem import Method, Problem, Scores, Stage
from .common import Trial, advance, as_scores, deviations, one_hot_blocks, weighted_rows
from .fresh import trained_in_turn, trainer_for
from .standard import Standardization, StandardUnits


class ContinuesLinearly(Method):
    """The first layer takes over each removed input's linear estimate."""

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        # Projections nest, so starting from the original network equals going step by step.
        layers = _core.linear_reduce(
            problem.model.layers, problem.moments, kept.tolist(), problem.runtime
        )
        return Stage(kept, as_layers(layers))


@dataclass(frozen=True)
class LinearSubstitution(ContinuesLinearly):
    """Replace the input by its least-squares estimate from the others."""

    name: ClassVar[str] = "linear_substitution"

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        features, (means, covariance) = stage.features, problem.moments
        moments = Moments(means[features], covariance[features[:, None], features])
        trial = Trial.of(problem, stage, groups)
        return as_scores(_core.linear_losses(trial, moments, problem.runtime))


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class KNNSubstitution(ContinuesLinearly):
    """Replace the input by its mean over the nearest training rows. The score is the performance
    lost. Distances are between the other inputs, standardised.

    Parameters
    ----------
    n_neighbors : int
        Rows that tie with the last count too. A row is never its own neighbour.
    max_samples : int
        Neighbours are sought among at most this many training rows, drawn at random.
    """

    n_neighbors: int = 10
    max_samples: int = 2000
    name: ClassVar[str] = "knn_substitution"

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_count("max_samples", self.max_samples, 2)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        return _by_neighbours(problem, stage, groups, self.max_samples, count=self.n_neighbors)


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class ParzenSubstitution(ContinuesLinearly):
    """Replace the input by its mean over the other training rows, weighed by a Gaussian window on
    the other inputs. The score is the performance lost.

    Parameters
    ----------
    bandwidth : float, optional
        The window's width in standard deviations; by default Scott's rule,
        ``rows ** (-1 / (inputs + 4))``.
    max_samples : int
        The mean is over at most this many training rows, drawn at random.
    """

    bandwidth: float | None = None
    max_samples: int = 2000
    name: ClassVar[str] = "parzen_substitution"

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            check_number("bandwidth", self.bandwidth, 0, 1e100, strict=True)
        check_count("max_samples", self.max_samples, 2)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        return _by_neighbours(problem, stage, groups, self.max_samples, bandwidth=self.bandwidth)


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class NetworkSubstitution(ContinuesLinearly):
    """Replace the input by the output of a network trained to estimate it from the others. The
    score is the performance lost.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The estimating networks' tanh layers.
    """

    hidden_layer_sizes: int | Sequence[int] = (16,)
    name: ClassVar[str] = "network_substitution"
    trains: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_layer_sizes(self.hidden_layer_sizes)

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        trial = _with_removed_missing(problem, stage, groups)
        found = self._imputers(problem, [np.array(part) for part in trial.changed if part])
        imputers = [next(found) if trial.changed[0] else None]
        for imputer in found:
            imputers.append(imputer)
            advance(problem, 1)
        return as_scores(_core.imputer_losses(trial, imputers, Runtime(problem.runtime.threads)))

    def _imputers(self, problem: Problem, gaps: list[Indices]) -> Iterator[Layers]:
        """For each set of missing features, a network from all features to those."""
        scaling, everything = _scaling(problem), problem.original.features
        hidden = check_layer_sizes(self.hidden_layer_sizes)
        data = problem.train._replace(targets=problem.train.features, link="identity")

        def task(missing: Indices) -> Task:
            rng, known = np.random.default_rng(problem.seed), np.setdiff1d(everything, missing)
            copy_rows = partial(StandardUnits(scaling, scaling).data, data, known, outputs=missing)
            layers = initial_layers((len(known), *hidden, len(missing)), "tanh", rng)
            return trainer_for(data, copy_rows, rng).task(layers, draw_seed(rng))

        outcomes = trained_in_turn(map(task, gaps), problem.runtime)
        for missing, ((first, *later), _) in zip(gaps, outcomes, strict=True):
            weights = np.zeros((len(everything), first.units))
            weights[np.setdiff1d(everything, missing)] = first.weights
            layers = (first._replace(weights=weights), *later)
            yield StandardUnits(scaling, scaling.columns(missing)).stage(layers, everything).layers


def _scaling(problem: Problem) -> Standardization:
    return Standardization(problem.moments.means, deviations(problem))


def _with_removed_missing(problem: Problem, stage: Stage, groups: list[Indices]) -> Trial:
    """No weights can hold a curved estimate, so every step goes back to the original network,
    and estimates the inputs removed so far as well."""
    removed = np.setdiff1d(problem.original.features, stage.features)
    changed = [removed, *(np.union1d(removed, group) for group in groups)]
    return Trial(problem.model.layers, problem.test, [part.tolist() for part in changed])


def _by_neighbours(
    problem: Problem,
    stage: Stage,
    groups: list[Indices],
    most_rows: int,
    *,
    count: int | None = None,
    bandwidth: float | None = None,
) -> Scores:
    rows = weighted_rows(problem.train)
    if len(rows) < 2:
        raise ValueError("X needs at least two rows of positive weight to have neighbours")
    if len(rows) > most_rows:
        rows = np.sort(np.random.default_rng(problem.seed).choice(rows, most_rows, replace=False))
    trial, scales = _with_removed_missing(problem, stage, groups), _scaling(problem).inverse
    for block in one_hot_blocks(problem):
        scales[block] = 1.0  # two categories then lie as far apart as two typical numbers
    scales[trial.changed[0]] = 0.0
    reference = problem.train, rows.astype(np.uintp), problem.test is problem.train, scales.tolist()
    return as_scores(_core.neighbour_losses(trial, reference, count, bandwidth, problem.runtime))
