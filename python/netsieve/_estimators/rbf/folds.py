"""What held-out rows decide: how far the centres may move, and how sure a classifier is."""

import math
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.types import Data, Floats, Layer
from ..._search.units import forward
from ..._validation.splits import FOLDS, deal, sample, sample_rows
from .shape import Fitting, Shape, total_weight

MOST_ROWS = 20_000
_ENOUGH_HELD_ROWS = 1000
_FEWEST_CANDIDATES = 500
# Standard deviations of a centre's move along a standardised input.
_CENTER_PRIORS = (0.0, 0.1, 0.3, 1.0, 3.0)
# The logits' ridge over that of least squares.
_RIDGE_RATIOS = 10.0 ** np.arange(2.0, -4.1, -0.5)
_USUAL_RATIO = 4
_MOST_LOGISTIC_VALUES = 2**23


class Fold(NamedTuple):
    """Neurons that were chosen without the held-out rows."""

    shape: Shape
    fitted: Data
    held: Data


def make_folds(shape: Shape, data: Data, held: Data | None, fitting: Fitting) -> list[Fold]:
    """Up to five, with centres of their own: those chosen on all rows would flatter the start."""
    rng, size = fitting.rng, len(shape.centers)
    if held is not None:
        return [Fold(shape, data, sample(held, MOST_ROWS, rng))]
    data = data.compact()
    seats, rows, folds = deal(data, FOLDS, rng), len(data.targets), []
    if rows < 2 * FOLDS or not np.ptp(seats):
        return []
    for fold in np.unique(seats)[: math.ceil(_ENOUGH_HELD_ROWS * FOLDS / rows)]:
        fitted, own = (data.rows(np.flatnonzero(side)) for side in (seats != fold, seats == fold))
        folds.append(
            Fold(forward_shape(shape.reach, fitted, size, shape.ridge, fitting), fitted, own)
        )
    return folds


def forward_shape(
    reach: Floats, data: Data, size: int, ridge: float | None, fitting: Fitting
) -> Shape:
    """A quick choice of neurons on some of the rows."""
    pool = data.features[sample_rows(data, max(_FEWEST_CANDIDATES, 2 * size), fitting.rng)]
    request = forward(fitting.request, min(size, len(pool)))._replace(ridge=ridge)
    return fitting.select(Shape(reach, pool), fitting.sketched(data), request)[0]


def choose_center_prior(
    folds: list[Fold], width_prior: float, iterations: int, fitting: Fitting
) -> tuple[float, list[Fold], Floats | None]:
    """The prior with the least held-out error, the folds refined under it, and each output's
    mean squared error on their held-out rows."""
    if not folds:
        return 0.0, folds, None
    trials, rows = [], [(fitting.sketched(f.fitted), fitting.sketched(f.held)) for f in folds]
    tasks = [(fold.shape, *own) for fold, own in zip(folds, rows, strict=True)]
    for prior in _CENTER_PRIORS:
        outcomes = fitting.refine(tasks, width_prior, prior, iterations)
        errors = np.sum([one.errors for one in outcomes], axis=0)
        refined = [
            fold._replace(shape=one.shape) for fold, one in zip(folds, outcomes, strict=True)
        ]
        trials.append((prior, refined, errors))
        best = min(trials, key=lambda trial: trial[2].sum())
        if len(trials) > 2 and best is trials[-3]:
            break
    prior, refined, errors = best
    if fitting.sketch is not None:
        errors = np.sum([_held_out_errors(fold, fitting) for fold in refined], axis=0)
    return prior, refined, errors / sum(total_weight(fold.held) for fold in folds)


def _held_out_errors(fold: Fold, fitting: Fitting) -> Floats:
    """Each output's weighted squares."""
    request = forward(fitting.request, len(fold.shape.centers))._replace(ridge=fold.shape.ridge)
    (shape, fit), held = fitting.select(fold.shape, fold.fitted, request), fold.held
    outputs = _core.predict((shape.layer, fit.output), held.features, "identity", fitting.runtime)
    means = np.average((outputs - held.targets) ** 2, axis=0, weights=held.weights)
    return np.asarray(means * total_weight(held))


def calibrated_logits(shape: Shape, data: Data, folds: list[Fold], fitting: Fitting) -> Layer:
    """Logistic regression on the neurons, with the ridge of the least held-out log-loss."""
    intercept, runtime = fitting.request.intercept, fitting.runtime

    def ridges(shape: Shape, data: Data) -> list[float]:
        return list(_RIDGE_RATIOS * max(shape.ridge, 1e-9 * total_weight(data)))

    tasks = [(f.shape.layer, f.fitted, f.held, ridges(f.shape, f.fitted)) for f in folds]
    losses = [losses for *_, losses in _core.fit_logits(tasks, intercept, runtime)]
    last = int(np.argmin(np.sum(losses, axis=0))) if folds else _USUAL_RATIO
    data = sample(data, max(MOST_ROWS, _MOST_LOGISTIC_VALUES // len(shape.centers)), fitting.rng)
    # The ridges before the chosen one only give it a start, and every other one does that.
    task = shape.layer, data, None, ridges(shape, data)[last % 2 : last + 1 : 2]
    [(weights, bias, _)] = _core.fit_logits([task], intercept, runtime)
    return Layer(weights, bias)
