"""The problem for any model: a network as it is, and anything else through a surrogate."""

from typing import Any

import numpy as np

from .._base.runtime import generator_for, runtime_for
from .._base.types import RandomState
from .._base.warning import warn_user
from .._data.inputs import Inputs
from .._data.rows import fit_rows
from .._data.table import Table
from .._model.model import Model
from .._network import network_of
from .._teachers.black_box import BlackBox, classifies, imported
from .._teachers.distillation import check_table_width, surrogate
from .._teachers.ensemble import is_learnable
from .._validation.grouping import find_grouping
from .._validation.splits import FOLDS, hold_out, sample_rows
from .crossfit import CrossFitted, CrossFittedProblem, on_unseen_rows
from .problem import LEAST_PERFORMANCE, Method, Problem

# A surrogate is taught on at most so many rows, and its agreement is measured on a tenth more.
_MOST_TAUGHT = 32_000


def problem_for(
    model: Any,
    X: Any,
    y: Any,
    method: Method,
    *,
    groups: Any,
    keep: Any = None,
    validation_data: Any,
    sample_weight: Any,
    random_state: RandomState,
    n_jobs: int | None,
) -> tuple[Problem, Method, bool]:
    """The problem, the method as it applies to that, and whether its network is a surrogate: one
    taught to imitate the model."""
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
        will_split=method.trains,
    )
    if validation_data is None:
        if unseen := on_unseen_rows(model, table, problem):
            problem = unseen
        else:
            _warn_if_memorized(problem, table)
    method = CrossFitted(method) if isinstance(problem, CrossFittedProblem) else method
    return problem, method, is_surrogate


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
    check_table_width(table)
    encoding, target, data = fit_rows(table, y, sample_weight, classify=classify)
    data = data._replace(clusters=find_grouping(table, encoding, data).clusters)
    inputs = Inputs.of(encoding, *controls)
    rows = sample_rows(data, _MOST_TAUGHT, rng)
    if len(rows) < 2 * FOLDS:
        raise ValueError(f"X has {len(rows)} rows, too few to teach a surrogate network")
    taught, held = (rows[side] for side in hold_out(data.rows(rows), max(0.1, 2 / len(rows)), rng))
    taught = rng.permutation(taught)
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


def _warn_if_memorized(problem: Problem, table: Table) -> None:
    """A network with enough weights fits noise, and then needs every input for it."""
    rows, rng = len(problem.train.targets), np.random.default_rng(problem.seed)
    performance, most_by_chance = problem.full_performance, 2 * problem.model.n_parameters / rows
    if not LEAST_PERFORMANCE <= performance <= most_by_chance or rows < 2 * FOLDS:
        return
    copies = find_grouping(table, problem.model.encoding, problem.train, infers=False).clusters
    if not is_learnable(problem.train._replace(clusters=copies), rng, problem.runtime):
        warn_user(
            f"the network's performance of {performance:.3f} is on rows that it was probably "
            "fitted to, and new networks have not beaten the mean on held-out ones, so it may "
            "have learned only noise; pass validation_data",
        )
