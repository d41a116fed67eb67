"""From the search's neurons to a network: refinement, and the output layer on all rows."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._base.types import Data, Floats, Layer
from ..._data.encoding import Encoding
from ..._model.posterior import Posterior
from ..._search.units import Selection, forward
from ..._validation.splits import sample
from .anchors import Anchoring, Box, joined
from .folds import MOST_ROWS, calibrated_logits, choose_center_prior, make_folds
from .process import fit_guard
from .shape import Fitting, Refined, Shape, counted_rows, mean_weight, total_weight

# The standard deviation of the change in a width's logarithm.
_WIDTH_PRIOR = 1.5
# Near this share of the rows' weight, the refinement's ridge was held up by rounding.
_SMALL_RIDGE = 1e-10
# How often stray peaks get anchors, and the iterations that follow each time.
_ROUNDS, _ROUND_ITERATIONS = 4, 20
_BLOCK_ROWS = 2**14


class Freedom(NamedTuple):
    """What the refinement may move, and for how many iterations."""

    widths: bool
    centers: bool
    iterations: int

    @property
    def width_prior(self) -> float:
        return _WIDTH_PRIOR if self.widths else 0.0


class Finished(NamedTuple):
    shape: Shape
    output: Layer
    posterior: Posterior | None
    iterations: int


def finish_classifier(
    shape: Shape, data: Data, held: Data | None, freedom: Freedom, fitting: Fitting
) -> Finished:
    some, iterations = _refined_rows(shape, data, fitting), 0
    folds = make_folds(shape, some, held, fitting)
    if freedom.centers:
        width_prior, most = freedom.width_prior, freedom.iterations
        prior, folds, _ = choose_center_prior(folds, width_prior, most, fitting)
        task = shape, fitting.sketched(some), None
        [(shape, _, iterations)] = fitting.refine([task], width_prior, prior, most)
    return Finished(shape, calibrated_logits(shape, data, folds, fitting), None, iterations)


def finish_regressor(
    shape: Shape,
    fit: Selection | None,
    data: Data,
    held: Data | None,
    encoding: Encoding,
    freedom: Freedom,
    fitting: Fitting,
) -> Finished:
    """``fit`` is that of ``shape`` to all of ``data``, if the search has made it."""
    if not freedom.centers:
        if fit is None:
            shape, fit = _fit_outputs(shape, data, shape.ridge, fitting)
        process = fit_guard(data, shape.reach, fitting).process
        weight = mean_weight(data)
        posterior = Posterior(fit.factor * np.sqrt(weight), fit.noise / weight, process)
        return Finished(shape, fit.output, posterior, 0)
    some = _refined_rows(shape, data, fitting)
    folds = make_folds(shape, some, held, fitting)
    prior, _, errors = choose_center_prior(folds, freedom.width_prior, freedom.iterations, fitting)
    errors = errors if errors is not None and np.isfinite(errors).all() else None
    guard = fit_guard(some, shape.reach, fitting)
    noise = guard.process.noise * guard.process.variance if errors is None else errors
    anchoring = Anchoring(some, float(noise.sum()), Box.of(encoding, some), guard, fitting)
    (shape, _, iterations), anchors = _refine_anchored(shape, anchoring, prior, freedom)
    # The anchors keep the share of the weight with which the neurons were placed.
    assert anchors.weights is not None
    anchors = anchors._replace(weights=anchors.weights * total_weight(data) / total_weight(some))
    shape, fit = _fit_outputs(shape, joined(data, anchors), _trusted_ridge(shape, some), fitting)
    factor = fit.factor * np.sqrt(mean_weight(data))
    noise = _noise(shape, fit.output, factor, data, errors, fitting)
    return Finished(shape, fit.output, Posterior(factor, noise, guard.process), iterations)


def _refined_rows(shape: Shape, data: Data, fitting: Fitting) -> Data:
    return sample(data, max(MOST_ROWS, 10 * len(shape.centers)), fitting.rng)


def _refine_anchored(
    shape: Shape, anchoring: Anchoring, center_prior: float, freedom: Freedom
) -> tuple[Refined, Data]:
    """The refinement on rows and anchors, and those anchors. It goes on while peaks stray."""
    data, fitting, anchors = anchoring.data, anchoring.fitting, anchoring.scattered()

    def refine(start: Shape, iterations: int) -> Refined:
        task = start, joined(fitting.sketched(data), fitting.sketched(anchors)), None
        return fitting.refine([task], freedom.width_prior, center_prior, iterations)[0]

    first = refine(shape, freedom.iterations)
    shape = first.shape
    for _ in range(_ROUNDS):
        ridge = _trusted_ridge(shape, data)
        fitted, fit = _fit_outputs(shape, joined(data, anchors), ridge, fitting)
        strays = anchoring.strays((fitted.layer, fit.output))
        if not len(strays.targets):
            break
        anchors = joined(anchors, strays)
        shape = refine(shape, min(_ROUND_ITERATIONS, freedom.iterations)).shape
    return first._replace(shape=shape), anchors


def _trusted_ridge(refined: Shape, data: Data) -> float | None:
    return refined.ridge if refined.ridge > _SMALL_RIDGE * total_weight(data) else None


def _fit_outputs(
    shape: Shape, data: Data, ridge: float | None, fitting: Fitting
) -> tuple[Shape, Selection]:
    """Ridge regression on all the neurons. The user's ridge, if any, comes before this one."""
    request = forward(fitting.request, len(shape.centers))
    if request.ridge is None:
        request = request._replace(ridge=ridge)
    return fitting.select(shape, data, request)


def _noise(
    shape: Shape,
    output: Layer,
    factor: Floats,
    data: Data,
    held_out_errors: Floats | None,
    fitting: Fitting,
) -> Floats:
    """For a row of average weight, from the real rows alone. Residuals understate the noise once
    the neurons have been fitted to them, so it is raised to what held-out rows showed."""
    rows, weight = counted_rows(data), mean_weight(data)
    both = Layer(np.hstack([output.weights, factor[:-1]]), np.r_[output.bias, factor[-1]])
    squares = np.zeros(both.units)
    for start in range(0, len(data.targets), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        values = _core.predict(
            (shape.layer, both), data.features[block], "identity", fitting.runtime
        )
        values[:, : output.units] -= data.targets[block]
        if data.weights is not None:
            values *= np.sqrt(data.weights[block, None] / weight)
        squares += np.einsum("ij,ij->j", values, values)
    errors, leverages = np.split(squares, [output.units])
    noise: Floats = errors / max(rows - leverages.sum(), 1.0)
    if held_out_errors is None:
        return noise
    return np.maximum(noise, held_out_errors / (1 + len(factor) / rows))
