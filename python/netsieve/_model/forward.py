"""The steps of a forward pass, one at a time."""

import numpy as np

from .. import _core
from .._base.types import Floats, Layer, Runtime
from .._data.targets import Labels


def activity(layer: Layer, values: Floats) -> Floats:
    """``values @ weights + bias``, with the same bits however many threads BLAS has."""
    sums: Floats = np.einsum("ri,iu->ru", values, layer.weights) + layer.bias
    return sums


def activated(activation: str, values: Floats) -> Floats:
    """The transfer function of each value."""
    if not values.size:
        return values
    one, zero = np.ones((1, 1)), np.zeros(1)
    column = np.ascontiguousarray(values, np.float64).reshape(-1, 1)
    layers = (Layer(one, zero, activation), Layer(one, zero))
    return _core.predict(layers, column, "identity", Runtime(1)).reshape(values.shape)


def linked(link: str, logits: Floats) -> Floats:
    """A last layer's values as ``_core.predict`` gives them: a classifier's probabilities."""
    copy = Layer(np.eye(logits.shape[1]), np.zeros(logits.shape[1]))
    return _core.predict((copy,), np.ascontiguousarray(logits), link, Runtime(1))


def probabilities(target: Labels, logits: Floats) -> Floats:
    """(rows, classes or labels)."""
    return target.probabilities(linked(target.link, logits.astype(np.float64)))
