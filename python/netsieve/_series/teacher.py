"""The full network, and what smaller ones learn from.

A network that fits a short recording may still run away on other inputs, and each does so in its
own way. So networks are fitted on folds, and their median teaches one on made inputs too.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._base.jobs import run_jobs
from .._base.runtime import draw_seed
from .._base.types import Floats, Indices, Runtime
from .._model.series.model import SeriesModel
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
# A penalty's networks teach if their error on the folds is within this factor of the best. The
# median cancels the noise of weaker penalties, but not the bias of stronger ones.
_WEAKER, _STRONGER = 2.0, 1.1
# Rows are made until there are this many, or half as many again as are real.
# The more are real, the fewer folds are needed.
_WANTED_ROWS = 6000
# A made segment joins so many real stretches of this length, shifted by this many deviations.
_JOINED, _MADE_ROWS, _SHIFT = 4, 125, 0.15
_TRANSFER_PENALTY = 1e-6


class Teacher(NamedTuple):
    full: Recurrent
    lesson: Lesson
    error: float  # the geometric mean over the folds, with the best penalty
    rises: dict[int, float]  # by column of X: the share by which that error grows without it

    @classmethod
    def of(
        cls,
        model: SeriesModel,
        terms: list[Term],
        is_linear: bool,
        real: Lesson,
        rng: np.random.Generator,
        runtime: Runtime,
    ) -> "Teacher":
        blank, scored = model.network, np.flatnonzero(real.rows.weights)
        folds = np.full(len(real.rows.weights), -1)
        folds[scored] = folds_of(len(scored))
        used = range(FOLDS)[-math.ceil(_WANTED_ROWS / len(scored)) :]
        units = np.clip(len(scored) // (_ROWS_PER_WEIGHT * len(terms)), _FEWEST_UNITS, _MOST_UNITS)
        units = 0 if is_linear else int(units) + min(len(blank.output) - 1, _MOST_UNITS)
        jobs = [
            (untrained(blank, terms, units, draw_seed(rng)), *pair)
            for pair in product(_PENALTIES, used)
        ]
        members, found = zip(*run_jobs(_member, (real, folds), jobs, runtime), strict=True)
        errors = np.reshape(found, (len(_PENALTIES), len(used)))
        levels, quiet = _as_good_as_the_best(errors), Runtime(runtime.threads)
        pool = [members[level * len(used) + at] for level in levels for at in range(len(used))]
        lesson = real._replace(penalty=_PENALTIES[levels[len(levels) // 2]])
        feeds_back = any(channel >= real.rows.signals.shape[1] for channel, _ in terms)
        # The targets are what is fed back too, and a network that is corrected needs real ones.
        teaches = len(used) > 1 and (real.horizon is None or not feeds_back)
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
        rises = _rises(
            pool,
            [folds == fold for fold in used] * len(levels),
            real,
            model.channels.columns,
            quiet,
        )
        error = float(np.exp(np.log(errors).mean(axis=1).min()))
        return cls(min(trials, key=lambda trial: trial[1])[0], lesson, error, rises)


def _member(
    real: Lesson, folds: Indices, job: tuple[Recurrent, float, int], runtime: Runtime
) -> tuple[Recurrent, float]:
    """A network, and its mean error on the fold that it was not fitted on."""
    (start, penalty, fold), rows = job, real.rows
    fitted = real._replace(
        rows=rows._replace(weights=rows.weights * (folds != fold)), penalty=penalty
    )
    network = fitted.approached(start, _MEMBER_STEPS, runtime)[0]
    return network, _error(network, real, folds == fold, runtime)


def _error(network: Recurrent, real: Lesson, held: Any, runtime: Runtime) -> float:
    outputs = network.outputs(real.rows.schedule(real.horizon), runtime)[held]
    errors = row_errors(outputs, real.rows.measured[held], network.link, real.loss)
    return float(np.average(np.nanmean(errors, axis=1), weights=real.rows.weights[held])) + 1e-300


def _rises(
    pool: list[Recurrent], held: list[Any], real: Lesson, columns: Indices, runtime: Runtime
) -> dict[int, float]:
    """The median over the members, each on its own fold, when a column is replaced by its mean.
    Unlike a relevance, that spares both of two duplicates."""

    def errors(signals: Floats) -> Floats:
        own = real._replace(rows=real.rows._replace(signals=signals))
        return np.array([_error(m, own, rows, runtime) for m, rows in zip(pool, held, strict=True)])

    signals, channels = real.rows.signals, pool[0].channels
    before, means = errors(signals), signals.mean(axis=0)
    used = np.unique(columns[channels[channels < len(columns)]]).tolist()
    rises = (errors(np.where(columns == at, means, signals)) / before - 1 for at in used)
    return {at: float(np.median(own)) for at, own in zip(used, rises, strict=True)}


def _as_good_as_the_best(errors: Floats) -> list[int]:
    """The rows of (penalties, folds) errors. Logarithms keep one fold's runaway from deciding."""
    means = np.log(errors).mean(axis=1)
    factors = np.where(np.arange(len(means)) > means.argmin(), _WEAKER, _STRONGER)
    return [*np.flatnonzero(means <= means.min() + np.log(factors)).tolist()]


def _with_made_rows(rows: Recording, memory: int, rng: np.random.Generator) -> Recording:
    """Every row after a segment's first few has weight. A made segment starts as a real one does,
    and goes on with real stretches in a new order, some of them backwards."""
    ages, length = rows.ages, max(_MADE_ROWS, 4 * memory)
    ends, is_flag = (
        rows.by_row(rows.starts[1:]),
        np.asarray(np.isin(rows.signals, (0, 1)).all(axis=0)),
    )
    rows = rows._replace(
        weights=np.where(np.isnan(rows.measured).all(axis=1), 1.0, rows.weights) * (ages >= memory)
    )
    parts, count = [rows], len(ages)
    firsts = np.flatnonzero(rows.weights) - memory
    while count < max(_WANTED_ROWS, 1.5 * len(ages)):
        spans: list[Indices] = [
            np.arange(at, min(at + length, int(ends[at]))) for at in rng.choice(firsts, _JOINED)
        ]
        chosen = np.concatenate([spans[0], *(own[:: rng.choice([-1, 1])] for own in spans[1:])])
        signals = rows.signals[chosen] + rng.normal(0, _SHIFT, len(is_flag)) * ~is_flag
        weights = (np.arange(len(chosen)) >= memory).astype(np.float64)
        parts.append(Recording(signals, rows.measured[chosen], weights, np.array([0, len(chosen)])))
        count += len(chosen)
    return Recording.joined(parts)
