"""What each relevance method costs, and how far two kinds of redundant input fool it."""

import time
import timeit
from typing import Any

import numpy as np

import netsieve as ns
from netsieve._relevance.methods import _METHODS
from tables import print_table

SEEDS = range(5)


def milliseconds(method: str, network: ns.Network, X: Any, y: Any) -> float:
    """The CPU time of one ``input_relevance`` on one thread: the best of three."""

    def score() -> None:
        ns.input_relevance(network, X, y, method=method, random_state=0, n_jobs=1)

    return 1000 * min(timeit.repeat(score, timer=time.process_time, repeat=3, number=1))


def redundant_problem(seed: int) -> tuple[ns.Network, Any, Any]:
    """The columns are a, b, b, c and c², and y has equal shares of a, b and c²."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-1, 1, (3, 2000))
    X = np.column_stack([a, b, b, c, c**2])
    y = sum(term / term.std() for term in (a, b, c**2)) + rng.normal(0, 0.2, len(X))
    return ns.MLPRegressor(16, "tanh", random_state=seed).fit(X, y).network_, X, y


def false_relevance(method: str, network: ns.Network, X: Any, y: Any) -> tuple[float, float]:
    """The scores of the higher copy of b, and of c², over that of a. Both should be 0."""
    scores = ns.input_relevance(network, X, y, method=method, random_state=0).scores
    return scores[1:3].max() / scores[0], scores[4] / scores[0]


def main() -> None:
    X, y = ns.datasets.robot_arm(5000, n_links=20, random_state=0)
    network = ns.MLPRegressor((32, 16), random_state=0).fit(X, y).network_
    problems = [redundant_problem(seed) for seed in SEEDS]

    def row(method: str) -> dict[str, Any]:
        copy, square = np.median([false_relevance(method, *one) for one in problems], axis=0)
        cost = milliseconds(method, network, X, y)
        return {"method": method, "ms": cost, "copy": copy, "square": square}

    print(f"Timed on {network}\n")
    print_table(map(row, _METHODS))


if __name__ == "__main__":
    main()
