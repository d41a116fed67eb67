"""The neurons' widths: as given, or those with the most evidence."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._checks import as_floats, check_choice, check_number
from .._columns import NumericColumn
from .._encoding import Encoding
from .._search.units import forward, sample, sample_rows
from .._types import Data, Floats
from .candidates import extent
from .shape import Fitting, Shape

# The prior's standard deviation for the logarithm of a width, in each run of the optimiser.
WIDTH_PRIOR = 1.5
_MOST_ROWS = 4000
_FEWEST_CANDIDATES = 300
# Values of gamma times the number of inputs, on standardised inputs.
_STARTS = (0.03, 0.15, 0.75, 3.75)
_ROUNDS = 2
_ITERATIONS = 25


class Scaling(NamedTuple):
    """Raw values are ``features * scales + offsets``, and gamma acts on ``features * units``."""

    offsets: Floats
    scales: Floats
    units: Floats
    varies: Floats  # 1, or 0 for a constant feature, which must not silence the neurons later

    @classmethod
    def of(cls, kind: Any, encoding: Encoding, data: Data) -> "Scaling":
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


def given_reach(gamma: Any, encoding: Encoding, scaling: Scaling) -> Floats:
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


def learned_reach(data: Data, scaling: Scaling, fitting: Fitting, *, shared: bool) -> Floats:
    """The best of a few shared widths; then, in turn, a gradient climb of each input's width and
    a fresh forward selection of centres."""
    size = fitting.request.size
    data = sample(data, max(_MOST_ROWS, 10 * size), fitting.rng)
    request = forward(fitting.request, size, free_size=True)._replace(
        criterion="evidence", ridge=fitting.request.ridge or None
    )

    def best(reaches: Iterable[Floats]) -> Shape:
        rows = sample_rows(data, max(_FEWEST_CANDIDATES, 2 * size), fitting.rng)
        fits = (fitting.select(Shape(r, data.features[rows]), data, request) for r in reaches)
        return min(fits, key=lambda fit: fit[1].score)[0]

    direction = scaling.varies * (scaling.units / scaling.units.max() if shared else 1.0)
    direction = direction / (np.sqrt(np.sum(direction**2)) or 1.0)
    shape = best(direction * np.sqrt(start) for start in _STARTS)
    if shared:
        return best(shape.reach * 1.3**step for step in range(-2, 7)).reach
    for round_ in range(_ROUNDS):
        shape = best([shape.reach]) if round_ else shape
        shape = fitting.refine([(shape, data, None)], WIDTH_PRIOR, 0.0, _ITERATIONS)[0].shape
    return shape.reach
