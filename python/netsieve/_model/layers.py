"""Checked, read-only layers."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._base.checks import as_floats
from .._base.types import Floats, Layer, Layers
from .activations import check_activation


def dense_layers(
    weights: Sequence[Any], biases: Sequence[Any], activation: str | Sequence[str]
) -> Iterable[Layer]:
    if len(weights) == 0 or len(weights) != len(biases):
        raise ValueError(
            "weights and biases need one entry for each layer, and at least one; "
            f"got {len(weights)} and {len(biases)}"
        )
    hidden = len(weights) - 1
    one_for_all = isinstance(activation, str) or not isinstance(activation, Iterable)
    names = [check_activation(activation)] * hidden if one_for_all else list(activation)
    if len(names) != hidden:
        raise ValueError(f"activation names {len(names)} layers, but {hidden} are hidden")
    return map(Layer, weights, biases, [*names, "identity"])


def frozen(name: str, values: Any, dimensions: int) -> Floats:
    """A private, read-only copy of a finite array."""
    array = as_floats(name, values).copy()
    if array.ndim != dimensions:
        raise ValueError(f"{name} must have {dimensions} dimensions, but has shape {array.shape}")
    array.flags.writeable = False
    return array


def checked_layers(layers: Iterable[Layer]) -> Layers:
    checked: list[Layer] = []
    for index, layer in enumerate(layers):
        weights = frozen(f"weights[{index}]", layer.weights, 2)
        bias = frozen(f"biases[{index}]", layer.bias, 1)
        centers = None if layer.centers is None else frozen("centers", layer.centers, 2)
        expected = (checked[-1].units if checked else len(weights), len(bias))
        if weights.shape != expected or (centers is not None and centers.shape[1] != len(bias)):
            raise ValueError(
                f"weights[{index}] has shape {weights.shape}, but the layer before and its "
                f"biases call for {expected}"
            )
        checked.append(Layer(weights, bias, check_activation(layer.activation), centers))
    if not checked or not checked[-1].units:
        raise ValueError("a network needs at least one output")
    if checked[-1].activation != "identity" or checked[-1].centers is not None:
        raise ValueError("a network's last layer must be linear")
    return tuple(checked)
