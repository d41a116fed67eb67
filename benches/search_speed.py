"""The subset search beside fastcan and SysIdentPy, on the design matrix of an RBF network."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

import netsieve as ns
from timing import Comparison

NAMES = {"forward": "Forward selection", "sffs": "SFFS"}


def design(rows: int) -> tuple[Any, Any]:
    """A neuron of the paper's width on each row of a robot arm's data, and the target."""
    X, y = ns.datasets.robot_arm(rows, random_state=0)
    X = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    # Column-major, which is the order that fastcan wants.
    return np.exp(-cdist(X, X, "sqeuclidean") / (0.3 * X.shape[1])).T, y


def against_fastcan(strategy: str, rows: int, rounds: int) -> Comparison:
    from fastcan import FastCan

    def select(A: Any, y: Any, size: int) -> Any:
        return FastCan(size, verbose=0).fit(A, y).indices_

    return against("fastcan's forward selection", select, strategy, rows, 100, rounds)


def against_osf() -> Comparison:
    from sysidentpy.model_structure_selection import OSF

    def select(A: Any, y: Any, size: int) -> Any:
        # It fits no intercept, so it gets centred columns. It skips the targets before its lag.
        search = OSF(ylag=1, xlag=1)
        targets = np.r_[np.zeros(search.max_lag), y - y.mean()][:, None]
        return search.run_mss_algorithm(A - A.mean(axis=0), targets, size)[1]

    return against("SysIdentPy's `OSF`", select, "sffs", 512, 20, rounds=3)


def against(
    peer: str,
    select: Callable[[Any, Any, int], Any],
    strategy: str,
    rows: int,
    size: int,
    rounds: int,
) -> Comparison:
    A, y = design(rows)
    # Finding the libraries takes milliseconds, which must not count as the peer's.
    pools = ThreadpoolController()

    def ours() -> Any:
        return ns.select_columns(A, y, size, strategy=strategy).subset(size)

    def theirs(jobs: int) -> Any:
        with pools.limit(limits=jobs):
            return select(A, y, size)

    def unexplained(subset: Any) -> float:
        columns = np.c_[A[:, subset], np.ones(len(y))]
        return float(np.var(y - columns @ np.linalg.lstsq(columns, y)[0]) / np.var(y))

    def judge(our_subset: Any, their_subset: Any) -> tuple[str, bool]:
        our_error, their_error = unexplained(our_subset), unexplained(their_subset)
        text = f"1 - R² of {our_error:.4f} against {their_error:.4f}"
        return text, our_error <= their_error * (1 + 1e-9)

    work = f"{NAMES[strategy]}, {size} of {rows} candidates, {rows} rows"
    return Comparison(work, peer, ours, theirs, judge, rounds)
