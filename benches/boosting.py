"""LightGBM, tuned as its users would: the peer of ``shrink`` on tables, and a teacher for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import RandomizedSearchCV, train_test_split

SETTINGS = {
    **{"learning_rate": 0.05, "colsample_bytree": 0.8, "subsample": 0.8, "subsample_freq": 1},
    **{"min_child_samples": 10, "n_jobs": 1, "random_state": 0, "verbose": -1},
}


@dataclass
class Boosted:
    """One model for each target."""

    models: list[Any]

    @property
    def teacher(self) -> Any:
        return self.models[0] if len(self.models) == 1 else self.predict

    @property
    def n_parameters(self) -> int:
        """A value for each leaf, and an input and a threshold for each split."""
        trees = (tree for m in self.models for tree in m.booster_.dump_model()["tree_info"])
        return sum(3 * tree["num_leaves"] - 2 for tree in trees)

    def predict(self, X: Any) -> Any:
        return np.column_stack([model.predict(X) for model in self.models])

    def predict_proba(self, X: Any) -> Any:
        return self.models[0].predict_proba(X)


def tuned_lightgbm(X: Any, y: Any, classify: bool) -> Boosted:
    """8 or 40 leaves and up to 1000 rounds, chosen on a fifth of the rows, and then refitted."""
    return Boosted([_tuned(X, column, classify) for column in y.reshape(len(y), -1).T])


def searched_lightgbm(X: Any, y: Any, classify: bool) -> Any:
    """The best of 30 random settings, by five folds."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    grid = {
        "num_leaves": [8, 16, 31, 63],
        "n_estimators": [100, 200, 400],
        "learning_rate": [0.03, 0.05, 0.1],
        "min_child_samples": [5, 10, 20, 40],
    }
    model = (LGBMClassifier if classify else LGBMRegressor)(**SETTINGS)
    return RandomizedSearchCV(model, grid, n_iter=30, cv=5, n_jobs=-1, random_state=0).fit(X, y)


def _tuned(X: Any, y: Any, classify: bool) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    kind = LGBMClassifier if classify else LGBMRegressor
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
    trials = [
        kind(num_leaves=leaves, n_estimators=1000, **SETTINGS).fit(
            X_fit, y_fit, eval_set=[(X_held, y_held)], callbacks=[early_stopping(30, verbose=False)]
        )
        for leaves in (8, 40)
    ]
    best = min(trials, key=lambda model: min(model.best_score_["valid_0"].values()))
    return best.set_params(n_estimators=best.best_iteration_).fit(X, y)
