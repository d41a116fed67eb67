"""Time and memory on large tables. Prints the scale table of docs/benchmarks.md. Linux only."""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import netsieve as ns
from tables import print_table
from timing import timed

# Makes the data for so many rows, and gives the work to time and a check of its answer.
Case = Callable[[int], tuple[Any, Callable[[], Any], Callable[[Any], str]]]


def table(rows: int, inputs: int, needed: int) -> tuple[Any, Any]:
    """Normal inputs, of which the first ``needed`` matter."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, inputs))
    return X, np.sin(X[:, :needed]).sum(axis=1) + 0.1 * rng.standard_normal(rows)


def relevance(rows: int) -> Any:
    """Relevance: 100 inputs, 128 units"""
    X, y = table(rows, 100, 10)
    model = ns.MLPRegressor(128, random_state=0).fit(X[:10_000], y[:10_000])

    def check(found: ns.Relevance) -> str:
        return f"{np.sum(np.argsort(-found.scores)[:10] < 10)} of 10 true inputs first"

    return X, lambda: ns.input_relevance(model, X, y), check


def rbf(rows: int) -> Any:
    """RBF fit: 10 inputs, 2000 candidates"""
    X, y = table(rows + 5000, 10, 4)
    model = ns.RBFRegressor(max_candidates=2000, random_state=0)

    def check(fitted: ns.RBFRegressor) -> str:
        return f"test R² {fitted.score(X[rows:], y[rows:]):.3f}"

    return X, lambda: model.fit(X[:rows], y[:rows]), check


def wide(rows: int) -> Any:
    """Training 64 units on 2000 inputs, and eliminating them with `step=0.1`"""
    X, y = table(rows, 2000, 20)

    def work() -> ns.EliminationPath:
        model = ns.MLPRegressor(64, random_state=0).fit(X, y)
        return ns.backward_elimination(model, X, y, step=0.1)

    return X, work, lambda path: f"{np.sum(path.order[-20:] < 20)} of 20 true inputs last"


CASES: list[tuple[Case, int]] = [
    *((case, rows) for case in (relevance, rbf) for rows in (100_000, 1_000_000)),
    (wide, 5000),
]


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def measure(case: Case, rows: int) -> dict[str, str]:
    X, work, check = case(rows)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    seconds, answer = timed(work)
    return {
        "work": str(case.__doc__),
        "rows": f"{rows:,}",
        "seconds": f"{seconds:.1f}",
        "X, MB": f"{X.nbytes / 1e6:.0f}",
        "peak beyond X, MB": f"{(resident_bytes('VmHWM') - before) / 1e6:.0f}",
        "answer": check(answer),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="relevance, rbf or wide")
    only = parser.parse_args().only
    # A process for each case, so that none finds memory that another has freed.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as workers:
        cases = (each for each in CASES if only in each[0].__name__)
        print_table(workers.submit(measure, *each).result() for each in cases)


if __name__ == "__main__":
    main()
