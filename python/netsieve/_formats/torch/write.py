"""A network as a ``torch.nn.Sequential``."""

from typing import Any

import numpy as np

from ..._base.types import Floats, Layer
from ..._data.targets import Labels, Values
from ..._model.activations import parse_activation
from ..._model.model import Model
from ..feature_map import FeatureMap, clips, is_plain
from .modules import PLAIN_ACTIVATIONS, Encode, Exp, torch

# Past this, softplus equals its argument in float64.
_SOFTPLUS_THRESHOLD = 40


def to_torch(model: Model) -> Any:
    layers, encoding = list(model.raw_output_layers()), model.encoding
    if any(layer.centers is not None for layer in layers):
        raise ValueError("torch has no gaussian layer for an RBF network; use to_onnx or to_c")
    modules, rule = [], FeatureMap.of(encoding)
    if is_plain(encoding) and not clips(encoding):
        layers[0] = _on_scaled(layers[0], rule.offset, rule.scale)
    elif is_plain(encoding) and np.isfinite(rule.high - rule.low).all():
        # torch's own modules, so that the export opens without netsieve. They give -1 to 1.
        middles, halves = (rule.high + rule.low) / 2, (rule.high - rule.low) / 2
        gains = np.divide(1, halves, out=np.zeros_like(halves), where=halves > 0)
        modules += [_fixed(_linear(Layer(np.diag(gains), -middles * gains))), torch.nn.Hardtanh()]
        first = _on_scaled(layers[0], rule.offset - middles, rule.scale)
        layers[0] = first._replace(weights=first.weights * halves[:, None])
    else:
        modules.append(Encode(encoding))
    for layer in layers:
        modules += [_linear(layer), *_activation(layer.activation)]
    if isinstance(model.target, Values) and model.target.transform:
        modules.append(Exp(minus_one=model.target.transform == "log1p"))
    module = torch.nn.Sequential(*modules).eval()
    if isinstance(model.target, Labels) and model.target.is_binary:  # it gives logits alone
        module.threshold = model.target.threshold
    return module


def _on_scaled(layer: Layer, offsets: Floats, scales: Floats) -> Layer:
    """The layer that gives at x what this one gives at ``(x - offsets) / scales``."""
    weights = layer.weights / scales[:, None]
    return layer._replace(weights=weights, bias=layer.bias - offsets @ weights)


def _fixed(module: Any) -> Any:
    """The module with buffers for parameters, which training leaves alone."""
    for name, parameter in list(module.named_parameters()):
        delattr(module, name)
        module.register_buffer(name, parameter.detach())
    return module


def _linear(layer: Layer) -> Any:
    # On the meta device nothing is drawn from the user's random stream.
    linear = torch.nn.Linear(1, 1, device="meta")
    linear.in_features, linear.out_features = layer.weights.shape
    linear.weight = torch.nn.Parameter(torch.tensor(layer.weights.T.copy()))
    linear.bias = torch.nn.Parameter(torch.tensor(layer.bias))
    return linear


def _activation(text: str) -> list[Any]:
    name, parameter = parse_activation(text)
    makers = PLAIN_ACTIVATIONS | {
        "leaky_relu": lambda: torch.nn.LeakyReLU(parameter),
        "elu": lambda: torch.nn.ELU(parameter),
        "gelu": torch.nn.GELU,
        "gelu_tanh": lambda: torch.nn.GELU("tanh"),
        "softplus": lambda: torch.nn.Softplus(threshold=_SOFTPLUS_THRESHOLD),
    }
    return [] if name == "identity" else [makers[name]()]
