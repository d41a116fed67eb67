"""The first paper's training: one tanh layer, small first weights, descent on all rows at once."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

import netsieve as ns
from netsieve._base.types import Data, Runtime, Settings, Task
from netsieve._estimators.training import initial_layers, train_each


class Fitted(NamedTuple):
    """A network with the rows that it has seen. The paper studies well-trained ones only."""

    network: ns.Network
    X: Any
    y: Any
    is_good: bool = True


def descend(
    X: Any,
    y: Any,
    *,
    units: int,
    bound: float,
    epochs: int,
    rng: np.random.Generator,
    held_out: int = 0,
) -> ns.Network:
    """With rows ``held_out``, X and y are standardised, and the weights are those with the least
    error on the last rows. The network takes and gives raw units."""
    rows = np.column_stack([X, y])
    means, scales = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    if held_out:
        means, scales = rows.mean(0), rows.std(0)
    fitted, held = (
        Data(part[:, :-1].copy(), part[:, -1:].copy(), None, "identity")
        for part in np.split((rows - means) / scales, [len(rows) - held_out])
    )
    settings = Settings(
        solver="sgd",
        decay=0.0,
        input_penalty=0.0,
        batch_size=len(rows),
        learning_rate=0.1,
        momentum=0.9,
        anneal=False,
        max_iterations=epochs,
        patience=epochs,
        tolerance=0.0,
    )
    start = initial_layers((X.shape[1], units, 1), "tanh", rng, bound)
    first, last = train_each(
        [Task(start, fitted, held if held_out else None, settings, 0)], Runtime(1)
    )[0].layers
    weights = [first.weights / scales[:-1, None], last.weights * scales[-1]]
    biases = [first.bias - means[:-1] @ weights[0], last.bias * scales[-1] + means[-1]]
    return ns.Network(weights, biases)


def train_until(
    attempt: Callable[[np.random.Generator], Fitted], wanted: int, seed: int
) -> tuple[list[Fitted], list[Fitted]]:
    """The first ``wanted`` good networks, and the others that were trained on the way."""
    good, rejected, tries = [], [], count()
    while lacking := wanted - len(good):
        generators = [np.random.default_rng([seed, next(tries)]) for _ in range(lacking)]
        for fitted in Parallel(-1)(map(delayed(attempt), generators)):
            (good if fitted.is_good else rejected).append(fitted)
    return good, rejected
