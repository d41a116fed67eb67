"""What shrinking starts from: checked options, split rows and a teacher."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import check_count, check_number
from .._base.types import Data, Layer
from .._data.inputs import Inputs, check_width
from .._data.table import Table
from .._data.targets import LOGITS_HINT, Labels, Values
from .._model.model import Model
from .._relevance.elimination import Elimination
from .._teachers.black_box import imported, is_fitted
from .._teachers.distillation import prepare_within_limit
from .._teachers.ensemble import FEW_ROWS, FOLDS
from .._validation.grouping import Grouping
from .cloning import fitted_clone, groups_argument
from .options import Options, Rows
from .scoring import checked_scorer
from .split import LEAST_ROWS, Split
from .teacher import Teacher, black_box_teacher, ensemble_teacher, network_teacher


class Start(NamedTuple):
    split: Split
    teacher: Teacher
    least: int  # the size at which elimination stops
    blank: Model  # carries the encoding of all columns, of which the teacher may ignore some
    has_seen_rows: bool  # whether the user's model was probably fitted to the judged rows


def start(rows: Rows, options: Options, rng: np.random.Generator, size: Any = None) -> Start:
    """``size`` is a count or a share of the inputs; without one, elimination goes all the way."""
    table, model = Table.of(rows.X), options.model
    rows = replace(rows, X=table)
    if table.n_rows < LEAST_ROWS:
        raise ValueError(f"X has {table.n_rows} sample(s), but at least {LEAST_ROWS} are needed")
    if rows.cv_groups is not None and options.cv is None and not groups_argument(model):
        raise ValueError("cv_groups needs a splitter in cv, such as GroupKFold()")
    if options.scoring is not None:
        checked_scorer(options.scoring)
    is_given = model is not None and is_fitted(model)
    network = _network(model, table, options) if is_given else None
    if network is None:
        blank, data = _blank(rows, options)
    else:
        check_width(network.encoding.width)
        blank, data = network, network.encode(table, rows.y, rows.sample_weight)
    _check_task(options, isinstance(blank.target, Labels))
    inputs = options.inputs_of(blank)
    least = 1 if size is None else _checked_size(size, inputs)
    Elimination.check_options(inputs, options.step, options.floating, options.budget)

    split = Split.of(rows, options.cv, blank, data, rng)
    if model is not None and not is_given:
        model = fitted_clone(model, split.fitted, rows.cv_groups, rng)
        network = _network(model, table, options)
    if network is not None:
        blank, teacher = network, network_teacher(network, split, options, rng)
    elif model is not None:
        teacher = black_box_teacher(model, blank, split, options, rng)
    else:
        # To rank inputs on many rows, one network is as good as an average of several.
        count = 1 if size is not None and len(split.folds) >= FEW_ROWS else FOLDS
        teacher = ensemble_teacher(blank, split, options, rng, count)
    return Start(split, teacher, least, blank, is_given and rows.validation_data is None)


def _network(model: Any, table: Table, options: Options) -> Model | None:
    """The model as a network to start from. One with another transform of the targets than was
    asked for can only be a black box."""
    network, wanted = imported(model, table), options.target_transform
    if network and wanted and isinstance(network.target, Values):
        return network if network.target.transform == wanted else None
    return network


def _blank(rows: Rows, options: Options) -> tuple[Model, Data]:
    """A model with no weights to speak of, which carries the table's encoding, and the rows."""
    classify = options.classifies(rows.y)
    _check_task(options, classify)
    _, encoding, target, data, _ = prepare_within_limit(
        rows.X,
        rows.y,
        rows.sample_weight,
        classify=classify,
        extrapolate=options.extrapolate,
        target_transform=options.target_transform,
        loss=options.loss,
        cv_groups=Grouping(),
    )
    layer = Layer(np.zeros((encoding.width, target.width)), np.zeros(target.width))
    return Model(encoding, (layer,), target), data


def _check_task(options: Options, classify: bool) -> None:
    own = "classification" if classify else "regression"
    if options.task not in ("auto", own):
        hint = "" if classify else f"; {LOGITS_HINT}"
        raise ValueError(f"task is {options.task!r}, but the model is for {own}{hint}")
    if classify and (options.target_transform or options.loss != "squared_error"):
        raise ValueError("loss and target_transform are for regression, but y holds classes")


def _checked_size(size: Any, inputs: Inputs) -> int:
    name = "n_features_to_select"
    if isinstance(size, float):
        share = 1.0 if size == 1 else check_number(name, size, 0, 1, strict=True)
        size = max(1, round(share * len(inputs)))
    size = check_count(name, size)
    if size > len(inputs):
        raise ValueError(f"{name} is {size}, but X has only {len(inputs)} feature(s)")
    if size < len(inputs.mandatory):
        raise ValueError(f"{name} is {size}, but keep holds {len(inputs.mandatory)} inputs")
    return int(size)
