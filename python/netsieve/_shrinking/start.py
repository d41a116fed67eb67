"""What shrinking starts from: checked options, split rows and a trained network."""

import warnings
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base.checks import check_count, check_number
from .._base.runtime import draw_seed, generator_for, runtime_for
from .._base.types import Data, Indices, Layer, RandomState
from .._data.splits import hold_out
from .._data.table import Table
from .._data.targets import LOGITS_HINT, is_classification
from .._estimators.base import prepare
from .._estimators.mlp import MLPRegressor
from .._model.model import Model
from .._network import as_model
from .._relevance.elimination import Elimination
from .._relevance.inputs import Inputs
from .._relevance.problem import Problem
from .tuning import standardized

LEAST_ROWS = 10
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that ``shrink`` and ``InputSelector`` share."""

    model: Any
    task: str
    max_drop: float
    cv: Any
    groups: Any
    keep: Any
    costs: Any
    budget: float | None
    step: float | str
    floating: bool
    n_jobs: int | None
    verbose: int


@dataclass(frozen=True)
class Rows:
    """The user's rows, as they were given."""

    X: Any
    y: Any
    sample_weight: Any = None
    validation_data: Any = None
    cv_groups: Any = None


class Start(NamedTuple):
    full_model: Model  # as the user will get it; the problem's is standardised
    problem: Problem
    inputs: Inputs
    least: int  # the size at which elimination stops


def start(rows: Rows, options: Options, random_state: RandomState, size: Any = None) -> Start:
    """``size`` is a count or a share of the inputs; without one, elimination goes all the way."""
    check_number("max_drop", options.max_drop)
    table, rng = Table.of(rows.X), generator_for(random_state)
    if table.n_rows < LEAST_ROWS:
        raise ValueError(f"X has {table.n_rows} sample(s), but at least {LEAST_ROWS} are needed")
    is_trained = options.model is not None and _is_fitted(options.model)
    network = _given_network(table, rows, options) if is_trained else _blank(table, rows, options)
    # Options are checked before the long work.
    inputs = Inputs.of(network.encoding, options.groups, options.keep, options.costs)
    least = 1 if size is None else _checked_size(size, inputs)
    Elimination.check_options(inputs, options.step, options.floating, options.budget)

    data = network.encode(table, rows.y, rows.sample_weight)
    if not np.ptp(data.targets, axis=0).any():
        raise ValueError("y is constant, so there is nothing to learn or to keep")
    fitted, held = _split(table, data, rows, options, rng)

    def parts(network: Model, data: Data) -> tuple[Data, Data]:
        if held is None:
            return data, network.encode_validation(rows.validation_data)
        return data.rows(fitted), data.rows(held)

    if options.model is None:
        estimator = MLPRegressor(n_jobs=options.n_jobs, verbose=options.verbose)
        initial = estimator._initial_model(network.encoding, network.target, rng)
        layers = estimator._train(initial, *parts(network, data), rng).layers
        full = network = Model(network.encoding, layers, network.target)
    else:
        if not is_trained:
            network = _fitted_clone(options.model, table.take(fitted), rows, fitted, data, rng)
            data = network.encode(table, rows.y, rows.sample_weight)
        full, network = network, standardized(network, data)
        data = network.encode(table, rows.y, rows.sample_weight)
        inputs = Inputs.of(network.encoding, options.groups, options.keep, options.costs)

    problem = Problem(network, *parts(network, data), runtime_for(options.n_jobs), draw_seed(rng))
    problem.warn_unless_learned()
    return Start(full, problem, inputs, least)


def _is_fitted(model: Any) -> bool:
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
    return True


def _given_network(table: Table, rows: Rows, options: Options) -> Model:
    network = as_model(options.model).aligned(table)
    _check_task(options.task, network.target.link != "identity")
    if rows.validation_data is None:
        warnings.warn(
            "a fitted model has probably seen every row of X, so performance on rows held out "
            "from X flatters it; pass validation_data",
            stacklevel=4,
        )
    return network


def _blank(table: Table, rows: Rows, options: Options) -> Model:
    """A network with no weights to speak of, which carries the table's encoding."""
    if options.model is None:
        classify = is_classification(rows.y, options.task)
    else:
        classify = _check_task(options.task, is_classifier(options.model))
    _, encoding, target, _ = prepare(table, rows.y, rows.sample_weight, classify=classify)
    layer = Layer(np.zeros((encoding.width, target.width)), np.zeros(target.width))
    return Model(encoding, (layer,), target)


def _check_task(task: str, classifies: bool) -> bool:
    own = "classification" if classifies else "regression"
    if task not in ("auto", own):
        hint = f"; {LOGITS_HINT}" if task == "classification" else ""
        raise ValueError(f"task is {task!r}, but the model is for {own}{hint}")
    return classifies


def _fitted_clone(
    estimator: Any, part: Table, rows: Rows, fitted: Indices, data: Data, rng: np.random.Generator
) -> Model:
    estimator = clone(estimator)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**{name: draw_seed(rng) for name in unseeded})
    y = rows.y.iloc if hasattr(rows.y, "iloc") else np.asarray(rows.y)
    weights = {} if data.weights is None else {_weight_name(estimator): data.weights[fitted]}
    return as_model(estimator.fit(part.source, y[fitted], **weights)).aligned(part)


def _weight_name(estimator: Any) -> str:
    """The argument of ``fit`` that takes the weights to the MLP inside."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    inner = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
    return "sample_weight" if inner is None else _weight_name(inner)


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


def _split(
    table: Table, data: Data, rows: Rows, options: Options, rng: np.random.Generator
) -> tuple[Indices, Indices | None]:
    """The rows to fit, and those held out unless the user gave others."""
    if rows.validation_data is not None:
        if options.cv is not None:
            raise ValueError("give validation_data or cv, not both")
        return np.arange(table.n_rows), None
    if options.cv is None:
        if rows.cv_groups is not None:
            raise ValueError("cv_groups needs a splitter in cv, such as GroupKFold()")
        fitted, held = hold_out(data, _VALIDATION_SHARE, rng)
    else:
        if rows.cv_groups is None and "Group" in type(options.cv).__name__:
            raise ValueError(f"{type(options.cv).__name__} needs each row's group in cv_groups")
        splitter = check_cv(options.cv, rows.y, classifier=data.link != "identity")
        # In time order, the last split has the longest past.
        [(fitted, held)] = deque(splitter.split(table.source, rows.y, rows.cv_groups), maxlen=1)
    if len(held) < 2 or len(fitted) < 2:
        if data.targets.shape[1] > table.n_rows / 2 and data.link != "identity":
            raise ValueError("most of y's classes have one row; if y is a quantity, regress it")
        raise ValueError("too few rows are left to fit or to validate; give more rows")
    return np.asarray(fitted), np.asarray(held)
