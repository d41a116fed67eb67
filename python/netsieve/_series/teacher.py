"""The full network, and what smaller ones learn from.

A network that fits a short recording may still run away on other inputs, and each does so in its
own way. So networks are fitted on folds, and their median teaches one on made inputs too.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from .._base.jobs import run_jobs
from .._base.runtime import draw_seed
from .._base.types import Floats, Indices, Runtime
from .._model.series.recording import Recording
from .._model.series.recurrent import Recurrent, Term
from .._validation.row_errors import row_errors
from .._validation.splits import FOLDS
from .._validation.stretches import folds_of
from .training import Lesson, untrained

# The hidden units for one output: as many as leave each of their weights so many rows.
_FEWEST_UNITS, _MOST_UNITS, _ROWS_PER_WEIGHT = 4, 8, 6
_PENALTIES = [10.0**power for power in range(-1, -8, -1)]
_MEMBER_STEPS, _FULL_STEPS = 12, 40
# Penalties whose folds do as well as the best one's, within so many standard errors, all teach.
_STANDARD_ERRORS = 2.5
# Rows are made until there are this many. The more are real, the fewer folds are needed.
_WANTED_ROWS = 6000
# A made segment joins so many real stretches of this length, shifted by this many deviations.
_JOINED, _MADE_ROWS, _SHIFT = 4, 125, 0.15
_TRANSFER_PENALTY = 1e-6


class Teacher(NamedTuple):
    full: Recurrent
    lesson: Lesson
    error: float  # the geometric mean over the folds, with the best penalty

    @classmethod
    def of(
        cls,
        blank: Recurrent,
        terms: list[Term],
        is_linear: bool,
        real: Lesson,
        rng: np.random.Generator,
        runtime: Runtime,
    ) -> "Teacher":
        scored = np.flatnonzero(real.rows.weights)
        folds = np.full(len(real.rows.weights), -1)
        folds[scored] = folds_of(len(scored))
        used = range(FOLDS)[-math.ceil(_WANTED_ROWS / len(scored)) :]
        units = np.clip(len(scored) // (_ROWS_PER_WEIGHT * len(terms)), _FEWEST_UNITS, _MOST_UNITS)
        units = 0 if is_linear else int(units) + min(len(blank.output) - 1, _MOST_UNITS)
        jobs = [
            (untrained(blank, terms, units, draw_seed(rng)), *pair)
            for pair in product(_PENALTIES, used)
        ]
        members, errors = zip(*run_jobs(_member, (real, folds), jobs, runtime), strict=True)
        errors = np.reshape(errors, (len(_PENALTIES), len(used)))
        levels, quiet = _as_good_as_the_best(errors), Runtime(runtime.threads)
        pool = [members[level * len(used) + at] for level in levels for at in range(len(used))]
        lesson = real._replace(penalty=_PENALTIES[levels[len(levels) // 2]])
        feeds_back = any(channel >= real.rows.signals.shape[1] for channel, _ in terms)
        # The targets are what is fed back too, and a network that is corrected needs real ones.
        teaches = len(used) > 2 and (real.horizon is None or not feeds_back)
        rows = (
            _with_made_rows(real.rows, max(lag for _, lag in terms), rng) if teaches else real.rows
        )
        each = np.array([own.outputs(rows.schedule(real.horizon), quiet) for own in pool])
        middle = np.median(each, axis=0) if blank.link == "identity" else each.mean(axis=0)
        apart = ((each - middle) ** 2).mean(axis=2)
        typical = pool[np.einsum("mr,r->m", apart, rows.weights).argmin()]
        if teaches:
            is_start = (rows.weights == 0)[:, None] & ~np.isnan(rows.measured)
            rows = rows._replace(measured=np.where(is_start, rows.measured, middle))
            lesson = Lesson(
                rows, real.horizon, "squared_error", min(lesson.penalty, _TRANSFER_PENALTY)
            )
        trials = (
            lesson.trained(typical, _FULL_STEPS, quiet),
            lesson.approached(typical, _FULL_STEPS, quiet),
        )
        error = float(np.exp(np.log(errors + 1e-300).mean(axis=1).min()))
        return cls(min(trials, key=lambda trial: trial[1])[0], lesson, error)


def _member(
    real: Lesson, folds: Indices, job: tuple[Recurrent, float, int], runtime: Runtime
) -> tuple[Recurrent, float]:
    """A network, and its mean error on the fold that it was not fitted on."""
    (start, penalty, fold), rows = job, real.rows
    fitted = real._replace(
        rows=rows._replace(weights=rows.weights * (folds != fold)), penalty=penalty
    )
    network, held = fitted.approached(start, _MEMBER_STEPS, runtime)[0], folds == fold
    outputs, measured = (
        network.outputs(rows.schedule(real.horizon), runtime)[held],
        rows.measured[held],
    )
    errors = row_errors(outputs, measured, network.link, real.loss)
    return network, float(np.average(np.nanmean(errors, axis=1), weights=rows.weights[held]))


def _as_good_as_the_best(errors: Floats) -> list[int]:
    """The rows of (penalties, folds) errors. Logarithms keep one fold's runaway from deciding."""
    logarithms = np.log(errors + 1e-300)
    behind = logarithms - logarithms[logarithms.mean(axis=1).argmin()]
    margins = _STANDARD_ERRORS * behind.std(axis=1) / max(errors.shape[1] - 1, 1) ** 0.5
    return [*np.flatnonzero(behind.mean(axis=1) <= margins).tolist()]


def _with_made_rows(rows: Recording, memory: int, rng: np.random.Generator) -> Recording:
    """Every row after a segment's first few has weight. A made segment starts as a real one does,
    and goes on with real stretches in a new order, some of them backwards."""
    ages, length = rows.ages, max(_MADE_ROWS, 4 * memory)
    ends, is_flag = rows.by_row(rows.starts[1:]), np.isin(rows.signals, (0, 1)).all(axis=0)
    rows = rows._replace(
        weights=np.where(np.isnan(rows.measured).all(axis=1), 1.0, rows.weights) * (ages >= memory)
    )
    parts, count = [rows], len(ages)
    firsts = np.flatnonzero(rows.weights) - memory
    while count < _WANTED_ROWS:
        spans = [np.arange(at, min(at + length, ends[at])) for at in rng.choice(firsts, _JOINED)]
        chosen = np.concatenate([spans[0], *(own[:: rng.choice([-1, 1])] for own in spans[1:])])
        signals = rows.signals[chosen] + rng.normal(0, _SHIFT, len(is_flag)) * ~is_flag
        weights = (np.arange(len(chosen)) >= memory) * 1.0
        parts.append(Recording(signals, rows.measured[chosen], weights, np.array([0, len(chosen)])))
        count += len(chosen)
    return Recording.joined(parts)
