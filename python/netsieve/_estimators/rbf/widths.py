"""The neurons' widths: as given, or those with the most evidence."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._base.checks import as_floats, check_choice, check_number
from ..._base.types import Data, Floats
from ..._data.columns import NumericColumn
from ..._data.encoding import Encoding
from ..._search.units import forward
from ..._validation.splits import sample, sample_rows
from .candidates import extent
from .shape import Fitting, Shape

# The prior's standard deviation for the logarithm of a width, in each run of the optimiser.
_WIDTH_PRIOR = 0.7
_MOST_ROWS = 4000
_FEWEST_CANDIDATES = 300
# Values of gamma times the number of inputs, on standardised inputs.
_WIDEST, _START_RATIO, _FEWEST_STARTS, _MOST_STARTS = 0.03, 5.0, 3, 9
# In nats. Starts that are too wide to see the target differ by less, so narrower ones follow.
_CLEARLY_WORSE = 10.0
_ROUNDS = 2
_ITERATIONS = 25


class InputUnits(NamedTuple):
    """Raw values are ``features * scales + offsets``, and gamma acts on ``features * units``."""

    offsets: Floats
    scales: Floats
    units: Floats
    varies: Floats  # 1, or 0 for a constant feature, which must not silence the neurons later

    @classmethod
    def of(cls, kind: Any, encoding: Encoding, data: Data) -> "InputUnits":
        offsets, scales = np.zeros(encoding.width), np.ones(encoding.width)
        for column, start in zip(encoding.columns, encoding.starts, strict=False):
            if isinstance(column, NumericColumn):
                offsets[start], scales[start] = column.offset, column.scale
        low, high = extent(data)
        if kind is None:
            units = scales
        elif check_choice("scaling", kind, ("standard", "range")) == "range":
            units = 2 / np.where(high > low, high - low, 2.0)
        else:
            units = np.ones(encoding.width)
        return cls(offsets, scales, units, (high > low).astype(float))


def given_reach(gamma: Any, encoding: Encoding, scaling: InputUnits) -> Floats:
    """From one gamma, or one for each column of X or each of its features."""
    if np.ndim(gamma) == 0:
        gammas = np.full(encoding.width, check_number("gamma", gamma, 0, 1e100, strict=True))
    else:
        gammas, columns = as_floats("gamma", gamma), len(encoding.columns)
        if gammas.shape not in ((columns,), (encoding.width,)) or gammas.min() < 0:
            raise ValueError(
                f"gamma must hold {columns} values, one for each column, none negative"
            )
        if len(gammas) == columns:
            gammas = np.repeat(gammas, np.diff(encoding.starts))
    reach: Floats = np.sqrt(gammas) * scaling.units * scaling.varies
    return reach


def learned_reach(data: Data, scaling: InputUnits, fitting: Fitting, *, shared: bool) -> Floats:
    """Alternates forward selection of centres with a gradient climb of each input's width, from
    ever narrower starts until one is clearly worse."""
    size = fitting.request.size
    data = fitting.sketched(sample(data, max(_MOST_ROWS, 10 * size), fitting.rng))
    pool = data.features[sample_rows(data, max(_FEWEST_CANDIDATES, 2 * size), fitting.rng)]
    request = forward(fitting.request, size, free_size=True)._replace(
        criterion="evidence", ridge=fitting.request.ridge or None
    )

    def select(reach: Floats) -> _Trial:
        shape, found = fitting.select(Shape(reach, pool), data, request)
        # Narrow neurons gain evidence merely by being picked from many. A prior that is uniform
        # over the sizes, and over the subsets of each, charges for that.
        costs = (score + _log_subsets(len(pool), len(some)) for some, _, score, _ in found.path[0])
        return _Trial(shape, min(costs, default=math.inf))

    def climb(trial: _Trial) -> _Trial:
        if shared:
            return trial
        [refined] = fitting.refine([(trial.shape, data, None)], _WIDTH_PRIOR, 0.0, _ITERATIONS)
        return select(refined.shape.reach)

    direction = scaling.varies * (scaling.units / scaling.units.max() if shared else 1.0)
    direction = direction / (np.sqrt(np.sum(direction**2)) or 1.0)
    trials = []
    for start in range(_MOST_STARTS):
        trials.append(climb(select(direction * math.sqrt(_WIDEST * _START_RATIO**start))))
        best = min(trials, key=lambda trial: trial.cost)
        if len(trials) >= _FEWEST_STARTS and trials[-1].cost > best.cost + _CLEARLY_WORSE:
            break
    if shared:
        trials = [select(best.shape.reach * 1.2**step) for step in range(-3, 7)]
    else:
        for round_ in range(_ROUNDS):
            trials.append(climb(trials[-1] if round_ else best))
    return min(trials, key=lambda trial: trial.cost).shape.reach


class _Trial(NamedTuple):
    shape: Shape
    cost: float


def _log_subsets(count: int, size: int) -> float:
    return math.log(math.comb(count, min(size, count // 2)))
