"""What a relevance method is given, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _core
from .._base.pickling import part
from .._base.runtime import draw_seed, generator_for, runtime_for
from .._base.types import Data, Floats, Indices, Layers, Moments, RandomState, Runtime
from .._base.warning import warn_user
from .._data.encoding import Encoding
from .._data.inputs import check_width
from .._data.table import Table
from .._data.targets import LOGITS_HINT
from .._model.model import Model
from .._network import as_model
from .._validation.grouping import find_grouping

# A network that has learned nothing still fits a little of the noise.
LEAST_PERFORMANCE = 0.01


@dataclass(frozen=True, eq=False)
class Problem:
    """A model whose columns are X's own, and the encoded rows."""

    model: Model
    train: Data  # the rows on which weights are refitted
    test: Data  # the rows that measure performance; ``train`` itself without validation data
    runtime: Runtime
    seed: int
    # Each feature is taken to hold this share of its variance as noise of its own.
    shrinkage: float = 0.0

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        validation_data: Any = None,
        sample_weight: Any = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        will_split: bool = False,
    ) -> "Problem":
        table = Table.of(X)
        model = as_model(model, table.n_columns).aligned(table)
        check_width(model.encoding.width)
        train = model.encode(table, y, sample_weight)
        if will_split:
            train = train._replace(clusters=find_grouping(table, model.encoding, train).clusters)
        test = train if validation_data is None else model.encode_validation(validation_data)
        seed = draw_seed(generator_for(random_state))
        problem = cls(model, train, test, runtime_for(n_jobs), seed)
        problem.warn_unless_learned()
        return problem

    @cached_property
    def moments(self) -> Moments:
        means, covariance = _core.input_moments(self.train, self.runtime)
        np.fill_diagonal(covariance, covariance.diagonal() * (1 + self.shrinkage))
        return Moments(means, covariance)

    @cached_property
    def original(self) -> "Stage":
        return Stage(np.arange(self.train.features.shape[1]), self.model.layers)

    @cached_property
    def full_performance(self) -> float:
        return self.performance(self.original)

    def performance(self, stage: "Stage") -> float:
        return _core.performance(stage.layers, self.test, stage.features.tolist(), self.runtime)[0]

    def warn_unless_learned(self) -> None:
        performance = self.full_performance
        if performance < LEAST_PERFORMANCE:
            hides_labels = self.train.link == "identity" and len(np.unique(self.train.targets)) == 2
            remedy = "train it better, and check that X and y are in the units that it takes"
            warn_user(
                f"the network has not beaten the mean (its performance is {performance:.3f}), so "
                f"what it needs says little about the task; {remedy}"
                + (f"; {LOGITS_HINT}" if hides_labels else ""),
            )


@part
@dataclass(frozen=True, eq=False)
class Stage:
    """A usable network on some of the features."""

    features: Indices  # ascending columns of the problem's features
    layers: Layers
    notes: Any = field(default=None, repr=False)  # whatever else a method carries along
    encoding: Encoding | None = None  # of its own columns, once their curves have been changed

    def without_notes(self) -> "Stage":
        return replace(self, notes=None)

    def model_from(self, top: Model) -> Model:
        """The stage on its own columns. ``top`` is the problem's model."""
        columns = np.unique(np.searchsorted(top.encoding.starts, self.features, side="right") - 1)
        model = top.reduced(columns.tolist(), self.layers)
        return model if self.encoding is None else replace(model, encoding=self.encoding)

    def features_among(self, top: Model, features: Floats) -> Floats:
        """What its first layer takes, for rows that have these features in ``top``."""
        own = features.take(self.features, axis=1)
        if self.encoding is None:
            return own
        return self.encoding.rebent(own, replace(self, encoding=None).model_from(top).encoding)

    def positions(self, features: Indices) -> Indices:
        """Which rows of the first layer's weights belong to these features."""
        return np.searchsorted(self.features, features)


class Scores(NamedTuple):
    baseline: float  # the performance with all of the stage's features
    values: Floats  # for each group; higher is more relevant
    stderr: Floats | None = None


class Method(ABC):
    """A way to score inputs, and to go on without some of them."""

    name: ClassVar[str]
    unit: ClassVar[str] = "performance"
    trains: ClassVar[bool] = False  # whether it holds rows out, to stop networks on

    def _begin(self, problem: Problem) -> Stage:
        """The stage with every feature."""
        return problem.original

    def _begin_scoring(self, problem: Problem) -> Stage:
        """As much of that stage as ``_score`` reads."""
        return self._begin(problem)

    @abstractmethod
    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        """Score each group: a non-empty, ascending part of ``stage.features``. Progress on
        ``problem.runtime`` counts groups."""

    @abstractmethod
    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        """The stage on ``kept``: an ascending part of ``stage.features``, perhaps empty."""
