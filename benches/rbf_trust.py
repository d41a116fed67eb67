"""Whether an RBF regressor can be trusted away from its rows, beside an exact Gaussian process.

python benches/rbf_trust.py --data FOLDER [PART ...] [--sets NAME ...] [--models RBF GP]
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy.optimize import differential_evolution
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

import netsieve as ns
from rbf_peers import GaussianProcess
from tables import load, print_table

# The method was worked out on the first group, and the second played no part in that.
TUNING = ("concrete", "boston", "energy", "california", "kin-8nm", "cpu_act")
HELD_BACK = ("auto_mpg", "wine_red", "abalone", "pumadyn-8nm", "elevators", "bike_hour")
MOST_ROWS, FEW_ROWS, SPLITS, TEST_ROWS = 500, 40, 20, 2000
Predict = Callable[..., Any]


def shuffled(folder: Path, name: str, seed: int = 0) -> tuple[Any, Any, int]:
    """The rows, the last target, and the most rows to train on: all of concrete's."""
    X, y = load(folder, name)
    order = np.random.default_rng(seed).permutation(len(X))
    rows = len(X) if name == "concrete" else MOST_ROWS
    return X[order], y.reshape(len(y), -1)[order, -1], rows


def fitted(model: str, X: Any, y: Any, seed: int = 0) -> Predict:
    """The model's ``predict``, in raw units."""
    if model == "RBF":
        return ns.RBFRegressor(random_state=seed, n_jobs=1).fit(X, y).predict
    center, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    process = GaussianProcess().fit((X - center) / scale, (y - y.mean()) / y.std())

    def predict(X: Any, return_std: bool = False) -> Any:
        found = process.predict((X - center) / scale, return_std)
        if return_std:
            return found[0] * y.std() + y.mean(), found[1] * y.std()
        return found * y.std() + y.mean()

    return predict


def intervals(predict: Predict, X: Any, y: Any) -> tuple[float, float]:
    """The share of rows inside the 95% intervals, and the median deviation."""
    mean, deviation = predict(X[:TEST_ROWS], return_std=True)
    inside = np.abs(y[:TEST_ROWS] - mean) <= 1.96 * deviation
    return float(inside.mean()), float(np.median(deviation))


def maximum(model: str, folder: Path, name: str) -> dict[str, Any]:
    """The greatest prediction inside the columns' ranges, and the deviation there."""
    X, y, rows = shuffled(folder, name)
    X, y = X[:rows], y[:rows]
    predict, box = fitted(model, X, y), np.c_[X.min(axis=0), X.max(axis=0)]
    options = {"vectorized": True, "updating": "deferred", "maxiter": 60, "tol": 1e-4, "rng": 0}
    best = differential_evolution(lambda Z: -predict(np.atleast_2d(Z.T)), box, **options).x
    [mean], [deviation] = predict(best[None], return_std=True)
    return {"maximum": f"{mean:.3g} ± {deviation:.2g}", "excess": (mean - y.max()) / y.std()}


def beyond(model: str, folder: Path, name: str) -> dict[str, Any]:
    """Holds out the top fifth of the input that goes most with the target, of those with over ten
    values. A quarter of the other rows, or all that training leaves, test the inside."""
    X, y, rows = shuffled(folder, name)
    column = max((x for x in X.T if len(set(x)) > 10), key=lambda x: abs(np.corrcoef(x, y)[0, 1]))
    is_far = column > np.quantile(column, 0.8)
    near = np.flatnonzero(~is_far)
    train, test = np.split(near, [min(rows, 3 * len(near) // 4)])
    predict = fitted(model, X[train], y[train])
    far, deviation = intervals(predict, X[is_far], y[is_far])
    inside, _ = intervals(predict, X[test], y[test])
    return {"inside": inside, "beyond": far, "deviation": deviation / y.std()}


def few(model: str, folder: Path, name: str) -> dict[str, Any]:
    """R² and coverage over many splits with few training rows."""
    X, y, _ = shuffled(folder, name)
    scores, shares = [], []
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(X))
        train, test = order[:FEW_ROWS], order[FEW_ROWS:][:TEST_ROWS]
        predict = fitted(model, X[train], y[train], seed)
        scores.append(r2_score(y[test], predict(X[test])))
        shares.append(intervals(predict, X[test], y[test])[0])
    return {"median": np.median(scores), "worst": min(scores), "coverage": np.mean(shares)}


def main() -> None:
    parts = {part.__name__: part for part in (maximum, beyond, few)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="a folder of NAME.csv.gz files")
    parser.add_argument("--sets", nargs="+", default=TUNING + HELD_BACK)
    parser.add_argument("--models", nargs="+", choices=("RBF", "GP"), default=("RBF", "GP"))
    parser.add_argument("--cache", help="a folder that keeps the process's results between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    cached = joblib.Memory(arguments.cache, verbose=0).cache

    def row(part: Any, name: str) -> dict[str, Any]:
        cells = {"set": name + ("" if name in TUNING else " †")}
        for model in arguments.models:
            found = (part if model == "RBF" else cached(part))(model, arguments.data, name)
            cells |= {f"{model} {key}": value for key, value in found.items()}
        return cells

    warnings.filterwarnings("ignore", category=UserWarning)
    with threadpool_limits(1):
        for part in arguments.parts or parts:
            print(f"\n## {part}\n")
            print_table((row(parts[part], name) for name in arguments.sets), summarize=True)


if __name__ == "__main__":
    main()
