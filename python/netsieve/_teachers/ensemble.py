"""Networks fitted on folds. Their average is better than any one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.jobs import run_jobs
from .._base.runtime import draw_seed
from .._base.types import Data, Floats, Indices, Layers, Runtime
from .._data.columns import standardization
from .._estimators.training import FEW_ROWS, USUAL_NOISE, Trainer
from .._validation.row_errors import beats_the_mean
from .._validation.splits import FOLDS, clusters_of, deal, sample
from .screening import has_clear_correlation, sparse_features, standardized, strongest_features

HIDDEN_LAYER_SIZES = (64, 32)
# With fewer rows than this for each feature, a network may miss a sparse answer.
_ROWS_PER_FEATURE = 10
_PROBED_ROWS = 4000


class Recipe(NamedTuple):
    """One way to fit a member."""

    noise: float  # the residuals' size that the penalties assume
    sparse: bool = False  # whether forward selection chooses the features first


class _Job(NamedTuple):
    recipe: Recipe
    fold: int  # on which the network is stopped
    seed: int
    spared: int = -1  # a fold that it does not see at all


class Member(NamedTuple):
    layers: Layers
    features: Indices  # those that the first layer takes
    error: float  # summed over the rows of its fold

    def layers_on(self, features: Indices) -> Layers:
        """The same function of these ascending features, which include its own."""
        first, *later = self.layers
        weights = np.zeros((len(features), first.units))
        weights[np.searchsorted(features, self.features)] = first.weights
        return (first._replace(weights=weights), *later)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Member k is stopped on the rows of the k-th fold, and fitted to the others."""

    members: list[Member]
    link: str
    recipe: Recipe

    @classmethod
    def fit(
        cls,
        data: Data,
        folds: Indices,
        inputs: Sequence[Indices],
        rng: np.random.Generator,
        runtime: Runtime,
        *,
        count: int = FOLDS,
        loss: str = "squared_error",
        recipes: Sequence[Recipe] = (),
    ) -> "Ensemble":
        """The first ``count`` members, by the recipe whose members do best on their folds.
        ``inputs`` lists each input's features."""
        recipes = recipes or _recipes(*data.features.shape)
        seeds = {fold: draw_seed(rng) for fold in np.unique(folds)[:count].tolist()}
        jobs = [_Job(recipe, fold, seed) for recipe in recipes for fold, seed in seeds.items()]
        fitted = run_jobs(_member, (*data[:4], folds, inputs, loss), jobs, runtime)
        rivals = (
            cls(fitted[index * len(seeds) :][: len(seeds)], data.link, recipe)
            for index, recipe in enumerate(recipes)
        )
        return min(rivals, key=lambda ensemble: ensemble.error)

    @property
    def error(self) -> float:
        return sum(member.error for member in self.members)

    @property
    def features(self) -> Indices:
        """Those that any member takes."""
        return np.unique(np.concatenate([member.features for member in self.members]))

    def refitted(
        self,
        data: Data,
        folds: Indices,
        inputs: Sequence[Indices],
        rng: np.random.Generator,
        runtime: Runtime,
        loss: str,
    ) -> "Ensemble":
        """Fitted anew without the inputs that do not help on the members' own folds, if that
        lowers the error. All members fit much the same noise in those, so averaging keeps it."""
        helpful = self._helpful(data, folds, inputs, Runtime(runtime.threads))
        if not 0 < len(helpful) < len(self.features):
            return self
        places = np.full(data.features.shape[1], -1)
        places[helpful] = np.arange(len(helpful))
        own = [places[part][places[part] >= 0] for part in inputs]
        recipes = [self.recipe._replace(sparse=False)]
        new = self.fit(data.columns(helpful), folds, own, rng, runtime, loss=loss, recipes=recipes)
        members = [member._replace(features=helpful[member.features]) for member in new.members]
        return replace(new, members=members) if new.error < self.error else self

    def on(self, features: Indices) -> "Ensemble":
        """The same ensemble, for tables that hold only these ascending features."""
        members = [m._replace(features=np.searchsorted(features, m.features)) for m in self.members]
        return replace(self, members=members)

    def outputs(self, features: Floats, runtime: Runtime) -> Floats:
        """The members' average, through the link."""
        each = [self._outputs(member, features, runtime) for member in self.members]
        return np.asarray(np.mean(each, axis=0))

    def for_own_folds(self, parts: Sequence[Floats], runtime: Runtime) -> list[Floats]:
        """The first members' outputs, each for the features of the fold that it was stopped on."""
        return [self._outputs(m, own, runtime) for m, own in zip(self.members, parts, strict=False)]

    def out_of_fold(
        self,
        data: Data,
        folds: Indices,
        inputs: Sequence[Indices],
        runtime: Runtime,
        loss: str = "squared_error",
    ) -> tuple[Indices, Floats]:
        """The rows by fold, with outputs from new networks of the same recipe that were neither
        fitted to them nor stopped on them. A member's own outputs would not do: on a small fold,
        its best epoch makes noise look learned."""
        names = np.unique(folds).tolist()
        if len(names) < 3:
            return np.zeros(0, np.intp), data.targets[:0]
        jobs = [_Job(self.recipe, names[at - 1], at, fold) for at, fold in enumerate(names)]
        fitted = run_jobs(_member, (*data[:4], folds, inputs, loss), jobs, runtime)
        parts = [np.flatnonzero(folds == fold) for fold in names]
        pairs = zip(fitted, parts, strict=True)
        outputs = [self._outputs(member, data.features[rows], runtime) for member, rows in pairs]
        return np.concatenate(parts), np.concatenate(outputs)

    def _helpful(
        self, data: Data, folds: Indices, inputs: Sequence[Indices], runtime: Runtime
    ) -> Indices:
        """The features of the inputs whose replacement by their mean costs more than a standard
        error. Unlike a relevance, that spares both of two duplicates."""
        means = standardization(data.features, data.weights)[0]
        owners = np.empty(len(means), np.intp)
        for index, part in enumerate(inputs):
            owners[part] = index
        losses, variances = np.zeros((2, len(inputs)))
        for member, fold in zip(self.members, np.unique(folds), strict=False):
            held = data.rows(np.flatnonzero(folds == fold)).columns(member.features)
            if np.ptp(held.targets, axis=0).any():
                used = np.unique(owners[member.features])
                groups: list[list[int]] = [[]]  # the baseline
                groups += [np.flatnonzero(owners[member.features] == i).tolist() for i in used]
                trial = (member.layers, held, groups)
                _, lost, errors = _core.constant_losses(
                    trial, means[member.features].tolist(), runtime
                )
                losses[used] += lost
                variances[used] += np.square(errors)
        return self.features[(losses > np.sqrt(variances))[owners[self.features]]]

    def _outputs(self, member: Member, features: Floats, runtime: Runtime) -> Floats:
        own = features.take(member.features, axis=1)
        return _core.predict(member.layers, own, self.link, runtime)


