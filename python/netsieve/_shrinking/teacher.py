"""The teacher: the user's model, or else a stack of networks and trees. Candidates learn from its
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
from .._data.targets import Labels, Values
from .._data.trends import with_trend_rows
from .._estimators.training import USUAL_NOISE
from .._model.model import Model
from .._teachers.black_box import BlackBox
from .._teachers.calibration import with_shifts
from .._teachers.curves import with_curves
from .._teachers.distillation import (
    BRIEF,
    LONG,
    SURROGATE_ROWS,
    THOROUGH,
    Student,
    distilled,
    screened,
    surrogate,
)
from .._teachers.ensemble import Ensemble, Recipe
from .._teachers.made_rows import WANTED_ROWS, MadeRows
from .._teachers.stack import Stack
from .._validation.judge import Answering
from .._validation.plan import Split
from .._validation.thresholds import best_threshold, scores_decisions
from .options import Options

# How far a real row's target moves from the ensemble's prediction towards its label.
_LABEL_SHARE = 0.5
# The part of max_drop that a threshold may give up to stay nearer to 0.5.
_THRESHOLD_SHARE = 0.25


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
    is_recalibrated: bool = False  # whether the user's model was off the classes' shares
    is_stack: bool = False  # whether ``expected`` is a stack with trees


def ensemble_teacher(
    blank: Model, split: Split, options: Options, rng: np.random.Generator, count: int, stacks: bool
) -> Teacher:
    """``count`` fold networks, and one of their size that is taught to give their average. If it
    ``stacks``, and trees help, it is taught by the stack instead, and gets curves."""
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
    data, ensemble, stack = data.columns(features), ensemble.on(features), None
    if stacks:
        with progress(runtime, options.verbose, "stacking", None, "model") as bar:
            seed = draw_seed(rng.spawn(1)[0])
            stack = Stack.over(ensemble, data, split.folds, options.loss, seed, bar)
    teacher = stack or ensemble

    wanted = SURROGATE_ROWS if stack else WANTED_ROWS
    made = MadeRows.between(data.features, rng, wanted)
    predicted = teacher.outputs(data.features, runtime)
    if options.loss == "squared_error":
        # Early stopping leaves some signal in the labels, which a network with fewer inputs can
        # still find. Labels that call for the absolute error would spoil a squared one.
        predicted = predicted + _LABEL_SHARE * (data.targets - predicted)
    transfer = data._replace(targets=predicted)
    if len(made.bases):
        rows = made.mix(data.features)
        transfer = made.after(transfer, rows, teacher.outputs(rows, runtime))
    transfer = with_trend_rows(transfer, encoding.limits)
    full = Model(encoding, ensemble.members[0].layers_on(np.arange(len(features))), blank.target)
    if stack:
        student, real = Student(full, transfer), len(data.targets)
        full, transfer = with_curves(student, real, options.max_drop, draw_seed(rng), runtime)
    elif count > 1:
        full = replace(
            full, layers=distilled(full.layers, transfer, THOROUGH, draw_seed(rng), runtime)
        )
    return Teacher(
        full,
        full,
        transfer,
        BlackBox.of_network(full, full.target, options.n_jobs),
        lambda table: teacher.outputs(encoding.transform(table, warn=False), runtime),
        out_of_fold=out_of_fold,
        is_stack=stack is not None,
    )


def network_teacher(
    network: Model, split: Split, options: Options, rng: np.random.Generator
) -> Teacher:
    """The user's network, whose own weights are the first rung."""
    fitted, runtime, shifts = split.fitted, runtime_for(options.n_jobs), None
    if isinstance(network.target, Labels):
        box = BlackBox.of_network(network, network.target, options.n_jobs)
        if (
            shifts := box.calibrated(fitted.table, fitted.labels(network.target)).shifts
        ) is not None:
            network = replace(network, layers=with_shifts(network.layers, shifts))
    top = network
    if not options.extrapolate and network.encoding.ranges is None:
        targets = network.target.encode(fitted.y)
        top = replace(top, encoding=top.encoding.clipped(fitted.table, fitted.weights, targets))
    top = _standardized(top, fitted.encoded_for(top))
    reference = BlackBox.of_network(network, top.target, options.n_jobs)
    transfer = own_transfer(top, fitted.encoded_for(top), rng, runtime)
    return Teacher(network, top, transfer, reference, is_recalibrated=shifts is not None)


def own_transfer(model: Model, data: Data, rng: np.random.Generator, runtime: Runtime) -> Data:
    """The rows and made ones, with the network's own predictions as their targets."""
    made = MadeRows.between(data.features, rng)
    rows = made.after(data, made.mix(data.features), data.targets[made.bases])
    rows = with_trend_rows(rows, model.encoding.limits)
    return rows._replace(targets=_core.predict(model.layers, rows.features, rows.link, runtime))


def black_box_teacher(
    model: Any, blank: Model, split: Split, options: Options, rng: np.random.Generator, bends: bool
) -> Teacher:
    """Any other model. The first rung is a network that has been taught to imitate it, with curves
    if it ``bends``."""
    table, inputs = split.fitted.table, options.inputs_of(blank)
    data, needed = split.fitted.encoded_for(blank), inputs.features_of(inputs.mandatory)
    box = BlackBox.of(model, blank.target, table, data).calibrated(table, data)
    runtime = runtime_for(options.n_jobs)
    steps = BRIEF if bends else LONG
    student = surrogate(
        box, table, blank.encoding, data, inputs.features, needed, rng, runtime, steps
    )
    if bends:
        student = with_curves(student, len(data.targets), options.max_drop, draw_seed(rng), runtime)
    top, transfer = student
    is_recalibrated = box.shifts is not None
    return Teacher(top, top, transfer, box, is_network=False, is_recalibrated=is_recalibrated)


def with_threshold(teacher: Teacher, split: Split, options: Options) -> Teacher:
    """With the threshold that suits a scorer of decisions, for the reference and every candidate.

    They all give calibrated probabilities, so it is chosen once, on the fitted rows' folds. The
    judged rows then have no say in it.
    """
    top, target = teacher.top, teacher.top.target
    if options.scoring is None or not (isinstance(target, Labels) and target.is_binary):
        return teacher
    if not scores_decisions(options.scoring, split.fitted, target):
        return teacher
    data, inputs = split.fitted.encoded_for(top), options.inputs_of(top).features
    untrained = Ensemble([], data.link, Recipe(USUAL_NOISE))
    own = partial(untrained.out_of_fold, data, split.folds, inputs, runtime_for(options.n_jobs))
    rows, outputs = (teacher.out_of_fold or own)()
    if not len(rows):
        return teacher
    held, slack = split.fitted.take(rows), _THRESHOLD_SHARE * options.max_drop
    target = replace(
        target, threshold=best_threshold(options.scoring, held, target, outputs, slack)
    )
    return replace(
        teacher,
        full=replace(teacher.full, target=target),
        top=replace(top, target=target),
        reference=replace(teacher.reference, target=target),
        out_of_fold=teacher.out_of_fold and (lambda: (rows, outputs)),
    )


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
