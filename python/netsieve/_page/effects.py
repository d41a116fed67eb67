"""The effects that a report draws, as curves that hold no row's value."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.findings import TableWarning
from .._model.effects import local_effects, strongest_first
from .._model.model import Model
from .._plots.effects import MOST_PANELS, Curve

_SAMPLED_ROWS = 1000


def curves_of(
    model: Model,
    X: Any,
    weights: Floats | None = None,
    columns: Iterable[int] | None = None,
    predict: Callable[[Floats], Floats] | None = None,
    most: int = MOST_PANELS,
) -> tuple[Curve, ...]:
    """The strongest effects among these of the model's columns, on a sample of X."""
    with warnings.catch_warnings(action="ignore", category=TableWarning):  # no news in fitted rows
        curves = local_effects(
            model, X, runtime_for(1), columns, weights, max_rows=_SAMPLED_ROWS, predict=predict
        )
    return tuple(map(_coarsened, strongest_first(curves)[:most]))


def rounded(values: Floats, spread: float) -> Floats:
    """To between a tenth and a hundredth of ``spread``: enough to draw, and no row's own value."""
    return values.round(1 - math.floor(math.log10(spread or 1.0)))


def _coarsened(curve: Curve) -> Curve:
    """A curve's points are quantiles, so each is some row's value until it is rounded."""
    if not (count := len(curve.values)):
        return curve
    spread = np.ptp(curve.values[count // 4 : count - count // 4]) / 2
    values, merged = np.unique(rounded(curve.values, spread), return_inverse=True)
    effects = np.column_stack([np.interp(values, curve.values, e) for e in curve.effects[:count].T])
    return curve._replace(
        values=values,
        effects=np.vstack([effects, curve.effects[count:]]),
        shares=np.append(np.bincount(merged, curve.shares[:count]), curve.shares[count:]),
    )
