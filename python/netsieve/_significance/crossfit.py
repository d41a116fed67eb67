"""A prediction for each row, from a model that saw neither it nor the rest of its cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.types import Data, Floats, Indices
from .._validation.answers import INFLATION
from .learners import Predictor
from .splitting import Folds


@dataclass(frozen=True)
class CrossFit:
    """The tested rows, cluster by cluster. Targets and predictions are (outputs, rows)."""

    features: Floats  # (rows, features)
    targets: Floats
    weights: Floats  # their mean is 1
    clusters: Indices
    link: str
    members: list[tuple[Predictor, Indices]]  # each fold's model, and the rows that it predicts
    inflation: float  # how far the folds' dependence raises the variance of their sum
    is_in_time: bool

    @classmethod
    def of(cls, data: Data, folds: Folds, predictors: Sequence[Predictor]) -> "CrossFit":
        tested = np.concatenate(folds.tests)
        order = np.argsort(folds.clusters[tested], kind="stable")
        places = np.split(np.argsort(order), np.cumsum([len(test) for test in folds.tests])[:-1])
        data = data.rows(tested[order])
        weights = np.ones(len(order)) if data.weights is None else data.weights / data.weights.max()
        return cls(
            data.features,
            data.targets.T.copy(),
            weights / weights.mean(),
            folds.clusters[tested[order]],
            data.link,
            list(zip(predictors, places, strict=True)),
            INFLATION if folds.are_mutual else 1.0,
            folds.is_in_time,
        )

    @cached_property
    def predictions(self) -> Floats:
        outputs: Floats = self.predict(np.empty(0, np.intp), np.empty((1, 0, len(self.weights))))[0]
        return outputs

    def predict(self, own: Indices, draws: Floats) -> Floats:
        """(draws, outputs, rows), with the features ``own`` replaced by each of the draws. A wild
        prediction is cut to the targets' range."""
        outputs = np.empty((len(draws), *self.targets.shape))
        for predictor, rows in self.members:
            features = self.features[rows]
            for output, draw in zip(outputs, draws, strict=True):
                features[:, own] = draw[:, rows].T
                output[:, rows] = predictor(features).T
        return outputs.clip(*self._range)

    @property
    def performance(self) -> float:
        return 1 - self._loss(self.predictions) / self._total_loss

    def noise_profile(self, predictions: Floats) -> Floats:
        """Each row's weighted squared error as the model expects it, up to a common factor."""
        if self.link == "identity":
            return self.weights.copy()
        profile: Floats = (predictions * (1 - predictions) + 1e-12).sum(axis=0) * self.weights
        return profile

    def emphasis(self, predictions: Floats) -> Floats:
        """How much a change of each row's prediction tells: most where a class is rare."""
        if self.link == "identity":
            return np.ones(len(self.weights))
        variances = (predictions * (1 - predictions) + 1e-12).sum(axis=0)
        emphasis: Floats = 1 / (variances + variances.mean() / 2)
        return emphasis

    def performance_per_error(self, drawn: Floats) -> float:
        """The worth of a unit of squared error. For classes it is the rate at which log-loss and
        squared error change together between the predictions ``drawn`` for the same row."""
        if self.link == "identity":
            return 1 / self._total_loss
        shares = self._all_classes(drawn).clip(1e-12)
        mean = shares.mean(axis=0)
        divergence = (shares * np.log(shares / mean)).sum(axis=(0, 1)) @ self.weights
        squares = np.square(drawn - drawn.mean(axis=0)).sum(axis=(0, 1)) @ self.weights
        if squares > 1e-10 * drawn.size:
            return float(divergence / squares / self._total_loss)
        # The models ignore the input. For small changes the rate is 1 / (2 · variance).
        variance = self.noise_profile(self.predictions).mean() / max(1, len(self.targets) - 1)
        return float(0.5 / variance / self._total_loss)

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        return self.targets.min(axis=1, keepdims=True), self.targets.max(axis=1, keepdims=True)

    @cached_property
    def _total_loss(self) -> float:
        return self._loss(np.average(self.targets, 1, self.weights)[:, None])

    def _loss(self, predictions: Floats) -> float:
        if self.link == "identity":
            return float(np.square(self.targets - predictions).sum(axis=0) @ self.weights)
        logs = np.log(self._all_classes(predictions).clip(1e-12))
        return float(-(self._all_classes(self.targets) * logs).sum(axis=0) @ self.weights)

    def _all_classes(self, shares: Floats) -> Floats:
        return shares if self.link == "softmax" else np.concatenate([1 - shares, shares], -2)
