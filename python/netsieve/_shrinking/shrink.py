"""The main job: a teacher, candidates with fewer inputs and units, and a judge."""

from typing import Any

import numpy as np

from .. import _core
from .._base.runtime import generator_for
from .._base.types import RandomState
from .._model.model import Model
from .._network import network_of
from .._relevance.path import EliminationPath
from .._relevance.problem import Stage
from .evidence import Evidence, Fold, Judged, Scored
from .judge import Verdict
from .ladder import Ladder
from .notes import Note, notes_on_size, notes_on_table, notes_on_teacher, warn_of
from .options import Options, Rows, SizeLimit
from .promise import SHARE, has_learned
from .result import ShrinkResult
from .start import start


def shrink(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    task: str = "auto",
    max_drop: float = 0.01,
    max_parameters: int | None = None,
    scoring: Any = None,
    loss: str = "squared_error",
    target_transform: str | None = None,
    extrapolate: bool = False,
    validation_data: Any = None,
    cv: Any = None,
    cv_groups: Any = None,
    groups: Any = None,
    keep: Any = None,
    costs: Any = None,
    budget: float | None = None,
    step: float | str = "auto",
    floating: bool = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ShrinkResult:
    """A network with only the inputs and hidden units that the task needs.

    Parameters
    ----------
    X : array or DataFrame
        A pandas or polars frame may have text, category and boolean columns, and gaps.
    y : array, Series or DataFrame
    model : optional
        The teacher: any fitted model, a function of X, or an unfitted estimator to clone and fit.
        What ``as_network`` accepts is also the network to start from. By default, five networks
        are fitted on folds.
    task : {"auto", "regression", "classification"}
        "auto" takes the model's task. Without one, text, boolean, category and two-valued
        targets are classified, and all others regressed.
    max_drop : float
        The performance on new rows that may be lost in all, as an absolute difference.
    max_parameters : int, optional
        The most weights and biases that the small network may have. It overrules ``max_drop``.
    scoring : str or scikit-learn scorer, optional
        The measure in which ``max_drop`` and the result's figures count.
    loss : {"squared_error", "absolute_error"}
        What a regression minimises. Without ``scoring``, performance is the ratio of this error.
    target_transform : {"log", "log1p"}, optional
        The networks fit this function of y, and undo it when they predict.
    extrapolate : bool
        Leave numeric inputs unclipped, even beyond their range in X.
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows that judge the candidates, and that none is fitted to. By default a fifth of X's.
    cv : scikit-learn splitter, optional
        Its last split gives those rows instead, for rows in time order or in groups.
    cv_groups : array, optional
        Each row's group, for ``cv``.
    groups, keep, costs, step, floating
        As in ``backward_elimination``.
    budget : float, optional
        The most that the kept inputs may cost. It overrules ``max_drop``.
    sample_weight, random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    result = shrink_with(
        X,
        y,
        model=model,
        task=task,
        max_drop=max_drop,
        max_parameters=max_parameters,
        scoring=scoring,
        loss=loss,
        target_transform=target_transform,
        extrapolate=extrapolate,
        validation_data=validation_data,
        cv=cv,
        cv_groups=cv_groups,
        groups=groups,
        keep=keep,
        costs=costs,
        budget=budget,
        step=step,
        floating=floating,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    warn_of(result._notes)
    return result


def shrink_with(
    X: Any,
    y: Any,
    *,
    limit: SizeLimit | None = None,
    prune: bool = True,
    check_table: bool = True,
    sample_weight: Any = None,
    validation_data: Any = None,
    cv_groups: Any = None,
    random_state: RandomState = None,
    **given: Any,
) -> ShrinkResult:
    """``shrink``, with its warnings left in the result's notes. ``limit`` is a further hard limit.
    Without ``prune``, the chosen inputs' network keeps all its units."""
    options, rng = Options(**given), generator_for(random_state)
    rows = Rows(X, y, sample_weight, validation_data, cv_groups)
    begun = start(rows, options, rng)
    ladder, teacher = Ladder(begun, options, rng), begun.teacher
    promise, limit = ladder.promise, _joined(limit, options.max_parameters)

    step = ladder.fewest_inputs(SHARE)
    if prune:
        step = ladder.fewest_units(step)
    if limit is not None:
        step = ladder.within(limit, step)
    small, verdict, size = ladder.model_of(step), promise.verdict(step.stage), len(step.present)
    is_free = size == len(ladder.inputs) and (limit is None or limit.fits(teacher.full))
    if teacher.is_network and is_free and not verdict.vouches_for(options.max_drop):
        # The first rung may be clipped or narrowed, but the full network itself loses nothing.
        small, verdict = teacher.full, Verdict(promise.judge.full_performance, 0, 0, 0, 0, 0)

    path, learned = ladder.path(), has_learned(begun.split, teacher, options.loss)
    notes = notes_on_teacher(ladder, learned)
    if learned:
        notes += notes_on_size(ladder, size, small if prune else None, verdict, limit)
    if check_table:
        notes += notes_on_table(rows, options, small.target.link != "identity")
    return ShrinkResult(
        network=network_of(small),
        full_network=network_of(teacher.full),
        inputs=path.subset(size),
        names=path.names(size),
        path=path,
        performance=verdict.performance,
        full_performance=promise.judge.full_performance,
        learned=learned,
        loss_interval=(float(verdict.low), float(verdict.high)),
        _evidence=_evidence(ladder, path, size, small, verdict, notes, rows, not prune),
    )


def _evidence(
    ladder: Ladder,
    path: EliminationPath,
    size: int,
    small: Model,
    verdict: Verdict,
    notes: list[Note],
    rows: Rows,
    vote: bool,
) -> Evidence:
    split, teacher, judge = ladder.start.split, ladder.start.teacher, ladder.promise.judge
    held, top, runtime = split.judged, ladder.problem.model, ladder.problem.runtime
    positions = top.encoding.locate(held.table)
    kept = held.table.select([positions[at] or 0 for at in path.subset(size)])
    features = small.encoding.transform(kept, warn=False)
    outputs = _core.predict(small.layers, features, small.target.link, runtime)
    reference = Scored(top.target, teacher.reference.outputs(held.table), judge.full_performance)
    scored = {"small": Scored(small.target, outputs, verdict.performance), "full": reference}
    if not teacher.is_network:
        layers = teacher.full.layers
        outputs = _core.predict(layers, ladder.judged_rows.features, top.target.link, runtime)
        own = ladder.promise.verdict(Stage(np.arange(top.encoding.width), layers)).performance
        scored |= {"teacher": reference, "full": Scored(top.target, outputs, own)}
    return Evidence.of(
        path=path,
        size=size,
        small=small,
        judged=Judged(held.table, held.y, held.weights, held.positions),
        scored=scored,
        folds=[Fold(top, ladder.real_rows, ladder.judged_rows)],
        notes=notes,
        max_drop=ladder.options.max_drop,
        measure=judge.measure,
        split="random" if rows.validation_data is None else "validation",
        n_rows=len(split.folds) + len(held.positions),
        runtime=runtime,
        teacher=None if teacher.is_network else type(ladder.options.model).__name__,
        vote=vote,
    )


def _joined(limit: SizeLimit | None, most: int | None) -> SizeLimit | None:
    if most is None:
        return limit
    own = SizeLimit(lambda model: model.n_parameters <= most, f"the limit of {most} parameters")
    if limit is None:
        return own
    return SizeLimit(lambda m: own.fits(m) and limit.fits(m), f"{own.text} and {limit.text}")
