"""Boosted and extra trees on encoded rows, which give their outputs as a network would."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from threadpoolctl import ThreadpoolController

from .._base.types import Data, Floats

# Boosting grows a tree for each output in each round.
MOST_BOOSTED_OUTPUTS = 12
_LEAST_SHARE = 1e-4

Predictor = Callable[[Floats], Floats]


class Boosted(NamedTuple):
    """One model for each output, or for all of a softmax's. A constant output is its value."""

    models: list[Any]
    link: str
    width: int

    @classmethod
    def stopped(cls, fitted: Data, held: Data, loss: str, seed: int, is_rough: bool) -> "Boosted":
        """Stopped on the ``held`` rows. A rough fit takes a few long steps."""
        kind = (
            HistGradientBoostingRegressor
            if fitted.link == "identity"
            else HistGradientBoostingClassifier
        )
        leaves = int(np.clip(len(fitted.targets) ** 0.5 / 2, 6, 12 if is_rough else 31))
        model = kind(
            learning_rate=0.3 if is_rough else 0.1,
            max_iter=30 if is_rough else 500,
            n_iter_no_change=4 if is_rough else 20,
            max_leaf_nodes=leaves,
            min_samples_leaf=10,
            max_features=0.5,
            early_stopping=True,
            random_state=seed,
            **({"loss": loss} if fitted.link == "identity" else {"l2_regularization": 1.0}),
        )
        models = []
        for y, held_y in zip(_columns(fitted), _columns(held), strict=True):
            is_known = np.isin(held_y, y) | (fitted.link == "identity")
            watched = {"X_val": held.features[is_known], "y_val": held_y[is_known]}
            if held.weights is not None:
                watched["sample_weight_val"] = held.weights[is_known]
            models.append(_fitted(model, fitted, y, watched) if is_known.any() else float(y[0]))
        return cls(models, fitted.link, fitted.targets.shape[1])

    @classmethod
    def refitted(cls, folds: Sequence["Boosted"], data: Data) -> "Boosted":
        """On all rows, for as many rounds as the folds took on average."""
        models = []
        for at, y in enumerate(_columns(data)):
            own = [fold.models[at] for fold in folds if not isinstance(fold.models[at], float)]
            if not own:
                models.append(folds[0].models[at])
                continue
            rounds = round(np.mean([model.validation_score_.argmax() for model in own]))
            model = clone(own[0]).set_params(early_stopping=False, max_iter=max(rounds, 1))
            models.append(_fitted(model, data, y, {}))
        return folds[0]._replace(models=models)

    def outputs(self, features: Floats) -> Floats:
        outputs = np.zeros((len(features), self.width))
        with _one_thread():
            for at, model in enumerate(self.models):
                if self.link == "softmax" and isinstance(model, float):
                    outputs[:, round(model)] = 1.0
                elif self.link == "softmax":
                    outputs[:, model.classes_] = model.predict_proba(features)
                elif isinstance(model, float):
                    outputs[:, at] = model
                elif self.link == "identity":
                    outputs[:, at] = model.predict(features)
                else:
                    outputs[:, at] = model.predict_proba(features)[:, 1]
        return _never_certain(outputs, self.link)


def extra_trees(fitted: Data, count: int, seed: int) -> Predictor:
    """Classes are regressed as zeros and ones, which splits as Gini's index does."""
    leaves = 1 + len(fitted.targets) // 8000
    model = ExtraTreesRegressor(count, max_features=0.6, min_samples_leaf=leaves, random_state=seed)
    y = fitted.targets
    model.fit(fitted.features, y[:, 0] if y.shape[1] == 1 else y, fitted.weights)
    return partial(_extra_outputs, model, fitted.link)


def _columns(data: Data) -> Any:
    return [data.targets.argmax(axis=1)] if data.link == "softmax" else data.targets.T


def _fitted(model: Any, data: Data, y: Any, watched: dict[str, Any]) -> Any:
    if not np.ptp(y):
        return float(y[0])
    with _one_thread():
        return clone(model).fit(data.features, y, data.weights, **watched)


def _extra_outputs(model: Any, link: str, features: Floats) -> Floats:
    return _never_certain(model.predict(features).reshape(len(features), -1), link)


def _never_certain(outputs: Floats, link: str) -> Floats:
    if link == "identity":
        return outputs
    even = 1 / outputs.shape[1] if link == "softmax" else 0.5
    return outputs + _LEAST_SHARE * (even - outputs)


def _one_thread() -> Any:
    """The folds fill the cores already, and OpenMP's threads do not survive a fork."""
    return _controller().limit(limits=1, user_api="openmp")


@cache
def _controller() -> Any:
    return ThreadpoolController()
