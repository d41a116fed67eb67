"""What the RBF benchmarks compare with. Each peer takes standardised inputs and targets."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

NEURONS = 50


class GaussianProcess:
    """The model of scikit-learn's ``ConstantKernel() * RBF(ones) + WhiteKernel()``, with its bounds
    and optimiser. Its slopes need no array of rows x rows x inputs, so it is far quicker."""

    def fit(self, X: Any, y: Any) -> Self:
        """A climb on a part of the rows gives the start for the climb on all."""
        width = X.shape[1]
        self.logs = np.log([1.0, 0.1, *[np.sqrt(width)] * width])  # signal, noise, widths
        bounds = [(np.log(1e-5), np.log(1e5))] * len(self.logs)
        stages = [(len(y), 100)] if len(y) <= 500 else [(500, 100), (len(y), 30)]
        for rows, most in stages:
            options = {"maxfun": most, "ftol": 1e-6}
            part = X[:rows], y[:rows]
            self.logs = minimize(
                self.cost, self.logs, part, jac=True, bounds=bounds, options=options
            ).x
        self.X, self.lower = X, self.factor(self.logs, X)[1]
        self.weights = cho_solve((self.lower, True), y)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        cross = self.kernel(self.logs, X, self.X)
        if not return_std:
            return cross @ self.weights
        known = np.sum(solve_triangular(self.lower, cross.T, lower=True) ** 2, axis=0)
        return cross @ self.weights, np.sqrt(np.exp(self.logs[:2]).sum() - known)

    def kernel(self, logs: Any, A: Any, B: Any) -> Any:
        widths = np.exp(logs[2:])
        return np.exp(logs[0] - 0.5 * cdist(A / widths, B / widths, "sqeuclidean"))

    def factor(self, logs: Any, X: Any) -> tuple[Any, Any]:
        kernel = self.kernel(logs, X, X)
        noisy = kernel.copy()
        noisy.flat[:: len(X) + 1] += np.exp(logs[1])
        return kernel, cholesky(noisy.T, lower=True, overwrite_a=True, check_finite=False)

    def cost(self, logs: Any, X: Any, y: Any) -> tuple[float, Any]:
        """Minus the log evidence, less a constant, and its slopes."""
        kernel, lower = self.factor(logs, X)
        weights = cho_solve((lower, True), y, check_finite=False)
        value = 0.5 * y @ weights + np.log(lower.diagonal()).sum()
        half = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
        pull = half + half.T - np.outer(weights, weights)
        pull.flat[:: len(X) + 1] -= half.diagonal()
        noise = 0.5 * np.exp(logs[1]) * pull.trace()
        pull *= kernel
        Z, sums = X / np.exp(logs[2:]), pull.sum(axis=1)
        return value, np.r_[0.5 * sums.sum(), noise, sums @ Z**2 - np.sum(Z * (pull @ Z), axis=0)]


def gaussian_process(X: Any, y: Any) -> tuple[Any, int]:
    return GaussianProcess().fit(X, y), len(y)


def lightgbm(X: Any, y: Any) -> tuple[Any, int]:
    """A fifth of the rows choose the number of trees, and all rows are then fitted."""
    from lightgbm import Dataset, early_stopping, train

    options = {"learning_rate": 0.05, "num_threads": 1, "verbose": -1, "seed": 0}
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
    stop = [early_stopping(50, verbose=False)]
    trial = train(options, Dataset(X_fit, y_fit), 2000, [Dataset(X_held, y_held)], callbacks=stop)
    return train(options, Dataset(X, y), trial.best_iteration), trial.best_iteration


def gammas(X: Any) -> list[float]:
    return [share / X.shape[1] for share in (0.03, 0.1, 0.3, 1.0, 3.0)]


def tuned(machine: Any, X: Any, y: Any) -> Any:
    grid = {"C": [1, 10, 100], "gamma": gammas(X)}
    return GridSearchCV(machine, grid, cv=3).fit(X, y).best_estimator_


def svr(X: Any, y: Any) -> tuple[Any, int]:
    model = tuned(SVR(), X, y)
    return model, len(model.support_)


def fastrvm(X: Any, y: Any) -> tuple[Any, int]:
    """With the SVR's width, or narrower ones if it keeps no vector and cannot predict."""
    from fastrvm import RVR

    for gamma in tuned(SVR(), X, y).gamma * 3.0 ** np.arange(5):
        model = RVR(gamma=gamma, fit_intercept=True).fit(X, y)
        if len(model.relevance_):
            break
    return model, len(model.relevance_)


def nystroem(X: Any, y: Any) -> tuple[Any, int]:
    features = Nystroem(n_components=NEURONS, random_state=0)
    pipeline = make_pipeline(features, RidgeCV(np.logspace(-8, 2, 11)))
    return GridSearchCV(pipeline, {"nystroem__gamma": gammas(X)}, cv=3).fit(X, y), NEURONS


def svc(X: Any, y: Any) -> tuple[Any, int]:
    best = tuned(SVC(), X, y)
    return CalibratedClassifierCV(best, ensemble=False).fit(X, y), len(best.support_)


# Each gives a fitted model and its size, in rows, trees or vectors.
REGRESSORS = {
    "GP": gaussian_process,
    "LightGBM": lightgbm,
    "SVR": svr,
    "fastrvm": fastrvm,
    "Nystroem": nystroem,
}
