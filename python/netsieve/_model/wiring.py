"""A model as the plots draw it."""

from itertools import pairwise

import numpy as np

from .._base.types import Floats, Indices
from .._plots.networks import Wiring
from .model import Model


def wiring_of(model: Model) -> Wiring:
    return Wiring(model.encoding.names, _strengths(model), model.n_parameters)


def _strengths(model: Model) -> list[Floats]:
    """The size of each connection. A categorical column's features count together, and a radial
    unit sees all of its inputs alike."""
    first, *later = (
        layer.weights**2 if layer.centers is None else np.ones((len(layer.weights), layer.units))
        for layer in model.layers
    )
    starts: Indices = model.encoding.starts
    by_column = np.array([first[a:b].sum(axis=0) for a, b in pairwise(starts)])
    return [np.sqrt(s) for s in (by_column.reshape(len(starts) - 1, first.shape[1]), *later)]
