"""From the search's neurons to a network: refinement, and the output layer on all rows."""

from typing import NamedTuple

import numpy as np

from ..._base.types import Data, Floats, Layer
from ..._data.splits import sample
from ..._model.posterior import Posterior
from ..._search.units import Selection, forward
from .folds import MOST_ROWS, calibrated_logits, choose_center_prior, make_folds
from .shape import Fitting, Shape, total_weight

# The standard deviation of the change in a width's logarithm.
_WIDTH_PRIOR = 1.5
# Near this share of the rows' weight, the refinement's ridge was held up by rounding.
_SMALL_RIDGE = 1e-10


class Freedom(NamedTuple):
    """What the refinement may move, and for how many iterations."""

    widths: bool
    centers: bool
    iterations: int


class Finished(NamedTuple):
    shape: Shape
    output: Layer
    posterior: Posterior | None
    iterations: int


def finish(
    shape: Shape,
    fit: Selection | None,
    data: Data,
    held: Data | None,
    freedom: Freedom,
    fitting: Fitting,
) -> Finished:
    """``fit`` is that of ``shape`` to all of ``data``, if the search has made it."""
    classifies, errors, iterations = data.link != "identity", None, 0
    ridge: float | None = shape.ridge
    if freedom.centers or classifies:
        some = sample(data, max(MOST_ROWS, 10 * len(shape.centers)), fitting.rng)
        folds = make_folds(shape, some, held, fitting)
    if freedom.centers:
        width_prior = _WIDTH_PRIOR if freedom.widths else 0.0
        prior, folds, errors = choose_center_prior(folds, width_prior, freedom.iterations, fitting)
        [refined] = fitting.refine([(shape, some, None)], width_prior, prior, freedom.iterations)
        shape, iterations, fit = refined.shape, refined.iterations, None
        ridge = shape.ridge if shape.ridge > _SMALL_RIDGE * total_weight(some) else None
    if classifies:
        return Finished(shape, calibrated_logits(shape, data, folds, fitting), None, iterations)
    if fit is None:
        request = forward(fitting.request, len(shape.centers))
        if request.ridge is None:
            request = request._replace(ridge=ridge)
        shape, fit = fitting.select(shape, data, request)
    return Finished(shape, fit.output, _posterior(fit, data, errors), iterations)


def _posterior(fit: Selection, data: Data, held_out_errors: Floats | None) -> Posterior:
    """For a row of average weight. Residuals understate the noise once the neurons have been
    fitted to them, so it is raised to what held-out rows showed."""
    rows = len(data.targets) if data.weights is None else np.count_nonzero(data.weights)
    weight = total_weight(data) / rows
    noise = fit.noise / weight
    if held_out_errors is not None and np.isfinite(held_out_errors).all():
        noise = np.maximum(noise, held_out_errors / (1 + len(fit.factor) / rows))
    return Posterior(fit.factor * np.sqrt(weight), noise)
