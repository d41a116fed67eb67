"""An RBF network on a file, and its figures on rows that it has not seen."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._base.types import Floats
from .._base.warning import warns_once
from .._data.encoding import Encoding
from .._data.rows import fit_rows
from .._data.table import Table
from .._data.targets import Target
from .._model.model import model_of
from .._report.errors import Facts, errors_of
from .._report.findings import Tested, network_facts
from .._teachers.black_box import BlackBox
from .._validation.answers import Answers, most_typical, pooled
from .._validation.judge import ErrorJudge
from .._validation.parts import Rows
from .._validation.plan import Plan
from .dataset import Dataset
from .findings import about, place_worst_errors
from .request import Request
from .streaming import Stream


class _Ends(NamedTuple):
    encoding: Encoding
    target: Target


@warns_once
def fit_rbf(estimator: Any, data: Dataset, request: Request) -> tuple[Any, Tested, Facts]:
    """A fitted copy. If a category names subjects, the figures are for new ones."""
    table, rng = data.table, np.random.default_rng(request.seed)
    classify = data.task == "classification"
    encoding, target, rows = fit_rows(
        table, data.y, data.weights, classify=classify, follows_trends=False
    )
    given = Rows(table, data.y, data.weights, cv_groups=data.cv_groups)
    plan = Plan.of(given, _Ends(encoding, target), rows, share=request.test_size)
    fitted, answers = _judged(estimator, plan, Stream(data, request.seed), rng)
    if strangers := plan.for_new_subjects():
        plan, answers = strangers, _judged(estimator, strangers, None, rng)[1]
    part, outputs = answers.part, answers.outputs["network"]
    judge = ErrorJudge(part.labels(target), target, "squared_error", outputs, outputs)
    errors = errors_of(target, part.y, outputs, part.weights, part.positions)
    tested = Tested(model_of(fitted.network_), judge.full_performance, errors)
    place_worst_errors(network := network_facts(tested, data.targets), data)
    return (
        fitted,
        tested,
        about(data, request)
        | {
            "split": plan.kind,
            "holds_for": plan.holds_for,
            "test_rows": len(part),
            "measure": judge.measure,
            "performance_interval": judge.interval(outputs, inflation=answers.inflation),
            "inputs": [{"name": name} for name in fitted.network_.input_names],
            "neurons": fitted.n_neurons_,
            "network": network,
        },
    )


def _judged(
    estimator: Any, plan: Plan, stream: Stream | None, rng: np.random.Generator
) -> tuple[Any, Answers]:
    fits, boxes, turns = [], [], []
    for split in (splits := plan.splits(rng)):
        part, clusters = plan.rows.take(split.training), plan.grouping.rows(split.training).clusters
        groups = None if plan.kind == "random" else clusters
        fits.append(clone(estimator).fit(part.table, part.y, part.weights, cv_groups=groups))
        boxes.append(
            BlackBox.of_network(model_of(fits[-1].network_), plan.target, estimator.n_jobs)
        )
        outputs = {"network": boxes[-1].outputs(split.judged.table)}
        turns.append(Answers(split.judged, plan.target, outputs))
    answers = pooled(plan, turns, plan.target)
    if len(splits) > 1:
        return fits[most_typical([box.outputs(plan.rows.table) for box in boxes])], answers

    def answer(table: Table) -> dict[str, Floats]:
        return {"network": boxes[0].outputs(table)}

    return fits[0], stream.widened(plan, splits[0], answers, answer) if stream else answers