def is_learnable(data: Data, rng: np.random.Generator, runtime: Runtime) -> bool:
    """Whether the features tell anything of the targets on unseen rows. Training networks on folds
    can show it, but is left for last."""
    is_independent = clusters_of(data).max() + 1 == len(data.targets)
    for most in (_PROBED_ROWS // 8, _PROBED_ROWS):
        some = sample(data, most, rng)
        if not some.features.size or (is_independent and has_clear_correlation(some)):
            return True
    targets = standardized(some.targets, some.weights) if data.link == "identity" else some.targets
    some = some._replace(features=standardized(some.features, some.weights), targets=targets)
    folds, inputs = deal(some, FOLDS, rng), list(np.arange(some.features.shape[1])[:, None])
    if len(np.unique(folds)) < 3:
        return True
    ensemble = Ensemble.fit(some, folds, inputs, rng, runtime, count=1)
    order, outputs = ensemble.out_of_fold(some, folds, inputs, runtime)
    return beats_the_mean(outputs, some.rows(order), "squared_error")


def _recipes(rows: int, width: int) -> list[Recipe]:
    recipes = [Recipe(USUAL_NOISE)]
    if rows < FEW_ROWS:
        recipes.append(Recipe(USUAL_NOISE / 10))
    if rows < _ROWS_PER_FEATURE * width:
        recipes.append(Recipe(USUAL_NOISE / 2, sparse=True))
    return recipes


def usable_features(data: Data, inputs: Sequence[Indices]) -> Indices:
    """All features or, if they outnumber the rows, the strongest for half as many as the rows."""
    rows, width = data.features.shape
    return np.arange(width) if width <= rows else strongest_features(data, inputs, rows // 2)


def _member(
    features: Floats,
    targets: Floats,
    weights: Floats | None,
    link: str,
    folds: Indices,
    inputs: Sequence[Indices],
    loss: str,
    job: _Job,
    runtime: Runtime,
) -> Member:
    (recipe, fold, seed, spared), data = job, Data(features, targets, weights, link)
    fitted = data.rows(np.flatnonzero((folds != fold) & (folds != spared)))
    held = data.rows(np.flatnonzero(folds == fold))
    # Chosen without the member's own fold, or noise would look like something learned.
    chosen = sparse_features(fitted) if recipe.sparse else usable_features(fitted, inputs)
    trainer = Trainer(fitted.columns(chosen), held.columns(chosen), loss)
    trained = trainer.train(HIDDEN_LAYER_SIZES, "relu", seed, runtime, recipe.noise)
    return Member(trained.layers, chosen, float(trained.errors.min()) * len(held.targets))
