"""What the estimators that choose their units by the search share."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .._base.checks import check_count, check_number
from .._base.types import Data, Indices, Layer, Runtime
from .._base.warning import NetsieveWarning, warn_user
from .._data.targets import Values
from .._search.path import RawPath, SearchPath, as_path
from .._search.request import Request, is_auto
from .._search.units import forward, select_units
from .._validation.row_errors import mean_and_variance
from .._validation.splits import FOLDS, clusters_of, deal, hold_out, sample
from .base import Prepared

MOST_NEURONS = 8192
# With less than this share of the first neuron's error left, more neurons have little to gain.
_EXACT = 1e-4
_MOST_FOLDED_ROWS, _SIZES = 4000, 10


class CutShortWarning(NetsieveWarning, ConvergenceWarning):
    """A limit has ended a fit that was still improving."""


def request_of(estimator: Any, rng: np.random.Generator) -> Request:
    """From the options that the RBF and SAOCIF estimators share."""
    free = is_auto(estimator.n_neurons)
    if isinstance(estimator.n_neurons, str) and not free:
        raise ValueError(f'n_neurons must be "auto" or a number, got {estimator.n_neurons!r}')
    name = "max_neurons" if free else "n_neurons"
    size = check_count(name, getattr(estimator, name), 1, MOST_NEURONS)
    options = estimator.strategy, estimator.criterion, estimator.alpha, estimator.fit_intercept
    return Request.of(size, *options, rng)._replace(free_size=free)


def uncentered(prepared: Prepared) -> Prepared:
    """Without an intercept, the targets may be scaled but not shifted."""
    target = prepared.target
    if not isinstance(target, Values):
        return prepared
    scale = np.hypot(target.scale, target.offset)
    targets = (prepared.data.targets * target.scale + target.offset) / scale
    target = replace(target, offset=np.zeros(target.width), scale=scale)
    return prepared._replace(target=target, data=prepared.data._replace(targets=targets))


def search_rows(
    data: Data, held: Data | None, request: Request, share: Any, most: int, rng: np.random.Generator
) -> tuple[Data, Data | None]:
    """At most so many rows to fit, and rows to validate on if the criterion needs them."""
    share = check_number("validation_fraction", share, 0, 1, strict=True)
    data = sample(data, most, rng)
    if request.criterion != "validation":
        return data, None
    if held is not None:
        return data, sample(held, most, rng)
    fitted, held = map(data.rows, hold_out(data, share, rng))
    if not len(held.targets):
        raise ValueError('criterion="validation" cannot hold out 1 sample; give validation_data')
    return fitted, held


def bounded_by_folds(
    request: Request,
    prepared: Prepared,
    grown: Callable[[Data], Layer],
    rng: np.random.Generator,
    runtime: Runtime,
) -> Request:
    """With no more units than help on unseen clusters. The search's own criteria take every row
    for independent, so they would spend units on telling the clusters apart."""
    if not request.free_size or prepared.grouping.kind in ("rows", "copies"):
        return request
    data = sample(prepared.data, _MOST_FOLDED_ROWS, rng)
    if not np.ptp(folds := deal(data, FOLDS, rng)):
        return request
    sizes = np.unique(np.geomspace(1, request.size, _SIZES).round().astype(int)).tolist()
    errors, constant = np.zeros((len(sizes), len(folds))), np.zeros(len(folds))
    for fold in np.unique(folds):
        fitted, held = (data.rows(np.flatnonzero(side)) for side in (folds != fold, folds == fold))
        units, mean = grown(fitted), np.average(fitted.targets, 0, fitted.weights)
        constant[folds == fold] = np.square(held.targets - mean).sum(axis=1)
        for own, size in zip(errors, sizes, strict=True):
            fit = select_units(units, fitted, forward(request, min(size, units.units)), runtime)
            layers = chosen_units(units, fit.subset), fit.output
            outputs = _core.predict(layers, held.features, "identity", runtime)
            own[folds == fold] = np.square(outputs - held.targets).sum(axis=1)
    best = int(np.average(errors, 1, data.weights).argmin())
    # Among few clusters some size always wins, so it must beat the mean by more than chance.
    gain, variance = mean_and_variance(constant - errors[best], data.weights, clusters_of(data))
    return request._replace(size=sizes[best if gain > math.sqrt(variance) else 0])


def chosen_units(layer: Layer, subset: Any) -> Layer:
    if layer.centers is not None:
        return layer._replace(centers=layer.centers[subset])
    return layer._replace(weights=layer.weights[:, subset], bias=layer.bias[subset])


def path_in_raw_units(
    raw: RawPath,
    request: Request,
    prepared: Prepared,
    searched: Data,
    numbers: Indices | None = None,
) -> SearchPath:
    """Several outputs count equally, each scaled to their mean variance. The path knows
    the candidates by their ascending ``numbers``, if any are given."""
    if numbers is not None:
        entries = [(numbers[entry[0]].tolist(), *entry[1:]) for entry in raw[0]]
        raw = (entries, *raw[1:])
    target = prepared.target
    variance = float(np.mean(target.scale**2)) if isinstance(target, Values) else 1.0
    values = (len(searched.targets) - request.intercept) * target.width
    return as_path(raw, request, max(variance, np.finfo(float).tiny), values)


def warn_if_cut_short(path: SearchPath, request: Request) -> None:
    """Warns if ``max_neurons``, and not the criterion, has set the size."""
    # Floating searches often prefer a size just below the one at which they were stopped.
    if not request.free_size or not len(path.sizes) or path.best_size < 0.95 * request.size:
        return
    if path.sse(path.best_size) > _EXACT * path.sse(int(path.sizes[0])):
        message = (
            f"the fit stopped at max_neurons={request.size} and was still improving; "
            "more neurons may predict better"
        )
        warn_user(CutShortWarning(message))
