"""Training a network on a teacher's predictions (Hinton, Vinyals and Dean). The rows that carry
them, real and made, are the transfer set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.runtime import draw_seed
from .._base.types import Data, Indices, Layers, Runtime, Settings, Task
from .._data.columns import IgnoredColumn
from .._data.encoding import Encoding
from .._data.inputs import MOST_FEATURES, check_width
from .._data.kinds import MOST_CATEGORIES
from .._data.table import Table
from .._data.trends import with_trend_rows
from .._estimators.training import default_settings, train_each
from .._model.model import Model
from .._validation.splits import FOLDS, deal
from .black_box import BlackBox
from .ensemble import Ensemble, usable_features
from .made_rows import MadeRows

# Adam's steps for a network that is only compared with others, for one that is judged, and for
# one that is handed back or must follow a model as rough as trees.
BRIEF, THOROUGH, LONG = 400, 3000, 12_000
# The rows of a transfer set on which least squares is solved and training is watched.
SAMPLED_ROWS = 2400
# A small transfer set gets fewer steps: this many epochs, and more in step beyond THOROUGH.
_MOST_EPOCHS = 40
# Trees have more detail to show than our own networks.
SURROGATE_ROWS = 36_000
# Predictions carry little noise, so the penalties are light.
_NOISE = 0.05
_BATCH_SIZE = 96
_RATE = 0.007


class Student(NamedTuple):
    model: Model
    transfer: Data  # on the model's features, the real rows first


def check_table_width(table: Table) -> None:
    """Refuses too many features before they would fill the memory."""
    if table.matrix is not None:
        check_width(table.n_columns)
    elif table.n_columns * MOST_CATEGORIES > MOST_FEATURES:
        check_width(Encoding.fit(table, extrapolate=True).width)


def imitation_settings(rows: int, steps: int) -> Settings:
    """About ``steps`` batches on a transfer set of so many rows, with a falling step size."""
    wanted = max(round(steps * _BATCH_SIZE / rows), 1)
    epochs = min(wanted, _MOST_EPOCHS * max(steps // THOROUGH, 1))
    return default_settings(rows, _NOISE)._replace(
        batch_size=_BATCH_SIZE, learning_rate=_RATE, max_iterations=epochs, patience=epochs
    )


def watched_rows(transfer: Data) -> Data:
    """The first rows, which are real ones as far as there are any."""
    return transfer.rows(np.arange(min(len(transfer.targets), SAMPLED_ROWS)))


def distilled(layers: Layers, transfer: Data, steps: int, seed: int, runtime: Runtime) -> Layers:
    settings = imitation_settings(len(transfer.targets), steps)
    task = Task(layers, transfer, watched_rows(transfer), settings, seed)
    return train_each([task], runtime)[0].layers


def screened(
    encoding: Encoding, data: Data, inputs: Sequence[Indices], needed: Indices
) -> tuple[Encoding, Indices]:
    """The encoding that a student takes, and where its features are among the old. It ignores
    the columns of a wide table that are neither promising nor among the ``needed`` features."""
    wanted = np.union1d(usable_features(data, inputs), needed)
    if len(wanted) == encoding.width:
        return encoding, wanted
    used = set((np.searchsorted(encoding.starts, wanted, side="right") - 1).tolist())
    columns = (c if at in used else IgnoredColumn(c.name) for at, c in enumerate(encoding.columns))
    return replace(encoding, columns=tuple(columns)), encoding.features_of(sorted(used))


def surrogate(
    box: BlackBox,
    table: Table,
    encoding: Encoding,
    data: Data,
    inputs: Sequence[Indices],
    needed: Indices,
    rng: np.random.Generator,
    runtime: Runtime,
    steps: int = LONG,
) -> Student:
    """A network that imitates a black box. ``data`` holds the table's rows in a random
    order, ``inputs`` each input's features, and ``needed`` features that must stay."""
    real = data._replace(targets=box.outputs(table))
    folds = deal(data, FOLDS, rng)
    [start] = Ensemble.fit(real, folds, inputs, rng, runtime, count=1).members
    narrow, features = screened(encoding, real, inputs, np.union1d(start.features, needed))
    made = MadeRows.between(data.features, rng, SURROGATE_ROWS)
    transfer = real.columns(features)
    if len(made.bases):
        rows = made.table(table, encoding)
        transfer = made.after(transfer, narrow.transform(rows, warn=False), box.outputs(rows))
    transfer = with_trend_rows(transfer, narrow.limits)
    layers = distilled(start.layers_on(features), transfer, steps, draw_seed(rng), runtime)
    return Student(Model(narrow, layers, box.target), transfer)
