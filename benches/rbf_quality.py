"""RBF networks beside a Gaussian process, LightGBM and kernel machines, on rows that none has seen.

python benches/rbf_quality.py --data FOLDER [PART ...] [--sets NAME ...] [--peers NAME ...]

Times are CPU seconds on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import netsieve as ns
from rbf_peers import NEURONS, REGRESSORS, svc
from tables import CLASSIFICATION, Split, load, print_table, split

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


def regression_peer(name: str, data: Split) -> tuple[float, float, float]:
    """Test R², the model's size, and the seconds with all tuning."""
    start = time.process_time()
    model, size = REGRESSORS[name](data.X, data.y)
    seconds = time.process_time() - start
    return float(r2_score(data.y_test, model.predict(data.X_test))), float(size), seconds


def classification_peer(data: Split) -> dict[str, Any]:
    start = time.process_time()
    model, vectors = svc(data.X, data.y)
    cost = {"SVC vectors": float(vectors), "SVC s": time.process_time() - start}
    return probability_scores("SVC", model, data) | cost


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


def regression(run: argparse.Namespace) -> Rows:
    """Test R², sizes and times."""
    for name in run.sets:
        data = standard_split(run.data, name, run.rows)
        model, seconds = timed_fit(rbf(), data)
        found = {"RBF": (model.score(data.X_test, data.y_test), float(model.n_neurons_), seconds)}
        found |= {peer: run.cached(regression_peer)(peer, data) for peer in run.peers}
        row = {"set": name + ("" if name in TUNING else " †")}
        for index, suffix in enumerate(["", " size", " s"]):
            row |= {label + suffix: values[index] for label, values in found.items()}
        yield row


def classification(run: argparse.Namespace) -> Rows:
    """Performance is one minus the log-loss over that of the classes' shares."""
    for name in CLASSIFICATION:
        data = standard_split(run.data, name, run.rows)
        model, seconds = timed_fit(rbf(ns.RBFClassifier), data)
        ours = {"neurons": float(model.n_neurons_), "RBF s": seconds}
        peer = run.cached(classification_peer)(data) if "SVR" in run.peers else {}
        yield {"set": name} | probability_scores("RBF", model, data) | ours | peer


def options(run: argparse.Namespace) -> Rows:
    """Means over the regression sets, with one option changed at a time."""
    changes: list[dict[str, Any]] = [{}, {"refine": False}, {"gamma": "shared"}]
    changes += [{"criterion": name} for name in ("loo", "validation", "sse")]
    changes += [{"strategy": name} for name in ("forward", "swap")]
    changes += [{"candidates": name} for name in ("rows", "kmeans", "random")]
    models = [rbf(**change) for change in changes]
    models += [rbf(ns.SAOCIFRegressor, activation=name) for name in ("tanh", "sine")]
    labels = [", ".join(f"`{k}={v!r}`" for k, v in change.items()) for change in changes]
    labels = ["defaults", *labels[1:], "SAOCIF, tanh", "SAOCIF, sine"]
    tables = [standard_split(run.data, name, run.rows) for name in run.sets]
    for label, model in zip(labels, models, strict=True):
        outcomes = []
        for data in tables:
            _, seconds = timed_fit(model, data)
            outcomes.append([model.score(data.X_test, data.y_test), model.n_neurons_, seconds])
        means = np.mean(outcomes, axis=0).tolist()
        yield {"option": label} | dict(zip(("R²", "neurons", "s"), means, strict=True))


def delve(run: argparse.Namespace) -> Rows:
    """Swap's training error over SFFS's in the paper's setting, on eight sets of 256 rows; and the
    share of test rows inside the default fit's 95% intervals."""
    paper = {"criterion": "sse", "gamma": 1 / (0.3 * 8), "alpha": 0, "scaling": "range"}
    paper["candidates"] = "rows"
    for name in DELVE:
        X, y = load(run.data, name)
        errors = {}
        for strategy in ("sffs", "swap"):
            model = rbf(n_neurons=100, strategy=strategy, fit_intercept=False, **paper)
            parts = np.arange(8 * 256).reshape(8, 256)
            errors[strategy] = np.array([model.fit(X[i], y[i]).path_.sse(100) for i in parts])
        row = {"set": name, "swap / SFFS": float(np.mean(errors["swap"] / errors["sffs"]))}
        for count in (256, run.rows):
            data = standard_split(run.data, name, count)
            mean, deviation = rbf().fit(data.X, data.y).predict(data.X_test, return_std=True)
            inside = np.abs(data.y_test - mean) <= 1.96 * deviation
            row[f"coverage, {count} rows"] = float(inside.mean())
        yield row


def main() -> None:
    parts = {part.__name__: part for part in (regression, classification, options, delve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="a folder of NAME.csv.gz files")
    parser.add_argument("--rows", type=int, default=1500, help="the most training rows")
    parser.add_argument("--sets", nargs="+", default=TUNING + HELD_BACK, help="for regression")
    parser.add_argument(
        "--peers", nargs="*", choices=REGRESSORS, default=list(REGRESSORS), help="SVR brings SVC"
    )
    parser.add_argument("--cache", help="a folder that keeps the peers' results between runs")
    run = parser.parse_args()
    if unknown := set(run.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    run.cached = joblib.Memory(run.cache, verbose=0).cache
    warnings.filterwarnings("ignore", ".*max_neurons")
    with threadpool_limits(1):
        for name in run.parts or parts:
            print(f"\n## {name}\n")
            print_table(parts[name](run), summarize=name == "regression")


if __name__ == "__main__":
    main()
