"""The teacher: the user's model, or else networks fitted on folds. Candidates learn from its
predictions, which carry less noise than the labels and can be had for any number of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._base.runtime import draw_seed, progress, runtime_for
from .._base.types import Data, Floats, Indices, Runtime
from .._data.columns import NumericColumn, standardization
from .._data.targets import Values
from .._data.trends import with_trend_rows
from .._model.model import Model
from .._teachers.black_box import BlackBox
from .._teachers.distillation import THOROUGH, distilled, screened, surrogate
from .._teachers.ensemble import Ensemble
from .._teachers.made_rows import MadeRows
from .._validation.judge import Answering
from .._validation.plan import Split
from .options import Options

# How far a real row's target moves from the ensemble's prediction towards its label.
_LABEL_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Teacher:
    """What the ladder starts from, and what it is measured against."""

    full: Model  # the network that the user gets as the full one
    top: Model  # the first rung: the same or nearly, on standardised features and targets
    transfer: Data  # rows as ``top`` encodes them, nearly all real at first, and predictions
    reference: BlackBox  # losses are measured against this
    expected: Answering | None = None  # gives better outputs than the reference, if there are any
    is_network: bool = True  # whether ``full`` is the reference itself
    # Gives fitted rows, with outputs from networks that have not seen them. It trains those.
    out_of_fold: Callable[[], tuple[Indices, Floats]] | None = None


def ensemble_teacher(
    blank: Model, split: Split, options: Options, rng: np.random.Generator, count: int
) -> Teacher:
    """``count`` fold networks, and one of their size that is taught to give their average."""
    data, inputs = split.fitted.encoded_for(blank), options.inputs_of(blank)
    runtime = runtime_for(options.n_jobs)
    with progress(runtime, options.verbose, "training", None, "network") as bar:
        ensemble = Ensemble.fit(
            data, split.folds, inputs.features, rng, bar, count=count, loss=options.loss
        )
        # Taken before the folds choose the inputs, which would flatter it.
        out_of_fold = partial(
            ensemble.out_of_fold, data, split.folds, inputs.features, runtime, options.loss
        )
        if count > 1:
            ensemble = ensemble.refitted(data, split.folds, inputs.features, rng, bar, options.loss)
    needed = np.union1d(ensemble.features, inputs.features_of(inputs.mandatory))
    encoding, features = screened(blank.encoding, data, inputs.features, needed)
    data, ensemble = data.columns(features), ensemble.on(features)

    made, predicted = MadeRows.between(data.features, rng), ensemble.outputs(data.features, runtime)
    if options.loss == "squared_error":
        # Early stopping leaves some signal in the labels, which a network with fewer inputs can
        # still find. Labels that call for the absolute error would spoil a squared one.
        predicted = predicted + _LABEL_SHARE * (data.targets - predicted)
    transfer = data._replace(targets=predicted)
    if len(made.bases):
        rows = made.mix(data.features)
        transfer = made.after(transfer, rows, ensemble.outputs(rows, runtime))
    transfer = with_trend_rows(transfer, encoding.limits)
    layers = ensemble.members[0].layers_on(np.arange(len(features)))
    if count > 1:
        layers = distilled(layers, transfer, THOROUGH, draw_seed(rng), runtime)
    full = Model(encoding, layers, blank.target)
    return Teacher(
        full,
        full,
        transfer,
        BlackBox.of_network(full, full.target, options.n_jobs),
        lambda table: ensemble.outputs(encoding.transform(table, warn=False), runtime),
        out_of_fold=out_of_fold,
    )


def network_teacher(
    network: Model, split: Split, options: Options, rng: np.random.Generator
) -> Teacher:
    """The user's network, whose own weights are the first rung."""
    fitted, top, runtime = split.fitted, network, runtime_for(options.n_jobs)
    if not options.extrapolate and network.encoding.ranges is None:
        targets = network.target.encode(fitted.y)
        top = replace(top, encoding=top.encoding.clipped(fitted.table, fitted.weights, targets))
    top = _standardized(top, fitted.encoded_for(top))
    reference = BlackBox.of_network(network, top.target, options.n_jobs)
    transfer = own_transfer(top, fitted.encoded_for(top), rng, runtime)
    return Teacher(network, top, transfer, reference)


def own_transfer(model: Model, data: Data, rng: np.random.Generator, runtime: Runtime) -> Data:
    """The rows and made ones, with the network's own predictions as their targets."""
    made = MadeRows.between(data.features, rng)
    rows = made.after(data, made.mix(data.features), data.targets[made.bases])
    rows = with_trend_rows(rows, model.encoding.limits)
    return rows._replace(targets=_core.predict(model.layers, rows.features, rows.link, runtime))


def black_box_teacher(
    model: Any, blank: Model, split: Split, options: Options, rng: np.random.Generator
) -> Teacher:
    """Any other model. The first rung is a network that has been taught to imitate it."""
    table, inputs = split.fitted.table, options.inputs_of(blank)
    data, needed = split.fitted.encoded_for(blank), inputs.features_of(inputs.mandatory)
    box, runtime = BlackBox.of(model, blank.target, table, data), runtime_for(options.n_jobs)
    top, transfer = surrogate(
        box, table, blank.encoding, data, inputs.features, needed, rng, runtime
    )
    return Teacher(top, top, transfer, box, is_network=False)


def _standardized(network: Model, data: Data) -> Model:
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
    encoding = replace(encoding, columns=tuple(columns))
    return replace(network, encoding=encoding, layers=tuple(layers), target=target, posterior=None)
