"""The neuron search beside fastcan, on the design matrix of an RBF network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

import netsieve as ns
from timing import Comparison

NEURONS = 100


def design(rows: int) -> tuple[Any, Any]:
    """A neuron of the paper's width on each row of a robot arm's data, and the target."""
    X, y = ns.datasets.robot_arm(rows, random_state=0)
    X = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    # Column-major, which is the order that fastcan wants.
    return np.exp(-cdist(X, X, "sqeuclidean") / (0.3 * X.shape[1])).T, y


def against_fastcan(strategy: str, A: Any, y: Any, target: float, rounds: int) -> Comparison:
    from fastcan import FastCan

    # Finding the libraries takes milliseconds, which must not count as the peer's.
    pools = ThreadpoolController()

    def ours() -> Any:
        return ns.select_columns(A, y, NEURONS, strategy=strategy).subset(NEURONS)

    def theirs(jobs: int) -> Any:
        with pools.limit(limits=jobs):
            return FastCan(NEURONS, verbose=0).fit(A, y).indices_

    def unexplained(subset: Any) -> float:
        columns = np.c_[A[:, subset], np.ones(len(y))]
        return float(np.var(y - columns @ np.linalg.lstsq(columns, y)[0]) / np.var(y))

    def judge(our_subset: Any, their_subset: Any) -> tuple[str, bool]:
        our_error, their_error = unexplained(our_subset), unexplained(their_subset)
        text = f"1 - R² of {our_error:.4f} against {their_error:.4f}"
        return text, our_error <= their_error * (1 + 1e-9)

    name = {"forward": "Forward selection", "sffs": "SFFS"}[strategy]
    work = f"{name}, {NEURONS} of {A.shape[1]} candidates, {len(y)} rows"
    return Comparison(work, "fastcan's forward selection", target, ours, theirs, judge, rounds)


def comparisons() -> Iterator[Comparison]:
    large = design(4096)
    yield against_fastcan("forward", *large, target=10, rounds=5)
    yield against_fastcan("sffs", *large, target=3, rounds=5)
    yield against_fastcan("sffs", *design(256), target=1, rounds=9)
