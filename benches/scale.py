"""Time and memory on large tables and at awkward shapes. Prints the scale table of
docs/benchmarks.md. Linux only."""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import netsieve as ns
from tables import print_table
from timing import timed

TEST_ROWS = 2000
# The work to time, and a check of its answer.
Case = tuple[Callable[[], Any], Callable[[Any], str]]


def table(rows: int, inputs: int, needed: int) -> tuple[Any, Any]:
    """Normal inputs, of which the first ``needed`` matter."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, inputs))
    return X, np.sin(X[:, :needed]).sum(axis=1) + 0.1 * rng.standard_normal(rows)


def fitting(fit: Callable[[Any, Any], Any], X: Any, y: Any) -> Case:
    """The last rows test."""

    def check(found: Any) -> str:
        performance = ns.as_network(found).performance(X[-TEST_ROWS:], y[-TEST_ROWS:])
        kept = f"; keeps {', '.join(found.names)}" if isinstance(found, ns.ShrinkResult) else ""
        return f"test performance {performance:.3f}{kept}"

    return partial(fit, X[:-TEST_ROWS], y[:-TEST_ROWS]), check


def relevance(rows: int) -> Case:
    X, y = table(rows, 100, 10)
    model = ns.MLPRegressor(128, random_state=0).fit(X[:10_000], y[:10_000])

    def check(found: ns.Relevance) -> str:
        return f"{np.sum(np.argsort(-found.scores)[:10] < 10)} of 10 true inputs first"

    return lambda: ns.input_relevance(model, X, y), check


def elimination() -> Case:
    X, y = table(5000, 2000, 20)

    def work() -> ns.EliminationPath:
        model = ns.MLPRegressor(64, random_state=0).fit(X, y)
        return ns.backward_elimination(model, X, y, step=0.1)

    return work, lambda path: f"{np.sum(path.order[-20:] < 20)} of 20 true inputs last"


def shrink_network(sizes: tuple[int, int]) -> Case:
    X, y = table(6000 + TEST_ROWS, 50, 5)
    held, X, y = (X[:1000], y[:1000]), X[1000:], y[1000:]
    model = ns.MLPRegressor(sizes, random_state=0).fit(X[:5000], y[:5000])
    return fitting(partial(ns.shrink, model=model, validation_data=held, random_state=0), X, y)


def shrink_table(rows: int, columns: int, needed: int) -> Case:
    return fitting(partial(ns.shrink, random_state=0), *table(rows + TEST_ROWS, columns, needed))


def in_groups(shrinks: bool) -> Case:
    """Each group of 100 columns measures one quantity, and two of the quantities matter."""
    hidden, y = table(1500 + TEST_ROWS, 20, 2)
    X = hidden.repeat(100, axis=1) + np.random.default_rng(1).normal(size=(len(y), 2000))
    groups = {f"g{index}": range(100 * index, 100 * index + 100) for index in range(20)}
    shrink = partial(ns.shrink, groups=groups, random_state=0)
    return fitting(shrink if shrinks else ns.MLPRegressor(random_state=0).fit, X, y)


def rbf_rows(rows: int) -> Case:
    return fitting(ns.RBFRegressor(random_state=0).fit, *table(rows + TEST_ROWS, 10, 4))


def rbf_outputs(outputs: int) -> Case:
    """A damped wave, sampled at so many times, whose shape the four inputs set."""
    rng, times = np.random.default_rng(0), np.linspace(0, 1, outputs)
    X = rng.uniform(-1, 1, (600 + TEST_ROWS, 4))
    height, pace, phase, decay = X.T[:, :, None]
    y = (1 + height / 2) * np.sin((4 + pace) * times + phase) * np.exp(-times * (1 + decay) / 2)
    return fitting(ns.RBFRegressor(random_state=0).fit, X, y + rng.normal(0, 0.02, y.shape))


def rbf_classes(classes: int) -> Case:
    rng, y = np.random.default_rng(0), np.arange(3000 + TEST_ROWS) % classes
    X = rng.normal(size=(classes, 8))[y] + rng.normal(0, 0.35, (len(y), 8))
    return fitting(ns.RBFClassifier(random_state=0).fit, X, y)


def one_row_frames() -> Case:
    X, y = table(500, 8, 2)
    frame = pd.DataFrame(X).add_prefix("x").assign(side=np.where(y > 0, "left", "right"))
    network, row = ns.MLPRegressor(random_state=0).fit(frame, y).network_, frame.iloc[[3]]

    def check(found: list[Any]) -> str:
        return f"within {np.abs(np.array(found) - network.predict(frame)[3]).max():.0e} of a batch"

    return lambda: [network.predict(row) for _ in range(10_000)], check


CASES: dict[str, Callable[[], Case]] = {
    "Relevance, 100,000 × 100, 128 units": partial(relevance, 100_000),
    "Relevance, 1,000,000 × 100": partial(relevance, 1_000_000),
    "Train 64 units on 5000 × 2000, and eliminate with `step=0.1`": elimination,
    "`shrink` from (64, 32) units, 5000 × 50": partial(shrink_network, (64, 32)),
    "`shrink` from (384, 192)": partial(shrink_network, (384, 192)),
    "`shrink` from (640, 320)": partial(shrink_network, (640, 320)),
    "`shrink`, 5000 × 20": partial(shrink_table, 5000, 20, 5),
    "`shrink`, 100,000 × 20": partial(shrink_table, 100_000, 20, 5),
    "`shrink`, 1,000,000 × 20": partial(shrink_table, 1_000_000, 20, 5),
    "`shrink`, 1500 × 2000 in 20 groups": partial(in_groups, True),
    "One `MLPRegressor` fit on those groups": partial(in_groups, False),
    "`shrink`, 100 × 5000": partial(shrink_table, 100, 5000, 3),
    "`RBFRegressor`, 100,000 × 10": partial(rbf_rows, 100_000),
    "`RBFRegressor`, 1,000,000 × 10": partial(rbf_rows, 1_000_000),
    "`RBFRegressor`, 600 rows, 2 outputs": partial(rbf_outputs, 2),
    "`RBFRegressor`, 200 outputs": partial(rbf_outputs, 200),
    "`RBFRegressor`, 2000 outputs": partial(rbf_outputs, 2000),
    "`RBFClassifier`, 3000 rows, 20 classes": partial(rbf_classes, 20),
    "`RBFClassifier`, 500 classes": partial(rbf_classes, 500),
    "`predict` on a one-row frame with a category, 10,000 times": one_row_frames,
}


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def measure(name: str) -> dict[str, str]:
    warnings.simplefilter("ignore", UserWarning)
    work, check = CASES[name]()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = resident_bytes("VmRSS"), time.process_time()
    seconds, answer = timed(work)
    return {
        "work": name,
        "seconds": f"{seconds:.2f}",
        "CPU seconds": f"{time.process_time() - started:.2f}",
        "peak beyond X, MB": f"{(resident_bytes('VmHWM') - before) / 1e6:.0f}",
        "answer": check(answer),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the cases' names")
    only = parser.parse_args().only
    # A process for each case, so that none finds memory that another has freed.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as workers:
        names = (name for name in CASES if any(part in name for part in only))
        print_table(workers.submit(measure, name).result() for name in names)


if __name__ == "__main__":
    main()
