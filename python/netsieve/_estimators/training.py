"""Training with early stopping: first weights, settings, and the call into the solvers."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import check_choice
from .._base.types import Data, Floats, Layer, Layers, Runtime, Settings, Task, as_layers

MOST_PARAMETERS = 20_000_000
USUAL_NOISE = 0.5
# Below this, the penalties matter, and training is cheap enough to try several.
FEW_ROWS = 2000
LOSSES = ("squared_error", "absolute_error")


class Trained(NamedTuple):
    layers: Layers
    errors: Floats  # the watched error before training and after each iteration


class Trainer(NamedTuple):
    """Fits networks to the ``fitted`` rows, and keeps the weights with the least error on the
    ``held`` ones. Without those, the penalised training error is watched."""

    fitted: Data
    held: Data | None
    loss: str = LOSSES[0]

    @classmethod
    def of(cls, data: Data, is_held: NDArray[np.bool_], loss: str = LOSSES[0]) -> "Trainer":
        if is_held.all() or not is_held.any():
            return cls(data, None, loss)
        return cls(data.rows(np.flatnonzero(~is_held)), data.rows(np.flatnonzero(is_held)), loss)

    def mapped(self, convert: Callable[[Data], Data]) -> "Trainer":
        """The same rows with other features or targets."""
        return Trainer(convert(self.fitted), self.held and convert(self.held), self.loss)

    def settings(self, noise: float = USUAL_NOISE) -> Settings:
        return default_settings(len(self.fitted.targets), noise, self.loss)

    def task(self, start: Layers, seed: int, noise: float = USUAL_NOISE, **changes: Any) -> Task:
        """For ``train_each``. ``changes`` replace fields of the automatic settings."""
        return Task(start, self.fitted, self.held, self.settings(noise)._replace(**changes), seed)

    def train(
        self,
        hidden: Sequence[int],
        activation: str,
        seed: int,
        runtime: Runtime,
        noise: float = USUAL_NOISE,
        **changes: Any,
    ) -> Trained:
        """A new network with these hidden layers."""
        sizes = (self.fitted.features.shape[1], *hidden, self.fitted.targets.shape[1])
        start = initial_layers(sizes, activation, np.random.default_rng(seed))
        return train_each([self.task(start, seed, noise, **changes)], runtime)[0]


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
