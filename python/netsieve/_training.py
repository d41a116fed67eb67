"""First weights, held-out rows, and the call into the compiled solvers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from . import _core
from ._types import Data, Floats, Indices, Layer, Layers, Runtime, Settings, Task, as_layers

MOST_PARAMETERS = 20_000_000


class Trained(NamedTuple):
    layers: Layers
    errors: Floats  # the watched error before training and after each iteration


def initial_layers(
    sizes: Sequence[int], activation: str, rng: np.random.Generator, bound: float | None = None
) -> Layers:
    """Uniform on ±``bound``, or by Glorot's rule. ``sizes`` runs from inputs to outputs."""
    parameters = sum((inputs + 1) * units for inputs, units in pairwise(sizes))
    if parameters > MOST_PARAMETERS:
        raise ValueError(
            f"the network would have {parameters:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}; lower hidden_layer_sizes"
        )
    layers = []
    for inputs, units in pairwise(sizes):
        limit = math.sqrt(6 / (inputs + units)) if bound is None else bound
        drawn = rng.uniform(-limit, limit, (inputs + 1, units))
        layers.append(Layer(drawn[:-1], drawn[-1], activation))
    return (*layers[:-1], layers[-1]._replace(activation="identity"))


def train_each(tasks: Sequence[Task], runtime: Runtime) -> list[Trained]:
    """Train the networks side by side. Progress counts their epochs."""
    outcomes = _core.train(list(tasks), runtime)
    return [Trained(as_layers(layers), np.array(errors)) for layers, errors in outcomes]


def train(task: Task, runtime: Runtime) -> Trained:
    return train_each([task], runtime)[0]


def hold_out(data: Data, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Rows to fit and rows to validate. Each class is split alike and keeps a row to fit."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    rows = rng.permutation(rows)
    if data.link == "identity":
        classes = np.zeros(len(rows))
    else:
        classes = data.targets[rows] @ np.arange(1, data.targets.shape[1] + 1)
    held = np.zeros(len(rows), bool)
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        held[members[: min(math.ceil(share * len(members)), len(members) - 1)]] = True
    return np.sort(rows[~held]), np.sort(rows[held])


def default_settings(rows: int) -> Settings:
    """Adam, with the batch, the penalties and the epochs scaled to the number of rows."""
    batch = int(np.clip(2 ** round(math.log2(2 * math.sqrt(rows))), 32, 512))
    steps = math.ceil(rows / batch)
    return Settings(
        solver="adam",
        decay=0.3 / rows,
        input_penalty=0.03 / math.sqrt(rows),
        batch_size=batch,
        learning_rate=0.01,
        momentum=0.9,
        anneal=True,
        max_iterations=max(30, math.ceil(6000 / steps)),
        patience=max(4, math.ceil(300 / steps)),
        tolerance=1e-5,
    )
