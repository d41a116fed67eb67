"""``shrink`` for signals over time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import ROUNDING, check_count
from .._base.runtime import generator_for, progress, runtime_for
from .._base.types import RandomState, Runtime
from .._base.warning import warn_user, warns_once
from .._data.timeline import row_name
from .._model.fixed.model import WEIGHT_LIMITS
from .._model.series.model import SeriesModel
from .._network.series import checked_horizon, series_network_of
from .._relevance.elimination import Elimination
from .._shrinking.options import Options
from .._validation.row_errors import beats_the_mean
from .._validation.splits import FOLDS
from .evidence import SeriesEvidence, trace_of
from .judging import Trial
from .ladder import Ladder
from .result import SeriesResult
from .rows import Given, Rows
from .screening import screened
from .teacher import Teacher
from .training import Lesson

# By default the error may grow by this share of itself, and performance fall by at most so much.
_ERROR_SHARE, _USUAL_DROP = 0.1, 0.01
# Signals that lower the folds' error by less than these shares are left out on trial, in turn.
_DOUBTED, _AS_GOOD = (1.0, 0.1, 0.02), 1.02


def shrink_series(
    X: Any,
    y: Any,
    *,
    lags: Any,
    target_lags: Any = 0,
    horizon: int | str = 1,
    runs: Any = None,
    time: Any = None,
    task: str = "auto",
    max_drop: float | None = None,
    max_parameters: int | None = None,
    dtype: str = "float64",
    scoring: Any = None,
    loss: str = "squared_error",
    target_transform: str | None = None,
    extrapolate: bool = False,
    validation_data: Any = None,
    cv: int | None = None,
    groups: Any = None,
    keep: Any = None,
    costs: Any = None,
    budget: float | None = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> SeriesResult:
    """A network with only the signals, lags and units that a simulation needs.

    Parameters
    ----------
    X : array or DataFrame
        One row for each step in time. A missing reading holds the last one.
    y : array, Series or DataFrame
        Values, or a class for each row. It may be missing wherever it was not measured.
    lags : int, list of int, or dict of either by column
        Each signal is offered at lags 0 to this, or at those listed. A column that a dict leaves
        out is offered at lag 0.
    target_lags : int or list of int
        y is offered at lags 1 to this, or at those listed.
    horizon : int or "free"
        The network is trained and judged running on its own predictions for so many steps, after
        which the measurements correct it.
    runs : array, or a column's name, optional
        Labels of separate recordings. No lag crosses from one into another.
    time : a column's name, an array, or False, optional
        By default a time index, or else the one column that holds dates or is called a time. Rows
        are put in its order, and cut at its gaps. Without any, they are evenly spaced as they come.
    max_drop : float, optional
        The performance that may be lost. By default a tenth of what the full network leaves
        unexplained, and at most 0.01.
    extrapolate : bool
        Clip signals and predictions four widths beyond their fitted range, and not half a width.
    validation_data : (X, y) or (X, y, sample_weight), optional
        The recording that judges. By default the last fifth of each run or, from five runs on,
        the last fifth of the runs.
    cv : int, optional
        One row in so many judges instead.
    task, max_parameters, dtype, scoring, loss, target_transform, groups, keep, costs, budget
        As in ``shrink``. A signal's cost is paid once for all its lags.
    sample_weight, random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    if cv is not None and validation_data is not None:
        raise ValueError("give validation_data or cv, not both")
    options = Options(
        task=task,
        max_drop=_USUAL_DROP if max_drop is None else max_drop,
        max_parameters=max_parameters,
        dtype=dtype,
        scoring=scoring,
        loss=loss,
        target_transform=target_transform,
        extrapolate=extrapolate,
        test_size=1 / (FOLDS if cv is None else check_count("cv", cv, 2)),
        groups=groups,
        keep=keep,
        costs=costs,
        budget=budget,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    given = Given(X, y, lags, target_lags, runs, time, sample_weight, validation_data, row_name)
    return shrink_given(given, horizon, options, max_drop is None, random_state)


@warns_once
def shrink_given(
    given: Given,
    horizon: Any,
    options: Options,
    is_relative: bool,
    random_state: RandomState,
    fits: Callable[[SeriesModel], bool] = lambda model: True,
) -> SeriesResult:
    """If ``max_drop`` ``is_relative``, it is only the most. ``fits`` is a further hard limit."""
    rng, runtime, steps = (
        generator_for(random_state),
        runtime_for(options.n_jobs),
        checked_horizon(horizon),
    )
    rows = Rows.of(given, options, rng)
    inputs, trial = options.inputs_of(rows.blank), Trial(rows, steps, options)
    Elimination.check_options(inputs, 1, False, options.budget)
    wanted = np.flatnonzero(
        np.isin(rows.blank.channels.columns, inputs.columns_of(inputs.mandatory))
    )
    full, lesson, *_ = _teacher(trial, wanted.tolist(), rng, runtime)
    judge, max_drop = trial.judge(full, options.scoring), options.max_drop
    if is_relative and options.scoring is None:
        max_drop = min(max_drop, _ERROR_SHARE * (1 - judge.full_performance))

    most = options.max_parameters or np.inf
    with progress(runtime, options.verbose, "shrinking", None, "step") as bar:
        ladder = Ladder(lesson, trial, judge, max_drop, inputs, bar)
        small = ladder.fewest_parameters(
            ladder.fewest_signals(full), lambda own: own.network.n_parameters <= most and fits(own)
        )
    if small is None:
        raise ValueError(
            "no network fits within the limit, even with one lag and no units; raise it"
        )

    model, outputs, verdict = (
        trial.model_of(small),
        trial.outputs(small, options.dtype),
        ladder.verdict(small),
    )
    learned = beats_the_mean(trial.outputs(full), trial.data, options.loss, in_time=True)
    notes = _notes(ladder, verdict.high, learned)
    for note in notes * (not ladder.is_overruled or not learned):
        warn_user(note)
    is_fixed = options.dtype in WEIGHT_LIMITS
    result = SeriesResult(
        network=series_network_of(model),
        full_network=series_network_of(trial.model_of(full)),
        inputs=model.columns,
        names=[inputs.names[index] for index in ladder.present(small)],
        lags=model.lags,
        horizon=steps or "free",
        performance=verdict.performance,
        full_performance=judge.full_performance,
        learned=learned,
        loss_interval=(float(verdict.low), float(verdict.high)),
        performance_interval=judge.interval(outputs),
        holds_for=rows.holds_for,
        quantized=series_network_of(replace(model, dtype=options.dtype)) if is_fixed else None,
        _evidence=SeriesEvidence.of(ladder, small, notes),
    )
    vars(result)["_trace"] = trace_of(trial, outputs)
    return result


def _teacher(
    trial: Trial, wanted: list[int], rng: np.random.Generator, runtime: Runtime
) -> Teacher:
    """With hidden units or without. Folds within one recording cannot tell which bears a drift,
    so the error on the judged rows counts as much as theirs in this one choice. It is fitted
    anew without its idle signals, if the folds do as well so."""
    rows, options = trial.rows, trial.options
    terms = screened(rows.terms, rows.fitted, wanted, rng, runtime)
    real = Lesson(rows.fitted, trial.horizon, options.loss, 0.0)
    with progress(runtime, options.verbose, "training", None, "network") as bar:
        found = [Teacher.of(rows.blank, terms, x, real, rng, bar) for x in (True, False)]
        best = min(found, key=lambda x: x.error * (1 - trial.judge(x.full, None).full_performance))
        # Networks lean a little on any signal, so only a new fit shows whether one is needed.
        tried = []
        for doubted in _DOUBTED:
            weak = [column for column, rise in best.rises.items() if rise < doubted]
            channels = np.flatnonzero(np.isin(rows.blank.channels.columns, weak))
            idle = set(channels.tolist()).difference(wanted)
            fewer = [term for term in best.full.terms if term[0] not in idle]
            if 0 < len(fewer) < len(best.full.terms) and fewer not in tried:
                tried.append(fewer)
                other = Teacher.of(rows.blank, fewer, not best.full.units, real, rng, bar)
                best = other if other.error <= _AS_GOOD * best.error else best
    return best


def _notes(ladder: Ladder, high: float, learned: bool) -> list[str]:
    judge, most = ladder.judge, ladder.max_drop
    if not learned:
        return [
            "nothing was learned: the full network has not beaten the mean by more than chance "
            f"(its {judge.measure} is {judge.full_performance:.3f}), so the choice of signals "
            "means nothing"
        ]
    if high <= most + ROUNDING:
        return []
    cause = (
        "the network had to stay within its limit"
        if ladder.is_overruled
        else f"in {ladder.trial.options.dtype} the limit is in doubt"
    )
    return [f"{cause}: it may lose {high:.3g} on new rows, against {most:.3g} allowed"]
