"""First weights, held-out rows, and the call into the compiled solvers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from . import _core
from ._types import Data, Floats, Indices, Layer, Layers, Runtime, Settings, Task, as_layers

MOST_PARAMETERS = 20_000_000
USUAL_NOISE = 0.5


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


def hold_out(data: Data, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Rows to fit and rows to validate, with the target spread alike over both. Each class keeps
    a row to fit, and rows of no weight are in neither."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    rows = rng.permutation(rows)
    if data.link == "identity":
        strata = [rows[np.argsort(data.targets[rows, 0], kind="stable")]]
    else:
        classes = data.targets[rows] @ np.arange(1, data.targets.shape[1] + 1)
        strata = [rows[classes == label] for label in np.unique(classes)]
    picks = []
    for members in strata:
        # One random row from each of equal runs of the members.
        count = min(math.ceil(share * len(members)), len(members) - 1)
        edges = np.arange(count + 1) * len(members) // max(count, 1)
        picks.append(members[rng.integers(edges[:-1], edges[1:])])
    held = np.sort(np.concatenate(picks))
    if data.link == "identity" and len(held) and not np.ptp(data.targets[held], axis=0).any():
        # Performance needs a target that varies, and most rows may share one value.
        others = rows[(data.targets[rows] != data.targets[held[0]]).any(axis=1)]
        held = np.union1d(held, others[: min(len(others) // 2, 1)])
    is_fitted = np.zeros(len(data.targets), bool)
    is_fitted[rows], is_fitted[held] = True, False
    return np.flatnonzero(is_fitted), held


def default_settings(rows: int, noise: float = USUAL_NOISE) -> Settings:
    """Adam, with the batch, the penalties and the epochs scaled to the number of rows.

    ``noise`` is the residuals' expected size on standardised targets. As for the lasso, the
    input penalty goes with it and with 1/√rows.
    """
    batch = int(np.clip(48 * round(1.5 * math.sqrt(rows) / 48), 32, 480))
    steps = math.ceil(rows / batch)
    return Settings(
        solver="adam",
        decay=2 * noise / rows,
        input_penalty=0.2 * noise / math.sqrt(rows),
        batch_size=batch,
        learning_rate=0.01,
        momentum=0.9,
        anneal=True,
        max_iterations=max(40, min(math.ceil(4000 / steps), 1000)),
        patience=max(4, min(math.ceil(200 / steps), 40)),
        tolerance=1e-5,
    )


def noise_of(trained: Trained) -> float:
    """The residuals' size on the validation rows; the error is half their square."""
    return min(math.sqrt(2 * trained.errors.min()), 1.0)
