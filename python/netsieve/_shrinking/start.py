"""What shrinking starts from: checked options, split rows and a teacher."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import check_count, check_number
from .._base.types import Data
from .._base.warning import NetsieveWarning
from .._data.encoding import Encoding
from .._data.inputs import Inputs, check_width
from .._data.rows import fit_rows
from .._data.table import Table
from .._data.targets import LOGITS_HINT, Labels, Values
from .._estimators.training import FEW_ROWS
from .._model.model import Model
from .._relevance.elimination import Elimination
from .._teachers.black_box import imported, is_fitted
from .._teachers.distillation import check_table_width
from .._validation.cloning import argument_for, can_be_refitted, fitted_clone
from .._validation.parts import Rows
from .._validation.plan import LEAST_ROWS, Plan, Split
from .._validation.splits import FOLDS
from .options import Options
from .teacher import Teacher, black_box_teacher, ensemble_teacher, network_teacher, with_threshold


class NotRefitted(Exception):
    """A copy of the user's fitted model could not be fitted."""


class Start(NamedTuple):
    split: Split
    teacher: Teacher
    least: int  # the size at which elimination stops
    blank: Model  # carries the encoding of all columns, of which the teacher may ignore some


class Setting(NamedTuple):
    """What all splits of one call share."""

    options: Options
    plan: Plan
    blank: Model
    least: int | None  # the number of inputs that was asked for
    # What the user's model is: "none", "unfitted", "unseen" (it has not met the judged rows),
    # "refitted" (it may have, so a copy takes its place) or "seen" (it may have, and stays).
    model: str
    is_network: bool  # whether ``blank`` is that model

    @classmethod
    def of(cls, rows: Rows, options: Options, size: Any = None, model: str = "") -> "Setting":
        """``size`` is a count or a share of the inputs; without one, elimination goes all the way.
        ``model`` overrules what a fitted model is taken to be."""
        table = Table.of(rows.X).keeping(() if options.keep is None else options.keep)
        rows = replace(rows, X=table)
        if table.n_rows < LEAST_ROWS:
            raise ValueError(
                f"X has {table.n_rows} sample(s), but at least {LEAST_ROWS} are needed"
            )
        model = _standing(options.model, rows, model)
        network = _network(options.model, table, options) if model in ("unseen", "seen") else None
        if network is None:
            blank, data = _blank(rows, options)
        else:
            check_width(network.encoding.width)
            blank, data = network, network.encode(table, rows.y, rows.sample_weight)
        _check_task(options, isinstance(blank.target, Labels))
        inputs = options.inputs_of(blank)
        least = None if size is None else _checked_size(size, inputs)
        Elimination.check_options(inputs, options.step, options.floating, options.budget)
        plan = Plan.of(rows, blank, data, options.cv, options.test_size)
        return cls(options, plan, blank, least, model, network is not None)

    def start(self, split: Split, rng: np.random.Generator, *, delivers: bool) -> Start:
        """A stack and curves are worth their time only to a call that ``delivers`` a network."""
        options, blank, model = self.options, self.blank, self.options.model
        network = blank if self.is_network else None
        if self.model in ("unfitted", "refitted"):
            model = self._clone(split, rng)
            network = _network(model, split.fitted.table, options)
        if network is not None:
            blank, teacher = network, network_teacher(network, split, options, rng)
        elif model is not None:
            teacher = black_box_teacher(model, blank, split, options, rng, delivers)
        else:
            # To rank inputs on many rows, one network is as good as an average of several.
            count = 1 if self.least is not None and len(split.folds) >= FEW_ROWS else FOLDS
            teacher = ensemble_teacher(blank, split, options, rng, count, delivers)
        return Start(split, with_threshold(teacher, split, options), self.least or 1, blank)

    def as_strangers(self, split: Split) -> "Setting":
        """With an encoding that knows only the fitted rows' categories, so that a held-out subject
        is as new to it as any other will be."""
        if self.is_network:
            return self
        part = self.plan.rows.take(split.training)
        pairs = zip(part.table.labels, self.blank.encoding.columns, strict=True)
        table = part.table.keeping([label for label, column in pairs if column.width])
        with warnings.catch_warnings(action="ignore", category=NetsieveWarning):
            own = Encoding.fit(table, part.weights, self.plan.data.targets[split.training])
        name = self.plan.grouping.column
        columns = zip(self.blank.encoding.columns, own.columns, strict=True)
        encoding = replace(own, columns=tuple(b if a.name == name else a for a, b in columns))
        return self._replace(blank=Model.blank(encoding, self.blank.target))

    def _clone(self, split: Split, rng: np.random.Generator) -> Any:
        model = self.options.model
        part = self.plan.taught(split, bool(argument_for("sample_weight", model)), rng)
        try:
            return fitted_clone(model, part.table.source, part.y, part.weights, part.clusters, rng)
        except Exception as error:  # it may need arguments of fit that only the user knows
            if self.model == "refitted" and not isinstance(error, MemoryError):
                raise NotRefitted from error
            raise


def _standing(model: Any, rows: Rows, assumed: str) -> str:
    if model is None or not is_fitted(model):
        return "none" if model is None else "unfitted"
    if assumed or rows.validation_data is not None:
        return assumed or "unseen"
    return "refitted" if can_be_refitted(model, rows.X.n_columns) else "seen"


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
    check_table_width(rows.X)
    encoding, target, data = fit_rows(
        rows.X,
        rows.y,
        rows.sample_weight,
        classify=classify,
        extrapolate=options.extrapolate,
        target_transform=options.target_transform,
        robust=options.loss != "squared_error",
    )
    return Model.blank(encoding, target), data


def _check_task(options: Options, classify: bool) -> None:
    own = "classification" if classify else "regression"
    if options.task not in ("auto", own):
        hint = "" if classify else f"; {LOGITS_HINT}"
        raise ValueError(f"task is {options.task!r}, but the model is for {own}{hint}")
    if not classify and options.scores_classes:
        raise ValueError(
            f"scoring is {options.scoring!r}, which is for classes, but y is regressed"
        )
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
