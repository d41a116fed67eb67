"""netsieve beside the fastest peers. Prints the first table of docs/benchmarks.md."""

import argparse
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.inspection import permutation_importance
from sklearn.model_selection import ShuffleSplit
from threadpoolctl import ThreadpoolController

import netsieve as ns
import peers
import search_speed
from tables import Split, print_table, split
from timing import Comparison, compare

PREDICTIONS = 2000
# A subset or a model is as good if its test R² is at most this much lower.
MARGIN = 0.01
THREADS = ThreadpoolController()


@cache
def simulated() -> Split:
    """5000 rows each to fit and to test, of 40 normal inputs of which the first ten matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 40))
    y = np.tanh(X[:, :10] @ rng.choice([-0.5, 0.5], (10, 8))) @ rng.uniform(0.5, 1, 8)
    y += np.abs(X[:, :10]).sum(axis=1) / 2 + 0.2 * rng.normal(size=len(X))
    y = (y - y.mean()) / y.std()
    return Split(X[:5000], y[:5000], X[5000:], y[5000:])


@cache
def sklearn_model() -> Any:
    data = simulated()
    return neural_network.MLPRegressor(
        hidden_layer_sizes=(64,), early_stopping=True, learning_rate_init=3e-3, random_state=0
    ).fit(data.X, data.y)


def by_test_score(data: Split) -> Any:
    def judge(*models: Any) -> tuple[str, bool]:
        ours, theirs = (peers.performance(m, data.X_test, data.y_test, False) for m in models)
        return f"test R² {ours:.3f} against {theirs:.3f}", ours >= theirs - MARGIN

    return judge


def relevance(data: Split, model: Any) -> Comparison:
    def theirs(jobs: int) -> Any:
        with THREADS.limit(limits=1):
            found = permutation_importance(model, data.X, data.y, n_repeats=5, n_jobs=jobs)
        return found.importances_mean

    def judge(*answers: Any) -> tuple[str, bool]:
        ours, theirs = (int(np.sum(np.argsort(-scores)[:10] < 10)) for scores in answers)
        return f"{ours} against {theirs} of the 10 true inputs come first", ours >= theirs

    return Comparison(
        "Relevance of all inputs: 5000 × 40, 64 ReLU units",
        "`permutation_importance`, 5 repeats",
        lambda: ns.input_relevance(model, data.X, data.y).scores,
        theirs,
        judge,
        rounds=9,
    )


def adam(data: Split, epochs: int) -> Comparison:
    shared = {"batch_size": 200, "max_iter": epochs, "n_iter_no_change": epochs, "alpha": 1e-4}
    shared |= {"hidden_layer_sizes": (64,), "learning_rate_init": 3e-3, "random_state": 0}
    plain = {"early_stopping": False, "input_penalty": 0, "learning_rate": "constant"}

    def theirs(jobs: int) -> Any:
        with THREADS.limit(limits=jobs):
            return neural_network.MLPRegressor(**shared).fit(data.X, data.y)

    def judge(ours: Any, theirs: Any) -> tuple[str, bool]:
        text, is_as_good = by_test_score(data)(ours, theirs)
        return text, is_as_good and ours.n_iter_ == theirs.n_iter_

    return Comparison(
        f"{epochs} Adam epochs: 5000 × 40, 64 units, batches of 200",
        "scikit-learn's `MLPRegressor`",
        lambda: ns.MLPRegressor(**shared, **plain).fit(data.X, data.y),
        theirs,
        judge,
        rounds=max(3, 270 // epochs),
    )


def one_row(data: Split, model: Any) -> Comparison:
    held = (data.X_test[:2000], data.y_test[:2000])
    result = ns.shrink(
        data.X, data.y, model=model, validation_data=held, max_drop=0, random_state=0
    )
    rest = Split(None, None, data.X_test[2000:], data.y_test[2000:])
    rows = list(rest.X_test[:PREDICTIONS, None])

    def predict_each(predictor: Any) -> Any:
        for row in rows:
            predictor.predict(row)
        return predictor

    def theirs(jobs: int) -> Any:
        with THREADS.limit(limits=jobs):
            return predict_each(model)

    return Comparison(
        f"Predicting one row with a shrunk network, {PREDICTIONS} times",
        "scikit-learn's `predict` on the original",
        lambda: predict_each(result),
        theirs,
        by_test_score(rest),
    )


def selection(folder: Path, *, by_wrapper: bool) -> Comparison:
    data = split(folder, "elevators", 5000)
    work = "Train and pick 5 of elevators' 18 inputs, 5000 rows"

    def ours() -> Any:
        selector = ns.InputSelector(n_features_to_select=5, random_state=0)
        return selector.fit(data.X, data.y).get_support(indices=True)

    def sequential(jobs: int) -> Any:
        selector = SequentialFeatureSelector(
            peers.scaled_mlp(False, hidden_layer_sizes=(64,), early_stopping=True),
            n_features_to_select=5,
            direction="backward",
            cv=ShuffleSplit(1, test_size=0.2, random_state=0),
        )
        # Its jobs share out the splits, so with one split only BLAS can use a second core.
        with THREADS.limit(limits=jobs):
            return selector.fit(data.X, data.y).get_support(indices=True)

    def boosted(jobs: int) -> Any:
        return peers.lightgbm_rfe(data.X, data.y, 5, False, jobs)

    def judge(*picks: Any) -> tuple[str, bool]:
        ours, theirs = (peers.subset_performance(data, pick.tolist(), False) for pick in picks)
        return f"retrained test R² {ours:.3f} against {theirs:.3f}", ours >= theirs - MARGIN

    if by_wrapper:
        peer = "backward `SequentialFeatureSelector` on an MLP, one split"
        return Comparison(work, peer, ours, sequential, judge, rounds=1)
    return Comparison(work, "RFE with LightGBM", ours, boosted, judge)


# Each is set up only if it is run. They take the folder of real tables.
CASES: dict[str, Callable[[Path], Comparison]] = {
    "relevance": lambda _: relevance(simulated(), sklearn_model()),
    "adam": lambda _: adam(simulated(), 30),
    "adam-long": lambda _: adam(simulated(), 300),
    "one-row": lambda _: one_row(simulated(), sklearn_model()),
    "wrapper": lambda folder: selection(folder, by_wrapper=True),
    "rfe": lambda folder: selection(folder, by_wrapper=False),
    "forward": lambda _: search_speed.against_fastcan("forward", 4096, rounds=5),
    "sffs": lambda _: search_speed.against_fastcan("sffs", 4096, rounds=5),
    "sffs-small": lambda _: search_speed.against_fastcan("sffs", 256, rounds=9),
    "osf": lambda _: search_speed.against_osf(),
}
NEED_DATA = {"wrapper", "rfe"}


def row(comparison: Comparison) -> dict[str, str]:
    found = compare(comparison)
    ratio = found.theirs / found.ours
    return {
        "work": comparison.work,
        "peer (jobs)": f"{comparison.peer} ({found.jobs})",
        "netsieve": f"{1000 * found.ours:,.1f} ms",
        "peer": f"{1000 * found.theirs:,.1f} ms",
        "ratio": f"{ratio:.1f}×",
        "answers": found.quality + ("" if found.is_as_good else "; ours is worse"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds elevators.csv.gz")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    skipped = NEED_DATA.intersection(arguments.only) if arguments.data is None else set()
    print_table(row(CASES[name](arguments.data)) for name in arguments.only if name not in skipped)
    if skipped:
        print("\nSkipped the elevators rows: give the folder of elevators.csv.gz as --data.")


if __name__ == "__main__":
    main()
