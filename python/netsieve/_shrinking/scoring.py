"""A judge that measures by a scikit-learn scorer."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from .. import _core
from .._base.types import Floats, Runtime
from .._data.table import Table
from .._data.targets import Labels
from .._model.model import Model
from .._relevance.problem import Stage
from .._validation.splits import deal
from .judge import Judge, Verdict, t_quantile
from .split import Part

_JACKKNIFE_GROUPS = 10


def checked_scorer(scoring: Any) -> Any:
    if not isinstance(scoring, str) and not callable(scoring):
        raise TypeError(f"scoring must be a scikit-learn scorer or its name, got {scoring!r}")
    if getattr(scoring, "__module__", "").startswith("sklearn.metrics._") and hasattr(
        scoring, "__name__"
    ):
        raise TypeError(f"scoring is a metric; wrap it as make_scorer({scoring.__name__})")
    return get_scorer(scoring)


def score_of(network: Any, scoring: Any, X: Any, y: Any) -> float:
    """The score of anything with ``predict``, ``predict_proba`` and ``classes``."""
    estimator = (_Regressor if network.classes is None else _Classifier)(network)
    return float(checked_scorer(scoring)(estimator, X, y))


class ScorerJudge(Judge):
    """A score need not be a mean over rows, so its variance comes from the jackknife, which
    leaves out a tenth of the rows at a time."""

    def __init__(
        self,
        scoring: Any,
        part: Part,
        model: Model,
        reference: Callable[[Table], Floats],
        runtime: Runtime,
    ) -> None:
        self._scorer, self._model, self._runtime = checked_scorer(scoring), model, runtime
        self.measure = scoring if isinstance(scoring, str) else "score"
        rng = np.random.default_rng(0)
        groups = deal(
            part.encoded_for(model)._replace(clusters=part.clusters), _JACKKNIFE_GROUPS, rng
        )
        rests = (np.flatnonzero(groups != group) for group in np.unique(groups))
        self._parts = [part, *(part.take(rows) for rows in rests if len(rows))]
        self._reference = self._scores(reference)
        self.full_performance = float(self._reference[0])
        if not math.isfinite(self.full_performance):
            raise ValueError(f"scoring gives {self.full_performance} for the full model")

    def verdict(self, stage: Stage) -> Verdict:
        def outputs(table: Table) -> Floats:
            features = self._model.encoding.transform(table, warn=False).take(
                stage.features, axis=1
            )
            return _core.predict(stage.layers, features, self._model.target.link, self._runtime)

        scores = self._scores(outputs)
        loss, *others = (self._reference - scores).tolist()
        others = [value for value in others if math.isfinite(value)]
        freedom = len(others) - 1
        margin = (
            t_quantile(freedom) * math.sqrt(freedom * np.var(others)) if freedom > 0 else np.inf
        )
        return Verdict(float(scores[0]), loss, loss, loss - margin, loss + margin, margin)

    def _scores(self, outputs: Callable[[Table], Floats]) -> Floats:
        target = self._model.target
        estimator = (_Classifier if isinstance(target, Labels) else _Regressor)(
            _Decoded(outputs, target)
        )
        scores = []
        for part in self._parts:
            weights = {} if part.weights is None else {"sample_weight": part.weights}
            scores.append(self._scorer(estimator, part.table.source, part.y, **weights))
        return np.array(scores, np.float64)


class _Decoded(NamedTuple):
    """A function that gives outputs, with a network's methods."""

    outputs: Callable[[Table], Floats]
    target: Any

    @property
    def classes(self) -> Any:
        return self.target.classes

    def predict(self, X: Any) -> Any:
        return self.target.decode(self.outputs(Table.of(X)))

    def predict_proba(self, X: Any) -> Any:
        return self.target.probabilities(self.outputs(Table.of(X)))


class _Estimator(BaseEstimator):
    """A network in the form that a scorer calls."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def predict(self, X: Any) -> Any:
        return self.network.predict(X)


class _Regressor(RegressorMixin, _Estimator):
    pass


class _Classifier(ClassifierMixin, _Estimator):
    @property
    def classes_(self) -> Any:
        return self.network.classes

    def predict_proba(self, X: Any) -> Any:
        return self.network.predict_proba(X)
