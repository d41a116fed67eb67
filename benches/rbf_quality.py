"""RBF networks beside a grid-searched SVR, fastrvm and Nystroem, on rows that none has seen.

python benches/rbf_quality.py --data FOLDER [TABLE ...]

Times are CPU seconds on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

import netsieve as ns
from tables import CLASSIFICATION, Split, load, print_table, split

NEURONS = 50
# The defaults were chosen on the first group, and the second played no part in that.
TUNING = (
    "kin-8nm",
    "pumadyn-8nm",
    "pumadyn-32nm",
    "boston",
    "concrete",
    "auto_mpg",
    "cpu_act",
    "wine_red",
    "california",
    "tecator",
    "bike_hour",
    "naval",
)
HELD_BACK = (
    "kin-8fm",
    "pumadyn-8fm",
    "abalone",
    "ailerons",
    "elevators",
    "energy",
    "wine_white",
    "parkinsons",
)
DELVE = ("kin-8fm", "kin-8nm", "pumadyn-8fm", "pumadyn-8nm")
Rows = Iterator[dict[str, Any]]


def standard_split(folder: Path, name: str, rows: int, seed: int = 0) -> Split:
    """Standardised for the peers' sake, and with the last target only."""
    data = split(folder, name, rows, seed)
    inputs = StandardScaler().fit(data.X)
    y, y_test = (values.reshape(len(values), -1)[:, -1] for values in (data.y, data.y_test))
    if name not in CLASSIFICATION:
        y, y_test = ((values - y.mean()) / y.std() for values in (y, y_test))
    return Split(inputs.transform(data.X), y, inputs.transform(data.X_test), y_test)


def timed_fit(model: Any, data: Split) -> tuple[Any, float]:
    start = time.process_time()
    return model.fit(data.X, data.y), time.process_time() - start


def gammas(data: Split) -> list[float]:
    return [share / data.X.shape[1] for share in (0.03, 0.1, 0.3, 1.0, 3.0)]


def regression_peers(data: Split) -> dict[str, Any]:
    from fastrvm import RVR

    grid = {"C": [1, 10, 100], "gamma": gammas(data)}
    svr, svr_time = timed_fit(GridSearchCV(SVR(), grid, cv=3), data)
    # fastrvm gets the SVR's width, or narrower ones if it keeps no vector and cannot predict.
    for gamma in svr.best_params_["gamma"] * 3.0 ** np.arange(5):
        rvm, rvm_time = timed_fit(RVR(gamma=gamma, fit_intercept=True), data)
        if len(rvm.relevance_):
            break
    features = Nystroem(n_components=NEURONS, random_state=0)
    pipeline = make_pipeline(features, RidgeCV(np.logspace(-8, 2, 11)))
    search = GridSearchCV(pipeline, {"nystroem__gamma": gammas(data)}, cv=3)
    nystroem, nystroem_time = timed_fit(search, data)
    return {
        "SVR": float(svr.score(data.X_test, data.y_test)),
        "fastrvm": float(r2_score(data.y_test, rvm.predict(data.X_test))),
        "Nystroem": float(nystroem.score(data.X_test, data.y_test)),
        "SVR vectors": float(len(svr.best_estimator_.support_)),
        "fastrvm vectors": float(len(rvm.relevance_)),
        "SVR s": svr_time,
        "fastrvm s": rvm_time,
        "Nystroem s": nystroem_time,
    }


def classification_peer(data: Split) -> dict[str, Any]:
    start = time.process_time()
    search = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": gammas(data)}, cv=3)
    best = search.fit(data.X, data.y).best_estimator_
    svc = CalibratedClassifierCV(best, ensemble=False).fit(data.X, data.y)
    seconds, vectors = time.process_time() - start, float(len(best.support_))
    return probability_scores("SVC", svc, data) | {"SVC vectors": vectors, "SVC s": seconds}


def probability_scores(name: str, model: Any, data: Split) -> dict[str, float]:
    """The calibration error is the gap between confidence and accuracy, over ten equal groups."""
    shares = model.predict_proba(data.X_test)
    confidence, right = shares.max(axis=1), model.predict(data.X_test) == data.y_test
    groups = np.array_split(np.argsort(confidence), 10)
    gaps = [abs(confidence[group].mean() - right[group].mean()) for group in groups]
    return {
        name: float(d2_log_loss_score(data.y_test, shares)),
        f"{name} accuracy": float(right.mean()),
        f"{name} calibration error": float(np.mean(gaps)),
    }


