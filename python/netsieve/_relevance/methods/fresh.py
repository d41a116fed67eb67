"""Many networks trained from random weights, side by side."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..._base.jobs import run_jobs
from ..._base.runtime import draw_seed
from ..._base.types import Data, Floats, Indices, Layers, Runtime, Task
from ..._estimators.training import FEW_ROWS, Trained, Trainer, initial_layers, train_each
from ..._validation.splits import hold_out
from ..problem import Problem, Stage
from .standard import StandardUnits

# Tasks wait in memory, each with its copy of the table, until they hold this many values.
_BATCH_VALUES = 20_000_000


def trainer_for(
    data: Data, copy_rows: Callable[[Indices], Data], rng: np.random.Generator
) -> Trainer:
    fitted, held = hold_out(data, 0.2 if len(data.features) < FEW_ROWS else 0.1, rng)
    return Trainer(copy_rows(fitted), copy_rows(held) if len(held) else None)


def trained_in_turn(tasks: Iterator[Task], runtime: Runtime) -> Iterator[Trained]:
    """Train the tasks in batches that fill the threads without filling the memory."""
    for first in tasks:
        values = first.data.features.size + sum(layer.weights.size for layer in first.layers)
        size = int(np.clip(_BATCH_VALUES // (values + 1), runtime.threads, 32 * runtime.threads))
        yield from train_each([first, *islice(tasks, size - 1)], Runtime(runtime.threads))


class Retrained(NamedTuple):
    """Networks on the same features, the best on its own held-out rows first."""

    members: list[Layers]
    features: Indices

    @property
    def listed(self) -> tuple[list[Layers], list[int]]:
        return self.members, self.features.tolist()

    @property
    def best(self) -> Stage:
        return Stage(self.features, self.members[0])


@dataclass(frozen=True)
class FreshNetworks:
    """Trains networks of the problem's architecture on subsets of its features. The i-th network
    of every subset has the same held-out rows, first weights and batches, so that comparisons
    between subsets hold as little noise as they can."""

    problem: Problem
    count: int

    def ensembles(self, subsets: list[Indices]) -> Iterator[Retrained]:
        problem, units = self.problem, StandardUnits.of(self.problem)
        recipe = _Recipe(problem.model.layers, units, problem.seed)
        indices = range(self.count)
        tasks = (recipe.task(problem.train, subset, i) for subset in subsets for i in indices)
        outcomes = trained_in_turn(tasks, problem.runtime)
        for subset in subsets:
            yield recipe.ensemble(islice(outcomes, self.count), subset)

    def ensemble_by_joblib(self, subset: Indices) -> Retrained:
        """The same networks, each a job that a cluster can take."""
        problem, units = self.problem, StandardUnits.of(self.problem)
        recipe = _Recipe(problem.model.layers, units, problem.seed)
        shared, runtime = (*problem.train, recipe, subset), Runtime(problem.runtime.threads)
        return recipe.ensemble(run_jobs(_trained, shared, range(self.count), runtime), subset)


@dataclass(frozen=True)
class _Recipe:
    """All that makes the i-th network of a subset, but the rows."""

    shape: Layers
    units: StandardUnits
    seed: int

    def task(self, data: Data, subset: Indices, index: int) -> Task:
        sizes = [len(self.shape[0].weights), *(layer.units for layer in self.shape)]
        rng = np.random.default_rng([self.seed, index])
        drawn = zip(initial_layers(sizes, "identity", rng), self.shape, strict=True)
        first, *later = (new._replace(activation=old.activation) for new, old in drawn)
        # Glorot's bound for the narrower layer.
        gain = math.sqrt((sizes[0] + sizes[1]) / max(len(subset) + sizes[1], 1))
        first = first._replace(weights=first.weights[subset] * gain)
        trainer = trainer_for(data, partial(self.units.data, data, subset), rng)
        return trainer.task((first, *later), draw_seed(rng))

    def ensemble(self, members: Iterable[Trained], subset: Indices) -> Retrained:
        ranked = sorted(members, key=lambda one: one.errors.min())
        return Retrained([self.units.stage(one.layers, subset).layers for one in ranked], subset)


def _trained(
    features: Floats,
    targets: Floats,
    weights: Floats | None,
    link: str,
    clusters: Indices | None,
    recipe: _Recipe,
    subset: Indices,
    index: int,
    runtime: Runtime,
) -> Trained:
    task = recipe.task(Data(features, targets, weights, link, clusters), subset, index)
    return train_each([task], runtime)[0]
