"""The main job: a teacher, candidates with fewer inputs and units, and a judge."""

from typing import Any

from .._base.runtime import generator_for
from .._base.types import RandomState
from .._base.warning import warns_once
from .._network import network_of
from .._network.quantized import quantized_network_of
from .._validation.parts import Rows
from .evidence import Evidence
from .notes import (
    notes_on_decisions,
    notes_on_likes,
    notes_on_size,
    notes_on_subjects,
    notes_on_table,
    notes_on_teacher,
    warn_of,
)
from .options import Options, SizeLimit
from .result import ShrinkResult
from .runs import Claim, Run, Widening
from .start import NotRefitted, Setting


@warns_once
def shrink(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    task: str = "auto",
    max_drop: float = 0.01,
    max_parameters: int | None = None,
    dtype: str = "float64",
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
        are fitted on folds, and stacked with trees where those help. A fitted model needs
        ``validation_data`` that it has not seen. Without that a copy of it is refitted or, if it
        is no scikit-learn estimator, no figure is given.
    task : {"auto", "regression", "classification"}
        "auto" takes the model's task. Without one, text, boolean, category and two-valued
        targets are classified, and all others regressed.
    max_drop : float
        The performance on new rows that may be lost in all, as an absolute difference.
    max_parameters : int, optional
        The most parameters that the small network may have. It overrules ``max_drop``.
    dtype : {"float64", "float32", "int16", "int8"}
        The arithmetic in which the small network will run, and in which it is judged. For
        integers, ``result.quantized`` is that network.
    scoring : str or scikit-learn scorer, optional
        The measure in which ``max_drop`` and the result's figures count. For two classes, a
        scorer of decisions, such as "f1", also chooses the networks' ``threshold``.
    loss : {"squared_error", "absolute_error"}
        What a regression minimises. Without ``scoring``, performance is the ratio of this error.
    target_transform : {"log", "log1p"}, optional
        The networks fit this function of y, and undo it when they predict.
    extrapolate : bool
        Leave numeric inputs unclipped, even beyond their range in X.
    validation_data : (X, y) or (X, y, sample_weight), optional
        The rows that judge the candidates, and that none is fitted to. By default a fifth of X's.
        Copies, clusters and neighbours in time are found, and held out together.
    cv : int or scikit-learn splitter, optional
        One row in so many is held out instead, or those of the splitter's last split.
    cv_groups : array, optional
        Each row's subject, site or batch. No split parts the rows of one group.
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
        dtype=dtype,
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


@warns_once
def shrink_with(
    X: Any,
    y: Any,
    *,
    limit: SizeLimit | None = None,
    prune: bool = True,
    check_table: bool = True,
    is_unseen: bool = False,
    widen: Widening | None = None,
    sample_weight: Any = None,
    validation_data: Any = None,
    cv_groups: Any = None,
    random_state: RandomState = None,
    **given: Any,
) -> ShrinkResult:
    """``shrink``, with its warnings left in the result's notes. ``limit`` is a further hard limit.
    Without ``prune``, the chosen inputs' network keeps all its units. ``is_unseen`` says that a
    fitted model has seen no row of X."""
    options, rng = Options(**given), generator_for(random_state)
    rows = Rows(X, y, sample_weight, validation_data, cv_groups)
    limit = _joined(limit, options.max_parameters)

    def runs(setting: Setting, are_strangers: bool = False) -> list[Run]:
        splits = [setting.plan.split(rng)] if setting.model == "seen" else setting.plan.splits(rng)
        return [
            Run.of(setting.as_strangers(s) if are_strangers else setting, s, limit, prune, rng)
            for s in splits
        ]

    try:
        setting = Setting.of(rows, options, model="unseen" * is_unseen)
        turns = runs(setting)
    except NotRefitted:
        setting = Setting.of(rows, options, model="seen")
        turns = runs(setting)
    chosen = claim = Claim.of(setting, turns, widen)
    if setting.model != "seen" and (plan := setting.plan.for_new_subjects()):
        strangers = setting._replace(plan=plan)
        claim = Claim.of(strangers, runs(strangers, are_strangers=True))

    run, ladder = chosen.run, chosen.run.ladder
    notes = notes_on_teacher(setting, claim.learned, claim.measure, claim.full_performance)
    notes += notes_on_decisions(ladder.start.teacher, claim.measure)
    notes += notes_on_subjects(chosen, claim)
    if chosen.learned:
        small = run.small if prune else None
        notes += notes_on_size(
            ladder, run.size, small, chosen.verdict, limit, len(chosen.answers.part)
        )
    if check_table:
        notes += notes_on_table(rows, setting.blank)
    path, fixed = ladder.path(setting.plan, [turn.ladder for turn in turns]), run.quantized()
    notes += notes_on_likes(path._interchangeable(run.size)) if chosen.learned else []
    return ShrinkResult(
        network=network_of(run.small),
        full_network=network_of(ladder.start.teacher.full),
        inputs=path.subset(run.size),
        names=path.names(run.size),
        path=path,
        performance=claim.performances["small"],
        full_performance=claim.full_performance,
        learned=claim.learned,
        loss_interval=(float(chosen.verdict.low), float(chosen.verdict.high)),
        performance_interval=claim.interval,
        holds_for=claim.plan.holds_for,
        known_performance=None if claim is chosen else chosen.performances["small"],
        quantized=None if fixed is None else quantized_network_of(fixed),
        _evidence=Evidence.of(chosen, claim, path, notes, vote=not prune),
    )


def _joined(limit: SizeLimit | None, most: int | None) -> SizeLimit | None:
    if most is None:
        return limit
    own = SizeLimit(lambda model: model.n_parameters <= most, f"the limit of {most} parameters")
    if limit is None:
        return own
    return SizeLimit(lambda m: own.fits(m) and limit.fits(m), f"{own.text} and {limit.text}")
