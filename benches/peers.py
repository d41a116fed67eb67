"""The other libraries' tools, set up as their users would."""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tables import Split


def performance(model: Any, X: Any, y: Any, classify: bool) -> float:
    """R², or the same ratio of log-losses, computed by scikit-learn for every contestant."""
    if classify:
        return float(d2_log_loss_score(y, model.predict_proba(X)))
    return float(r2_score(y, model.predict(X)))


def scaled_mlp(classify: bool, **options: Any) -> Any:
    """scikit-learn's MLP with its inputs, and a regressor's targets, standardised."""
    mlp = (MLPClassifier if classify else MLPRegressor)(**{"random_state": 0} | options)
    model = Pipeline([("scale", StandardScaler()), ("mlp", mlp)])
    return model if classify else TransformedTargetRegressor(model, transformer=StandardScaler())


def tuned_mlp_performance(data: Split, classify: bool) -> float:
    """The test performance of the best of a grid, chosen on the training rows and refitted."""
    grid: dict[str, list[Any]] = {"activation": ["relu", "tanh"]}
    if len(data.X) <= 1000:
        model = scaled_mlp(classify, solver="lbfgs", max_iter=300)
        grid |= {"hidden_layer_sizes": [(32,), (32, 32)], "alpha": [0.1, 1.0, 3.0, 10.0]}
        folds = KFold(3, shuffle=True, random_state=0)
    else:
        model = scaled_mlp(
            classify,
            early_stopping=True,
            n_iter_no_change=15,
            max_iter=300,
            learning_rate_init=3e-3,
        )
        grid |= {"hidden_layer_sizes": [(100,), (64, 64)], "alpha": [1e-4, 1e-1]}
        folds = ShuffleSplit(1, test_size=0.2, random_state=0)
    prefix = "mlp__" if classify else "regressor__mlp__"
    search = GridSearchCV(
        model,
        {prefix + name: values for name, values in grid.items()},
        cv=folds,
        scoring="neg_log_loss" if classify else "r2",
    )
    return performance(search.fit(data.X, data.y), data.X_test, data.y_test, classify)


def lightgbm_rfe(X: Any, y: Any, count: int, classify: bool, n_jobs: int = 1) -> Any:
    """The columns that recursive feature elimination with LightGBM keeps."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.feature_selection import RFE

    booster = LGBMClassifier if classify else LGBMRegressor
    model = booster(importance_type="gain", n_jobs=n_jobs, random_state=0, verbose=-1)
    return np.flatnonzero(RFE(model, n_features_to_select=count).fit(X, y).support_)


def fitted(model: Any, X: Any, y: Any) -> Any:
    return model.fit(X, y)


def usual_mlp(classify: bool, **options: Any) -> Any:
    """One good setting, for work that trains many networks."""
    settings = {"early_stopping": True, "learning_rate_init": 3e-3, "max_iter": 300}
    return scaled_mlp(classify, hidden_layer_sizes=(64, 32), **settings | options)


def permutation_pick(X: Any, y: Any, count: int, classify: bool) -> Any:
    """The columns of most permutation importance to an MLP, on rows that it has not seen."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
    model, scoring = usual_mlp(classify).fit(X_fit, y_fit), "neg_log_loss" if classify else "r2"
    result = permutation_importance(model, X_held, y_held, scoring=scoring, random_state=0)
    return np.sort(np.argsort(-result.importances_mean)[:count])


def subset_performance(data: Split, columns: list[int], classify: bool) -> float:
    """The test performance of an MLP trained on these columns, averaged over two seeds."""
    # A classifier's early stopping watches accuracy, which stalls long before the log-loss does.
    patience = 30 if classify or len(data.X) < 1000 else 10
    models = (usual_mlp(classify, n_iter_no_change=patience, random_state=seed) for seed in (0, 1))
    X, X_test = data.X[:, columns], data.X_test[:, columns]
    scores = [performance(m.fit(X, data.y), X_test, data.y_test, classify) for m in models]
    return float(np.mean(scores))
