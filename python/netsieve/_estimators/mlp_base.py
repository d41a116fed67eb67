"""The options and the training that both multilayer perceptrons share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._base.checks import check_choice, check_count, check_flag, check_number
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Data, Indices, Layers, RandomState, Settings
from .._data.encoding import Encoding
from .._data.targets import Target
from .._data.trends import with_trend_rows
from .._model.activations import check_activation
from .._model.model import Model
from .._validation.splits import hold_out
from .base import FitsOneNetwork, Outcome, Prepared
from .training import (
    FEW_ROWS,
    USUAL_NOISE,
    Trained,
    Trainer,
    default_settings,
    initial_layers,
    noise_of,
    train_each,
)

_T = TypeVar("_T")
# Few validation rows can tell only errors this far apart.
_CLEAR_WIN = 0.75


class BaseMLP(FitsOneNetwork):
    loss = "squared_error"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64, 32),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float | str = "auto",
        input_penalty: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: str = "adaptive",
        learning_rate_init: float = 0.01,
        momentum: float = 0.9,
        max_iter: int | str = "auto",
        early_stopping: bool = True,
        validation_fraction: float | str = "auto",
        refit: bool | str = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-5,
        extrapolate: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.input_penalty = input_penalty
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, prepared: Prepared, validation_data: Any) -> Outcome:
        rng, data = generator_for(self.random_state), prepared.data
        start = self._initial_model(prepared.encoding, prepared.target, rng)
        rows, data = data.counted, data.compact()
        trained, held = self._train(start, data, prepared.validation(validation_data), rng)
        attributes = {
            "network_": prepared.network(trained.layers),
            "n_iter_": len(trained.errors) - 1,
            "loss_curve_": trained.errors[1:].tolist(),
        }
        return Outcome(attributes, None if held is None else rows[held])

    def _initial_model(self, encoding: Encoding, target: Target, rng: np.random.Generator) -> Model:
        hidden = check_layer_sizes(self.hidden_layer_sizes)
        sizes = (encoding.width, *hidden, target.width)
        layers = initial_layers(sizes, check_activation(self.activation), rng)
        return Model(encoding, layers, target)

    def _train(
        self, start: Model, data: Data, validation: Data | None, rng: np.random.Generator
    ) -> tuple[Trained, Indices | None]:
        """Also the rows that it was only stopped on, if there are any."""
        few_rows, everything = len(data.features) < FEW_ROWS, Trainer(data, None, self.loss)
        share = self._option("validation_fraction", _check_share, 0.2 if few_rows else 0.1)
        refit = self._option("refit", check_flag, few_rows)
        stops = check_flag("early_stopping", self.early_stopping)
        if stops and validation is not None:
            return self._stop_early(start, everything._replace(held=validation), rng)[0], None
        fitted, held = hold_out(data, share, rng) if stops else (data.counted, data.counted[:0])
        if not len(held):
            return self._run(start, everything, [self._settings(data)], rng)[0], None
        trainer = Trainer(data.rows(fitted), data.rows(held), self.loss)
        trained, is_penalised = self._stop_early(start, trainer, rng)
        if not refit:
            return trained, held
        settings = self._settings(data, noise_of(trained, self.loss))
        settings = settings._replace(
            max_iterations=min(1 + int(1.2 * trained.errors.argmin()), settings.max_iterations),
            input_penalty=settings.input_penalty * is_penalised,
        )
        return Trained(
            self._run(start, everything, [settings], rng)[0].layers, trained.errors
        ), None

    def _stop_early(
        self, start: Model, trainer: Trainer, rng: np.random.Generator
    ) -> tuple[Trained, bool]:
        """The trained network, and whether it had the input penalty.

        On few rows the automatic one is strong, and hides what lies in the small differences
        between near duplicates, as in spectra. So a rival trains without it.
        """
        trials = [self._settings(trainer.fitted)]
        if self.input_penalty == "auto" and len(trainer.fitted.features) < FEW_ROWS:
            trials.append(trials[0]._replace(input_penalty=0.0))
        penalised, *rivals = self._run(start, trainer, trials, rng)
        if rivals and rivals[0].errors.min() < _CLEAR_WIN * penalised.errors.min():
            return rivals[0], False
        return penalised, True

    def _run(
        self, start: Model, trainer: Trainer, trials: list[Settings], rng: np.random.Generator
    ) -> list[Trained]:
        layers, seed = _exact_on_constants(start.layers, trainer.fitted), draw_seed(rng)
        if start.layers[0].activation != "identity":  # a linear network carries any trend on
            trainer = trainer._replace(
                fitted=with_trend_rows(trainer.fitted, start.encoding.limits)
            )
        tasks = [trainer.task(layers, seed, **settings._asdict()) for settings in trials]
        epochs = sum(settings.max_iterations for settings in trials)
        with progress(runtime_for(self.n_jobs), self.verbose, "training", epochs, "epoch") as bar:
            return train_each(tasks, bar)

    def _option(self, name: str, check: Callable[[str, Any], _T], auto: _T) -> _T:
        value = getattr(self, name)
        return auto if isinstance(value, str) and value == "auto" else check(name, value)

    def _settings(self, data: Data, noise: float = USUAL_NOISE) -> Settings:
        rows = len(data.features)
        solver = check_choice("solver", self.solver, ("adam", "lbfgs", "sgd"))
        defaults = default_settings(rows, noise)

        batch = min(self._option("batch_size", check_count, defaults.batch_size), rows)
        if solver == "lbfgs":
            batch, defaults = rows, defaults._replace(max_iterations=1000, patience=50)
        batch_weight = batch * (1.0 if data.weights is None else float(data.weights.mean()))
        schedule = check_choice("learning_rate", self.learning_rate, ("adaptive", "constant"))
        return Settings(
            solver=solver,
            decay=self._option("alpha", check_number, defaults.decay * batch_weight) / batch_weight,
            input_penalty=self._option("input_penalty", check_number, defaults.input_penalty),
            batch_size=batch,
            learning_rate=check_number("learning_rate_init", self.learning_rate_init, strict=True),
            momentum=check_number("momentum", self.momentum, 0, 1),
            anneal=schedule == "adaptive",
            max_iterations=self._option("max_iter", check_count, defaults.max_iterations),
            patience=self._option("n_iter_no_change", check_count, defaults.patience),
            tolerance=check_number("tol", self.tol),
            loss=self.loss,
        )


def _exact_on_constants(layers: Layers, data: Data) -> Layers:
    """A constant target is standardised to 0. Its weights start there, and then never move."""
    if data.link != "identity":
        return layers
    varies = (data.targets if data.weights is None else data.targets[data.weights > 0]).any(axis=0)
    last = layers[-1]
    return (*layers[:-1], last._replace(weights=last.weights * varies, bias=last.bias * varies))


def _check_share(name: str, value: Any) -> float:
    return check_number(name, value, 0, 1, strict=True)


def check_layer_sizes(sizes: Any) -> tuple[int, ...]:
    listed = sizes if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    return tuple(check_count("each of hidden_layer_sizes", size) for size in listed)
