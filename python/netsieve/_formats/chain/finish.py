"""The model whose outputs are a traced tensor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.types import Layer
from ..._data.targets import Target, Values, plain_target
from ..._model.model import Model
from ..folding import fold
from ..signals import Source
from .activations import settled
from .arithmetic import DISTANCE
from .columns import with_refusals
from .tensors import Traced
from .values import Affine, Features, Hidden, NoChain, Probabilities, Product

ADVICE = (
    "Only a dense chain becomes a network. shrink(X, y, model=...) finds a small network that "
    "stands in for any model on a table, and prune_model cuts a model's own layers"
)


def refusal(name: str, error: NoChain) -> NoChain:
    place = f" at {error.place}" if error.place else ""
    return NoChain(f"cannot import {name}{place}: {error}. {ADVICE}")


def model_from(output: Any, sources: Sequence[Source], named: bool) -> tuple[Model, bool]:
    """The model, and whether the output holds the logarithms of its probabilities. An output
    that is a constant is given as its first row."""
    if not isinstance(output, Traced):
        constant = Affine.of(Product(Features(()), np.zeros((0, np.size(output)))))
        value: Any = constant.mapped(1.0, np.ravel(output))
    else:
        value = output.flat()
    source, last, target = _ending(value)
    layers = [last]
    while isinstance(source, Hidden):
        layers.insert(0, source.layer)
        source = source.source
    layers = _with_radial_layer(layers)
    if any(layer.activation in ("exp", DISTANCE) for layer in layers):
        raise NoChain("a network has no such activation as exp, or a sum of squares")
    if not all(np.isfinite(array).all() for layer in layers for array in layer[:2]):
        raise ValueError("cannot import a model whose weights are NaN or infinite")
    signals = list(map(with_refusals, source.signals))
    try:
        encoding, layers[0] = fold(signals, layers[0], sources, named)
    except ValueError as error:
        raise NoChain(str(error).replace("cannot import", "a network cannot hold")) from None
    is_logarithmic = isinstance(value, Probabilities) and value.logarithmic
    return Model(encoding, tuple(layers), target), is_logarithmic


def _ending(value: Any) -> tuple[Features | Hidden, Layer, Target]:
    """The last layer, what it reads, and what its outputs mean."""
    if isinstance(value, Probabilities):
        source, last = value.logits.as_layer()
        classes = np.arange(last.units)
        if last.units == 2 and not last.weights[:, 0].any() and not last.bias[0]:
            source, last = _merged(source, Layer(last.weights[:, 1:], last.bias[1:]))
        return source, last, plain_target(last.units, classes)
    value = settled(value)
    base = value.base
    if isinstance(base, Hidden) and base.layer.activation in ("logistic", "exp"):
        last = Layer(base.layer.weights[:, value.picks], base.layer.bias[value.picks])
        pairs = list(zip(value.gain.round(6).tolist(), value.shift.round(6).tolist(), strict=True))
        if base.layer.activation == "exp" and set(pairs) in ({(1, 0)}, {(1, -1)}):
            target = plain_target(last.units, None)
            assert isinstance(target, Values)
            return base.source, last, replace(target, transform="log1p" if pairs[0][1] else "log")
        if pairs in ([(1, 0)], [(-1, 1), (1, 0)]) and value.picks[0] == value.picks[-1]:
            return base.source, Layer(last.weights[:, :1], last.bias[:1]), plain_target(1, [0, 1])
        if set(pairs) == {(1, 0)}:
            raise NoChain(
                f"a final Sigmoid over {value.width} outputs makes a multilabel model; leave the "
                "Sigmoid out to work on its logits"
            )
    source, last = value.as_layer()
    return source, last, plain_target(value.width, None)


def _merged(source: Features | Hidden, last: Layer) -> tuple[Features | Hidden, Layer]:
    """One logit that was only copied beside a zero is no hidden layer."""
    is_copy = last.weights.tolist() == [[1]] and not last.bias.any()
    if is_copy and isinstance(source, Hidden) and source.layer.activation == "identity":
        return source.source, source.layer
    return source, last


def _with_radial_layer(layers: list[Layer]) -> list[Layer]:
    """Squared distances and the exponential of their negatives are one radial layer."""
    first, *later = layers
    if first.activation != DISTANCE or len(later) != 2:
        return layers
    weights, bias, activation, _ = later[0]
    if activation != "exp" or bias.any() or not np.array_equal(weights, -np.eye(first.units)):
        return layers
    return [first._replace(activation="identity"), later[1]]
