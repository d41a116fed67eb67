"""How the cost of ``shrink`` grows with a teacher's width and with a table's rows and columns.
Prints a table of docs/quality.md. Linux only."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import netsieve as ns
from scale import resident_bytes, table
from tables import print_table

TEST_ROWS = 2000
Case = tuple[Callable[[], Any], Any, Any]  # the work, and new rows


def from_network(sizes: tuple[int, int]) -> Case:
    X, y = table(6000 + TEST_ROWS, 50, 5)
    model = ns.MLPRegressor(sizes, random_state=0).fit(X[:5000], y[:5000])
    held = (X[5000:6000], y[5000:6000])
    work = partial(ns.shrink, X[:5000], y[:5000], model=model, validation_data=held, random_state=0)
    return work, X[6000:], y[6000:]


def from_rows(rows: int, columns: int, needed: int) -> Case:
    X, y = table(rows + TEST_ROWS, columns, needed)
    return partial(ns.shrink, X[:rows], y[:rows], random_state=0), X[rows:], y[rows:]


def from_groups(shrinks: bool) -> Case:
    """Each group of 100 columns measures one quantity, and two of the quantities matter."""
    hidden, y = table(1500 + TEST_ROWS, 20, 2)
    X = hidden.repeat(100, axis=1) + np.random.default_rng(1).normal(size=(len(y), 2000))
    groups = {f"g{index}": range(100 * index, 100 * index + 100) for index in range(20)}
    work = partial(ns.shrink, groups=groups, random_state=0)
    fit = work if shrinks else ns.MLPRegressor(random_state=0).fit
    return partial(fit, X[:1500], y[:1500]), X[1500:], y[1500:]


CASES: dict[str, Callable[[], Case]] = {
    "From (64, 32) units, 5000 × 50": partial(from_network, (64, 32)),
    "From (384, 192)": partial(from_network, (384, 192)),
    "From (640, 320)": partial(from_network, (640, 320)),
    "5000 × 20": partial(from_rows, 5000, 20, 5),
    "100,000 × 20": partial(from_rows, 100_000, 20, 5),
    "1,000,000 × 20": partial(from_rows, 1_000_000, 20, 5),
    "1500 × 2000 in 20 groups": partial(from_groups, True),
    "One `MLPRegressor` fit on that table": partial(from_groups, False),
    "100 × 5000": partial(from_rows, 100, 5000, 3),
}


def measure(name: str) -> dict[str, str]:
    warnings.simplefilter("ignore", UserWarning)
    work, X, y = CASES[name]()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = resident_bytes("VmRSS"), time.process_time()
    result = work()
    seconds, peak = time.process_time() - started, resident_bytes("VmHWM") - before
    return {
        "work": name,
        "CPU seconds": f"{seconds:.1f}",
        "peak beyond X, MB": f"{peak / 1e6:.0f}",
        "kept": ", ".join(getattr(result, "names", [])[:8]),
        "test R²": f"{ns.as_network(result).performance(X, y):.3f}",
    }


def main() -> None:
    # A process for each case, so that none finds memory that another has freed.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as workers:
        print_table(workers.submit(measure, name).result() for name in CASES)


if __name__ == "__main__":
    main()
