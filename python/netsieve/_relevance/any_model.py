"""The problem for any model: a network as it is, and anything else through a surrogate."""

from typing import Any

import numpy as np

from .._base.runtime import generator_for, runtime_for
from .._base.types import Data, RandomState
from .._base.warning import warn_user
from .._data.inputs import Inputs
from .._data.table import Table
from .._model.model import Model
from .._network import network_of
from .._teachers.black_box import BlackBox, classifies, imported
from .._teachers.distillation import prepare_within_limit, surrogate
from .._teachers.ensemble import FOLDS, Ensemble
from .._teachers.screening import has_clear_correlation, standardized
from .._validation.copies import equal_rows
from .._validation.grouping import Grouping
from .._validation.row_errors import beats_the_mean
from .._validation.splits import deal
from .problem import LEAST_PERFORMANCE, Problem

# A surrogate is taught on at most so many rows, and its agreement is measured on a tenth more.
_MOST_TAUGHT = 32_000
_SAMPLED_ROWS = 4000


def problem_for(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any,
    keep: Any = None,
    validation_data: Any,
    sample_weight: Any,
    random_state: RandomState,
    n_jobs: int | None,
) -> tuple[Problem, bool]:
    """The problem, and whether its network is a surrogate: one taught to imitate the model."""
    table, rng = Table.of(X), generator_for(random_state)
    network = imported(model, table)
    is_surrogate = network is None
    if network is None:
        network = _surrogate(model, table, y, sample_weight, (groups, keep), rng, n_jobs)
    problem = Problem.of(
        network_of(network),
        table,
        y,
        validation_data=validation_data,
        sample_weight=sample_weight,
        random_state=rng,
        n_jobs=n_jobs,
    )
    if validation_data is None:
        _warn_if_memorized(problem)
    return problem, is_surrogate


def _surrogate(
    model: Any,
    table: Table,
    y: Any,
    sample_weight: Any,
    controls: tuple[Any, Any],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Model:
    runtime, classify = runtime_for(n_jobs), classifies(model, y, "auto")
    _, encoding, target, data, _ = prepare_within_limit(
        table, y, sample_weight, classify=classify, cv_groups=Grouping()
    )
    inputs = Inputs.of(encoding, *controls)
    rows = np.arange(table.n_rows) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) < 2 * FOLDS:
        raise ValueError(f"X has {len(rows)} rows, too few to teach a surrogate network")
    rows = rng.permutation(rows)[:_MOST_TAUGHT]
    held, taught = np.split(rows, [max(len(rows) // 10, 2)])
    part, needed = (table.take(taught), data.rows(taught)), inputs.features_of(inputs.mandatory)
    box = BlackBox.of(model, target, *part)
    student = surrogate(box, part[0], encoding, part[1], inputs.features, needed, rng, runtime)

    wanted, got = box.outputs(table.take(held)), student.model.outputs(table.take(held), runtime)
    agreement = 1 - ((wanted - got) ** 2).mean() / max(wanted.var(axis=0).mean(), 1e-300)
    warn_user(
        f"the {type(model).__name__} is not a network that can be imported, so the answer comes "
        f"through a surrogate network, which explains {max(agreement, 0):.1%} of the variance of "
        "its predictions on held-out rows",
    )
    return student.model


def _warn_if_memorized(problem: Problem) -> None:
    """A network with enough weights fits noise, and then needs every input for it. Training new
    networks on folds can tell, but is left for last."""
    rows, rng = len(problem.train.targets), np.random.default_rng(problem.seed)
    performance, most_by_chance = problem.full_performance, 2 * problem.model.n_parameters / rows
    if not LEAST_PERFORMANCE <= performance <= most_by_chance or rows < 2 * FOLDS:
        return
    for most in (_SAMPLED_ROWS // 8, _SAMPLED_ROWS):
        data = problem.train.sample(most)
        if not data.features.size or has_clear_correlation(data):
            return
    targets = standardized(data.targets, data.weights) if data.link == "identity" else data.targets
    data = Data(standardized(data.features, data.weights), targets, data.weights, data.link)
    clusters = equal_rows(data)
    folds = deal(data._replace(clusters=clusters), FOLDS, rng)
    if len(np.unique(folds)) < FOLDS:
        return
    inputs = list(np.arange(data.features.shape[1])[:, None])
    ensemble = Ensemble.fit(data, folds, inputs, rng, problem.runtime, count=1)
    order, outputs = ensemble.out_of_fold(data, folds, inputs, problem.runtime)
    if not beats_the_mean(outputs, data.rows(order), clusters[order], "squared_error"):
        warn_user(
            f"the network's performance of {performance:.3f} is on rows that it was probably "
            "fitted to, and new networks have not beaten the mean on held-out ones, so it may "
            "have learned only noise; pass validation_data",
        )
