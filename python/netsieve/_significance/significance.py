"""P-values and intervals for every input."""

from numbers import Integral
from typing import Any

import numpy as np
from joblib import parallel_config

from .._base.checks import check_count, check_number
from .._base.jobs import run_jobs
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Data, Floats, Indices, RandomState, Runtime
from .._base.warning import warns_once
from .._data.inputs import Inputs
from .._data.rows import fit_rows
from .._data.table import Table
from .._data.targets import is_classification
from .._model.model import Model
from .._teachers.distillation import check_table_width
from .._validation.grouping import find_grouping
from .conditional import ConditionalTest, Outcome
from .crossfit import CrossFit
from .learners import learner_for
from .redundancy import Redundancy
from .result import Significance
from .splitting import LEAST_ROWS, Folds
from .study import study_of


@warns_once
def significance(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    task: str = "auto",
    groups: Any = None,
    cv: Any = None,
    cv_groups: Any = None,
    alpha: float = 0.05,
    max_rows: int = 50_000,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Significance:
    """Test whether each input adds anything to the prediction of y, given all the others.

    One model is fitted for each fold, and none for each input.

    Parameters
    ----------
    X, y : array or DataFrame
        Text columns and gaps are allowed in X.
    model : scikit-learn estimator, or anything that ``as_network`` accepts, optional
        What is fitted on each fold, to X's encoded columns; by default a perceptron. A fitted
        model lends only its settings or its shape, since it may have seen the rows to be tested.
    task : {"auto", "regression", "classification"}
    groups : mapping from a name to column names or indices, optional
        Columns that are tested together, as one input.
    cv : int or splitter, optional
        By default five folds, which keep copies, clusters and neighbours in time together. A
        splitter that tests consecutive rows, such as ``TimeSeriesSplit()``, marks rows in time.
    cv_groups : array of shape (rows,), optional
        Each row's subject, site or batch. Only rows of different groups count as independent.
    alpha : float
        The intervals have a confidence of ``1 - alpha``. Inputs that fail at this level are
        tested again together with their stand-ins.
    max_rows : int
        A larger table is tested on a random sample. The models still learn from all of it.
    sample_weight : array of shape (rows,), optional
        How much each row matters. A weight of 2 is not the evidence of two rows.
    random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core. The folds are fitted on threads,
        or on the backend that ``joblib.parallel_config`` names.
    """
    alpha = check_number("alpha", alpha, 0, 0.5, strict=True)
    max_rows = check_count("max_rows", max_rows, LEAST_ROWS)
    runtime, rng, table = runtime_for(n_jobs), generator_for(random_state), Table.of(X)
    learner = learner_for(model, table.n_columns, is_weighted=sample_weight is not None)
    classify = _classifies(y, task, learner.classifies)
    check_table_width(table)
    encoding, target, data = fit_rows(
        table, y, sample_weight, classify=classify, follows_trends=False
    )
    infers = cv is None or isinstance(cv, Integral)
    grouping = find_grouping(table, encoding, data, cv_groups, infers=infers)
    data = grouping.distinct(data)
    inputs = Inputs.of(encoding, groups)
    folds = Folds.of(data, grouping, table.source, y, cv, cv_groups, max_rows, rng)

    jobs = [(learner, target, data.link, train, draw_seed(rng)) for train in folds.trains]
    shared = (data.features, data.targets, data.weights, folds.together)
    with progress(runtime, verbose, "training", len(jobs), "fold") as bar:
        fit = CrossFit.of(data, folds, run_jobs(_fit_fold, shared, jobs, bar))
    test = ConditionalTest.of(fit, alpha)

    def outcomes_of(sets: list[list[int]]) -> list[Outcome]:
        trials = [(inputs.features_of(own), draw_seed(rng)) for own in sets]
        # These jobs are short and share large tables, so they never go to a cluster.
        with (
            parallel_config("threading"),
            progress(runtime, verbose, "testing", len(trials), "input") as bar,
        ):
            return run_jobs(lambda trial, _: test.run(*trial), (), trials, bar) if sets else []

    outcomes = outcomes_of([[index] for index in range(len(inputs))])
    evidence = np.array([outcome.evidence for outcome in outcomes])
    unexplained = np.array([outcome.unexplained for outcome in outcomes])
    redundancy = Redundancy(test.terms, inputs, unexplained)
    sets = redundancy.sets(evidence[:, 0] > alpha)
    joint = {
        tuple(inputs.names[index] for index in members): outcome.evidence.p_value
        for members, outcome in zip(sets, outcomes_of(sets), strict=True)
    }
    p_values, scores, intervals = evidence[:, 0], evidence[:, 1], evidence[:, 2:]
    blank, rows = Model.blank(encoding, target), (table, data.weights)
    study = study_of(blank, rows, fit, learner, (inputs, scores), redundancy.of_each())
    return Significance(
        inputs.names,
        scores,
        intervals,
        p_values,
        unexplained,
        joint,
        fit.performance,
        alpha,
        _study=study,
    )


def _fit_fold(
    features: Floats, targets: Floats, weights: Any, clusters: Indices, job: Any, runtime: Runtime
) -> Any:
    learner, target, link, rows, seed = job
    return learner.fit(
        Data(features, targets, weights, link, clusters).rows(rows), target, seed, runtime
    )


def _classifies(y: Any, task: str, by_model: bool | None) -> bool:
    if by_model is None or task != "auto":
        wanted = is_classification(y, task)
        if by_model not in (None, wanted):
            kind = "classification" if by_model else "regression"
            raise ValueError(f"task is {task!r}, but the model is for {kind}")
        return wanted
    return by_model
