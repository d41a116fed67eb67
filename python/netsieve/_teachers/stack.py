"""A weighted mean of our networks, boosted trees and extra trees. Each is weighted by its outputs
for folds that it was not fitted on (Wolpert's stacking)."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._base.jobs import run_jobs
from .._base.types import Data, Floats, Indices, Runtime
from .._validation.row_errors import constant_errors, mean_and_variance, relative_to, row_errors
from .ensemble import Ensemble
from .trees import MOST_BOOSTED_OUTPUTS, Boosted, Predictor, extra_trees


class _Gain(NamedTuple):
    performance: float
    standard_errors: float  # on few rows some mix always gains by chance


# Trees join the networks if they gain this much. Rough ones show only a part of it.
_LEAST_GAIN, _LEAST_ROUGH_GAIN = _Gain(0.003, 1.5), _Gain(0.001, 0.0)
# Folds are taken until they hold so many rows: to see whether trees help, and to weigh them.
_PROBING_ROWS, _WEIGHING_ROWS = 500, 1500
_PROBED_ROWS = 4000  # that the rough trees are fitted on
_EXTRA_TREES = 30, 100  # for a fold, and for all rows
_WEIGHT_STEPS = 10


class Stack(NamedTuple):
    networks: Ensemble
    trees: list[Predictor]
    weights: Floats  # the networks' first

    @classmethod
    def over(
        cls, networks: Ensemble, data: Data, folds: Indices, loss: str, seed: int, runtime: Runtime
    ) -> "Stack | None":
        """None where the networks are plainly as good alone."""
        boosts = data.targets.shape[1] <= MOST_BOOSTED_OUTPUTS
        shared = (*data[:4], folds, loss, seed)

        def weighed(
            kinds: list[str], rows: int, least: _Gain
        ) -> tuple[Floats | None, list[list[Any]]]:
            names, sizes = np.unique(folds, return_counts=True)
            used = names[: np.searchsorted(sizes.cumsum(), rows) + 1].tolist()
            parts = [np.flatnonzero(folds == fold) for fold in used]
            held = data.rows(np.concatenate(parts))
            own = np.vstack(networks.for_own_folds([data.features[p] for p in parts], runtime))
            left = np.average(_errors([own], held, loss)[0], weights=held.weights)
            if left < _LEAST_GAIN.performance:
                return None, []
            found = run_jobs(_on_fold, shared, list(product(kinds, used)), runtime)
            by_kind = [found[at : at + len(used)] for at in range(0, len(found), len(used))]
            outputs = [own, *(np.vstack([out for _, out in each]) for each in by_kind)]
            return _weights(np.array(outputs), held, loss, least), [
                [m for m, _ in e] for e in by_kind
            ]

        if weighed(["rough" if boosts else "extra"], _PROBING_ROWS, _LEAST_ROUGH_GAIN)[0] is None:
            return None
        weights, members = weighed(["boosted"] * boosts + ["extra"], _WEIGHING_ROWS, _LEAST_GAIN)
        if weights is None:
            return None
        wanted = [own for own, weight in zip(members, weights[1:], strict=True) if weight]
        trees = run_jobs(_on_all_rows, (*data[:4], seed), wanted, runtime)
        return cls(networks, trees, np.r_[weights[0], weights[1:][weights[1:] > 0]])

    def outputs(self, features: Floats, runtime: Runtime) -> Floats:
        """Through the link."""
        blocks = np.array_split(features, min(runtime.threads, 1 + len(features) // 2000))
        trees = np.hstack(run_jobs(_of_trees, (self.trees,), blocks, Runtime(runtime.threads)))
        each = [self.networks.outputs(features, runtime), *trees]
        return np.asarray(np.einsum("k,kij->ij", self.weights, each))


def _weights(outputs: Floats, held: Data, loss: str, least: _Gain) -> Floats | None:
    """The best on a grid of shares, if they gain enough on the first member alone."""
    steps = np.array(list(product(range(_WEIGHT_STEPS + 1), repeat=len(outputs))))
    grid = steps[steps.sum(axis=1) == _WEIGHT_STEPS] / _WEIGHT_STEPS
    errors = _errors((np.einsum("k,kij->ij", own, outputs) for own in grid), held, loss)
    best = np.average(errors, axis=1, weights=held.weights).argmin()
    gain, variance = mean_and_variance(
        errors[-1] - errors[best], held.weights, np.arange(len(held.targets))
    )
    wanted = max(least.performance, least.standard_errors * variance**0.5)
    return grid[best] if gain >= wanted else None


def _errors(candidates: Iterable[Floats], held: Data, loss: str) -> Floats:
    """(candidates, rows), whose means are 1 − performance."""
    factors = relative_to(constant_errors(held, loss), held.weights)
    errors = (row_errors(own, held.targets, held.link, loss) * factors for own in candidates)
    return np.array([own.sum(axis=1) for own in errors])


def _on_fold(
    features: Floats,
    targets: Floats,
    weights: Floats | None,
    link: str,
    folds: Indices,
    loss: str,
    seed: int,
    job: tuple[str, int],
    runtime: Runtime,
) -> tuple[Boosted | None, Floats]:
    (kind, fold), data = job, Data(features, targets, weights, link)
    fitted, held = (data.rows(np.flatnonzero(side)) for side in (folds != fold, folds == fold))
    if kind == "extra":
        return None, extra_trees(fitted, _EXTRA_TREES[0], seed + fold)(held.features)
    fitted = fitted.sample(_PROBED_ROWS) if kind == "rough" else fitted
    model = Boosted.stopped(fitted, held, loss, seed + fold, kind == "rough")
    return model, model.outputs(held.features)


def _on_all_rows(
    features: Floats,
    targets: Floats,
    weights: Floats | None,
    link: str,
    seed: int,
    folds: list[Any],
    runtime: Runtime,
) -> Predictor:
    data = Data(features, targets, weights, link)
    if folds[0] is None:
        return extra_trees(data, _EXTRA_TREES[1], seed)
    return Boosted.refitted(folds, data).outputs


def _of_trees(trees: list[Predictor], features: Floats, runtime: Runtime) -> Floats:
    return np.array([own(features) for own in trees])