def rbf(kind: Any = ns.RBFRegressor, **options: Any) -> Any:
    return kind(max_neurons=NEURONS, random_state=0, n_jobs=1, **options)


def regression(folder: Path, rows: int, cached: Callable[..., Any]) -> Rows:
    """Test R², sizes and times."""
    for name in TUNING + HELD_BACK:
        data = standard_split(folder, name, rows)
        model, seconds = timed_fit(rbf(), data)
        peers = list(cached(regression_peers)(data).items())
        yield dict(
            [
                ("set", name + ("" if name in TUNING else " †")),
                ("RBF", float(model.score(data.X_test, data.y_test))),
                *peers[:3],
                ("neurons", float(model.n_neurons_)),
                *peers[3:5],
                ("RBF s", seconds),
                *peers[5:],
            ]
        )


def classification(folder: Path, rows: int, cached: Callable[..., Any]) -> Rows:
    """Performance is one minus the log-loss over that of the classes' shares."""
    for name in CLASSIFICATION:
        data = standard_split(folder, name, rows)
        model, seconds = timed_fit(rbf(ns.RBFClassifier), data)
        ours = {"neurons": float(model.n_neurons_), "RBF s": seconds}
        peer = cached(classification_peer)(data)
        yield {"set": name} | probability_scores("RBF", model, data) | ours | peer


def options(folder: Path, rows: int, cached: Callable[..., Any]) -> Rows:
    """Means over all regression sets, with one option changed at a time."""
    changes: list[dict[str, Any]] = [{}, {"refine": False}, {"gamma": "shared"}]
    changes += [{"criterion": name} for name in ("loo", "validation", "sse")]
    changes += [{"strategy": name} for name in ("forward", "swap")]
    changes += [{"candidates": name} for name in ("kmeans", "random")]
    models = [rbf(**change) for change in changes]
    models += [rbf(ns.SAOCIFRegressor, activation=name) for name in ("tanh", "sine")]
    labels = [", ".join(f"`{k}={v!r}`" for k, v in change.items()) for change in changes]
    labels = ["defaults", *labels[1:], "SAOCIF, tanh", "SAOCIF, sine"]
    tables = [standard_split(folder, name, rows) for name in TUNING + HELD_BACK]
    for label, model in zip(labels, models, strict=True):
        outcomes = []
        for data in tables:
            _, seconds = timed_fit(model, data)
            outcomes.append([model.score(data.X_test, data.y_test), model.n_neurons_, seconds])
        means = np.mean(outcomes, axis=0).tolist()
        yield {"option": label} | dict(zip(("R²", "neurons", "s"), means, strict=True))


def delve(folder: Path, rows: int, cached: Callable[..., Any]) -> Rows:
    """Swap's training error over SFFS's in the paper's setting, on eight sets of 256 rows; and the
    share of test rows inside the default fit's 95% intervals."""
    paper = {"criterion": "sse", "gamma": 1 / (0.3 * 8), "alpha": 0, "scaling": "range"}
    for name in DELVE:
        X, y = load(folder, name)
        errors = {}
        for strategy in ("sffs", "swap"):
            model = rbf(n_neurons=100, strategy=strategy, fit_intercept=False, **paper)
            parts = np.arange(8 * 256).reshape(8, 256)
            errors[strategy] = np.array([model.fit(X[i], y[i]).path_.sse(100) for i in parts])
        row = {"set": name, "swap / SFFS": float(np.mean(errors["swap"] / errors["sffs"]))}
        for count in (256, rows):
            data = standard_split(folder, name, count)
            mean, deviation = rbf().fit(data.X, data.y).predict(data.X_test, return_std=True)
            inside = np.abs(data.y_test - mean) <= 1.96 * deviation
            row[f"coverage, {count} rows"] = float(inside.mean())
        yield row


def main() -> None:
    tables = {table.__name__: table for table in (regression, classification, options, delve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="a folder of NAME.csv.gz files")
    parser.add_argument("--rows", type=int, default=1500, help="the most training rows")
    parser.add_argument("--cache", help="a folder that keeps the peers' results between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"unknown table {unknown.pop()!r}")
    cached = joblib.Memory(arguments.cache, verbose=0).cache
    with threadpool_limits(1):
        for name in arguments.tables or tables:
            print(f"\n## {name}\n")
            rows = tables[name](arguments.data, arguments.rows, cached)
            print_table(rows, summarize=name == "regression")


if __name__ == "__main__":
    main()
