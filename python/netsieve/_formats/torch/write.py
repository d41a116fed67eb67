"""A network as a ``torch.nn.Sequential``."""

from typing import Any

from ..._base.types import Layer
from ..._model.activations import parse_activation
from ..._model.model import Model
from ..feature_map import is_plain
from .modules import PLAIN_ACTIVATIONS, Encode, torch

# Past this, softplus equals its argument in float64.
_SOFTPLUS_THRESHOLD = 40


def to_torch(model: Model) -> Any:
    layers, encoding = list(model.raw_output_layers()), model.encoding
    if any(layer.centers is not None for layer in layers):
        raise ValueError("torch has no gaussian layer for an RBF network; use to_onnx or to_c")
    modules = []
    if is_plain(encoding) and encoding.affine:
        (offsets, scales), first = encoding.affine, layers[0]
        weights = first.weights / scales[:, None]
        layers[0] = first._replace(weights=weights, bias=first.bias - offsets @ weights)
    else:
        modules.append(Encode(encoding))
    for layer in layers:
        modules += [_linear(layer), *_activation(layer.activation)]
    return torch.nn.Sequential(*modules).eval()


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
