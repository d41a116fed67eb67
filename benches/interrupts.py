"""How long each long call takes to return after Ctrl-C. Prints a table of docs/benchmarks.md."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import netsieve as ns
from scale import table
from tables import print_table

MOMENTS = (0.05, 0.3, 0.8, 2.0)
METHODS = [
    *("partial_retraining", "linear_substitution", "average_substitution", "constant_substitution"),
    *("knn_substitution", "parzen_substitution", "network_substitution", "translation"),
    *("permutation", "obs", "ocd", "absolute_derivative", "ard", "full_retraining"),
]


def calls() -> Iterator[tuple[str, Callable[[], Any]]]:
    X, y = table(200_000, 60, 10)
    model = ns.MLPRegressor((64, 32), max_iter=1, random_state=0).fit(X, y)
    for solver in ("adam", "lbfgs", "sgd"):
        yield f"MLPRegressor, {solver}", partial(ns.MLPRegressor(512, solver=solver).fit, X, y)
    for method in METHODS:
        yield method, partial(ns.input_relevance, model, X, y, method=method)
    yield "backward_elimination", partial(ns.backward_elimination, model, X, y)
    yield "prune_units", partial(ns.prune_units, model, X, y)
    yield "shrink", partial(ns.shrink, X, y)
    for estimator in (ns.InputSelector(n_networks=4), ns.RBFRegressor(), ns.SAOCIFRegressor()):
        yield type(estimator).__name__, partial(estimator.fit, X, y)
    yield "RBFClassifier", partial(ns.RBFClassifier().fit, X, y > 0)
    A, b = table(4096, 4096, 200)
    yield "select_columns", partial(ns.select_columns, A, b, 500, strategy="swap")
    wide = ns.MLPRegressor(64, max_iter=3, random_state=0).fit(A, b)
    yield "backward_elimination, 4096 inputs", partial(ns.backward_elimination, wide, A, b)


def delay(call: Callable[[], Any], moment: float) -> float:
    """Seconds from the signal to the exception; NaN if the call ends first."""
    timer = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + moment
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    return float("nan")


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", UserWarning)
    print_table(
        {"call": name, "longest delay, s": float(np.nanmax([delay(call, t) for t in MOMENTS]))}
        for name, call in calls()
    )


if __name__ == "__main__":
    main()
