"""First weights, held-out rows, and the call into the compiled solvers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.checks import check_choice
from .._base.types import Floats, Layer, Layers, Runtime, Settings, Task, as_layers

MOST_PARAMETERS = 20_000_000
USUAL_NOISE = 0.5
LOSSES = ("squared_error", "absolute_error")


class Trained(NamedTuple):
    layers: Layers
    errors: Floats  # the watched error before training and after each iteration


def check_loss(loss: object) -> str:
    return check_choice("loss", loss, LOSSES)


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


def default_settings(
    rows: int, noise: float = USUAL_NOISE, loss: str = "squared_error"
) -> Settings:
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
        loss=loss,
    )


def noise_of(trained: Trained, loss: str = "squared_error") -> float:
    """The residuals' size on the validation rows; the squared error is half their square."""
    error = float(trained.errors.min())
    return min(math.sqrt(2 * error) if loss == "squared_error" else error, 1.0)
