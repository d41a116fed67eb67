"""The search among a layer's units."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.types import Data, Floats, Layer, Runtime
from .path import RawPath
from .request import Request


class Selection(NamedTuple):
    """A search's answer, with its least-squares output layer."""

    path: RawPath
    subset: list[int]
    output: Layer
    factor: Floats
    noise: Floats

    @property
    def ridge(self) -> float:
        return self.path[3]

    @property
    def score(self) -> float:
        scores = (score for subset, _, score, _ in self.path[0] if subset == self.subset)
        return next(scores, np.inf)


def select_units(
    layer: Layer, data: Data, request: Request, runtime: Runtime, validation: Data | None = None
) -> Selection:
    """If no unit is usable, the first is taken with a weight of zero: a layer needs one."""
    path, subset, weights, bias, factor, noise = _core.select_units(
        layer, data, validation, request, runtime
    )
    if not subset:
        subset, weights, factor = [0], np.zeros((1, len(bias))), np.pad(factor, (1, 0))
    return Selection(path, subset, Layer(weights, bias), factor, noise)


def forward(request: Request, size: int, *, free_size: bool = False) -> Request:
    """The quickest search with the same ridge and intercept."""
    return request._replace(
        size=size, free_size=free_size, strategy="pta", numbers=(1, 0), criterion="sse"
    )
