"""Short training runs that start from a repaired network."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import _core
from .._base.types import Data, Settings, Task
from .._data.columns import NumericColumn, standardization
from .._data.encoding import Encoding
from .._data.targets import Values
from .._estimators.training import default_settings, train_each
from .._model.model import Model
from .._relevance.problem import Problem, Stage


def brief_settings(rows: int, steps: int, learning_rate: float, noise: float) -> Settings:
    """About ``steps`` batches, and more on a large table, with a falling step size."""
    settings = default_settings(rows, noise)
    epochs = max(math.ceil(steps / math.ceil(rows / settings.batch_size)), math.ceil(steps / 200))
    return settings._replace(
        learning_rate=learning_rate, max_iterations=epochs, patience=max(3, epochs // 4)
    )


def taught(problem: Problem) -> Problem:
    """A classifier's problem with its training labels moved halfway to the full network's
    probabilities. Between them, the many refits that follow would learn the labels by heart."""
    data = problem.train
    if data.link == "identity":
        return problem
    predicted = _core.predict(problem.model.layers, data.features, data.link, problem.runtime)
    return replace(problem, train=data._replace(targets=(predicted + data.targets) / 2))


def tuned(problem: Problem, stages: Sequence[Stage], settings: Settings) -> list[Stage]:
    """Each stage after training, never worse on the validation rows. RBF networks have no
    backward pass, and stay as they are."""
    if stages[0].layers[0].centers is not None:
        return list(stages)
    train, test, seed = problem.train, problem.test, problem.seed
    tasks = [
        Task(s.layers, train.columns(s.features), test.columns(s.features), settings, seed)
        for s in stages
    ]
    outcomes = zip(stages, train_each(tasks, problem.runtime), strict=True)
    return [Stage(stage.features, trained.layers) for stage, trained in outcomes]


def standardized(network: Model, data: Data) -> Model:
    """The same function on standardised numbers and targets, which is what the step sizes and
    penalties of training assume."""
    encoding, target, layers = network.encoding, network.target, list(network.layers)
    means, scales = standardization(data.features, data.weights)
    columns, numeric = list(encoding.columns), np.zeros(encoding.width, bool)
    for index, (column, at) in enumerate(zip(columns, encoding.starts, strict=False)):
        if isinstance(column, NumericColumn):
            offset, scale = column.offset + column.scale * means[at], column.scale * scales[at]
            columns[index], numeric[at] = replace(column, offset=offset, scale=scale), True
    first = layers[0]
    layers[0] = first._replace(
        weights=first.weights * np.where(numeric, scales, 1.0)[:, None],
        bias=first.bias + np.einsum("i,ij->j", means * numeric, first.weights),
    )
    if isinstance(target, Values):
        (means, scales), last = standardization(data.targets, data.weights), layers[-1]
        layers[-1] = last._replace(weights=last.weights / scales, bias=(last.bias - means) / scales)
        target = replace(
            target, offset=target.offset + target.scale * means, scale=target.scale * scales
        )
    return Model(Encoding(tuple(columns), encoding.named), tuple(layers), target)
