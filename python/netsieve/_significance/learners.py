"""Fitting one fold's model to the encoded rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from .. import _core
from .._base.runtime import draw_seed
from .._base.types import Data, Floats, Layers, Runtime
from .._data.table import Table
from .._data.targets import Labels, Target
from .._estimators.rbf.estimators import RBFClassifier, RBFRegressor
from .._estimators.training import USUAL_NOISE, Trained, Trainer, noise_of
from .._network import as_model
from .._teachers.black_box import BlackBox
from .._validation.cloning import fitted_clone
from .._validation.splits import deal

# From (rows, features) to (rows, outputs): scaled values, or probabilities.
Predictor: TypeAlias = Callable[[Floats], Floats]

_SMALL, _LARGE = (32,), (32, 16)
_FEW_ROWS = 1500
_LEAST_SCALE = 0.05  # leaves a way back for a feature that the scout missed
_STOPPING_FOLDS = 7  # one in so many of a fold's training rows decides when training stops
_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


@dataclass(frozen=True)
class Perceptron:
    hidden_layer_sizes: tuple[int, ...] | None = None  # by default, to suit the number of rows
    activation: str = "relu"
    classifies: bool | None = None

    def fit(self, data: Data, target: Target, seed: int, runtime: Runtime) -> Predictor:
        """A small scout is trained first. As in the adaptive lasso, each feature is then scaled
        by the scout's weights on it, so the penalty falls on those that it found no use for."""
        rng, (rows, width) = np.random.default_rng(seed), data.features.shape
        trainer = Trainer.of(data, deal(data, _STOPPING_FOLDS, rng) == 0)

        def trained(hidden: tuple[int, ...], scales: Floats, noise: float) -> Trained:
            scaled = trainer.mapped(lambda part: part._replace(features=part.features * scales))
            # A test needs the shape of each effect more than the last digit of the fit.
            usual = trainer.settings(noise)
            (first, *later), errors = scaled.train(
                hidden,
                self.activation,
                draw_seed(rng),
                runtime,
                noise,
                learning_rate=2 * usual.learning_rate,
                patience=max(4, usual.patience // 2),
                input_penalty=2 * usual.input_penalty,
            )
            first = first._replace(weights=first.weights * scales[:, None])
            return Trained((first, *later), errors)

        scout = trained(_SMALL, np.ones(width), USUAL_NOISE)
        norms = np.linalg.norm(scout.layers[0].weights, axis=1)
        hidden = self.hidden_layer_sizes
        if hidden is None:
            hidden = _SMALL if rows < _FEW_ROWS else _LARGE
        scales = np.maximum(norms / (norms.max() or 1.0), _LEAST_SCALE)
        both = scout, trained(hidden, scales, noise_of(scout))
        best = min(both, key=lambda network: network.errors.min())
        return partial(_network_outputs, best.layers, data.link)


@dataclass(frozen=True)
class Cloned:
    estimator: Any
    is_weighted: bool  # by the user, and not merely for merged copies

    @property
    def classifies(self) -> bool:
        return bool(is_classifier(self.estimator))

    def fit(self, data: Data, target: Target, seed: int, runtime: Runtime) -> Predictor:
        X, y, rng = data.features, target.decode(data.targets), np.random.default_rng(seed)
        weights = data.weights if self.is_weighted else None
        estimator = fitted_clone(self.estimator, X, y, weights, data.clusters, rng)
        return partial(_estimator_outputs, estimator, target)


def learner_for(model: Any, n_columns: int, *, is_weighted: bool) -> Perceptron | Cloned:
    """A fitted model has seen the rows to be tested, so only its settings or its shape are used."""
    if model is None:
        return Perceptron()
    if isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model)):
        if is_classifier(model) and not hasattr(model, "predict_proba"):
            raise TypeError(f"a classifier needs predict_proba, which {type(model).__name__} lacks")
        if isinstance(model, Pipeline):  # the columns reach it already encoded
            steps = [isinstance(step, _ENCODERS) for _, step in model.steps]
            model = model[len(steps) - steps[::-1].index(True) :] if any(steps) else model
        return Cloned(model, is_weighted)
    plain = as_model(model, n_columns)
    classifies = isinstance(plain.target, Labels)
    if plain.is_rbf:
        return Cloned(RBFClassifier() if classifies else RBFRegressor(), is_weighted)
    return Perceptron(plain.hidden_layer_sizes, (*plain.activations, "identity")[0], classifies)


def _network_outputs(layers: Layers, link: str, features: Floats) -> Floats:
    return _core.predict(layers, features, link, Runtime(1))


def _estimator_outputs(estimator: Any, target: Target, features: Floats) -> Floats:
    if not isinstance(target, Labels):
        return target.encode(estimator.predict(features))
    if target.is_multilabel:
        return BlackBox(estimator.predict_proba, target, form="probabilities").outputs(
            Table.of(features)
        )
    # A rare class may be missing from the fold.
    outputs: Floats = estimator.predict_proba(features) @ target.encode(estimator.classes_)
    return outputs
