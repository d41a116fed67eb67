"""Networks from ``torch.nn.Sequential``, read as in evaluation mode."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ..._base.types import Floats, Layer
from ..._data.columns import NumericColumn
from ..._data.encoding import Encoding
from ..._data.table import default_names
from ..._data.targets import plain_target
from ..._model.model import Model
from ..subclasses import check_unchanged
from .modules import PLAIN_ACTIVATIONS, Encode

_IDLE = (nn.Identity, nn.Dropout, nn.Dropout1d, nn.AlphaDropout)
_KNOWN = (
    *(nn.Sequential, nn.Linear, nn.BatchNorm1d, nn.Flatten, nn.Softmax, nn.LogSoftmax, Encode),
    *(nn.LeakyReLU, nn.PReLU, nn.ELU, nn.GELU, nn.Softplus, *PLAIN_ACTIVATIONS.values(), *_IDLE),
)
# Above its threshold torch's softplus gives h, which differs by e^-threshold.
_LEAST_THRESHOLD = 20


def from_torch(model: Any) -> Model:
    modules = list(_leaves(model))
    # A final Flatten(0) only drops the axis of a single output.
    squeezes = bool(modules) and isinstance(modules[-1], nn.Flatten)
    modules = modules[:-1] if squeezes else modules
    has_link = bool(modules) and isinstance(modules[-1], nn.Sigmoid | nn.Softmax | nn.LogSoftmax)
    link = modules.pop() if has_link else None
    if not any(isinstance(module, nn.Linear) for module in modules):
        raise ValueError(f"cannot import {type(model).__name__}: it has no Linear layer")
    stack = _Stack(_take_encoding(modules))
    for module in modules:
        stack.add(module)
    layers = stack.finished()
    outputs = layers[-1].units
    if squeezes and outputs > 1:
        raise ValueError("cannot import a final Flatten that joins the rows of several outputs")
    classes = None if link is None else _classes(link, outputs)
    return Model(stack.encoding, tuple(layers), plain_target(outputs, classes))


def _leaves(module: Any) -> Iterator[Any]:
    """The modules that do something, in the order that they run."""
    name = type(module).__name__
    kind = next((kind for kind in _KNOWN if isinstance(module, kind)), None)
    if kind is None:
        raise TypeError(
            f"cannot import the torch module {name}: a network is a Sequential of Linear, "
            "BatchNorm1d, Dropout and the activations that netsieve.Network lists"
        )
    check_unchanged(module, kind)
    if module._forward_hooks or module._forward_pre_hooks:
        raise ValueError(
            f"cannot import {name}: it has a forward hook, which may change its outputs; remove "
            "the hook (for a pruned layer, with torch.nn.utils.prune.remove)"
        )
    if kind is nn.Sequential:
        for child in module:
            yield from _leaves(child)
    elif nn.utils.parametrize.is_parametrized(module):
        # Reading a parametrised weight in training mode can change the module.
        yield copy.deepcopy(module).eval()
    elif kind not in _IDLE and not (kind is nn.Flatten and module.start_dim in (1, -1)):
        yield module


def _take_encoding(modules: list[Any]) -> Encoding:
    """The inputs' encoding. A first module that it accounts for leaves the list."""
    first = modules[0]
    if isinstance(first, Encode):
        del modules[0]
        return first.encoding
    width = next(m.weight.shape[1] for m in modules if isinstance(m, nn.Linear))
    return Encoding(tuple(map(NumericColumn, default_names(width))), named=False)


class _Stack:
    """The layers so far, and the map ``x * gain + shift`` that waits for the next one."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.width = encoding, encoding.width
        self.layers: list[Layer] = []
        self.gain: Floats | float = 1.0
        self.shift: Floats | float = 0.0

    def add(self, module: Any) -> None:
        if isinstance(module, nn.Linear):
            weights = _array(module.weight).T
            self._check_width(module, len(weights))
            self._append(weights, 0.0 if module.bias is None else _array(module.bias))
        elif isinstance(module, nn.BatchNorm1d):
            self._normalize(module)
        else:
            name, sharpness = _activation(module)
            self._open()
            self._rescale(sharpness, 0.0)
            self.layers[-1] = self.layers[-1]._replace(activation=name)
            self.gain = 1 / sharpness

    def finished(self) -> list[Layer]:
        self._open()
        return self.layers

    @property
    def _is_open(self) -> bool:
        return bool(self.layers) and self.layers[-1].activation == "identity"

    def _open(self) -> None:
        """Make sure that the last layer has no activation yet."""
        if not self._is_open:
            self._append(np.eye(self.width), 0.0)

    def _append(self, weights: Floats, bias: Floats | float) -> None:
        gain, shift = (np.broadcast_to(part, self.width) for part in (self.gain, self.shift))
        self.layers.append(Layer(gain[:, None] * weights, shift @ weights + bias))
        self.gain, self.shift, self.width = 1.0, 0.0, weights.shape[1]

    def _rescale(self, gain: Floats | float, shift: Floats | float) -> None:
        if self._is_open:
            last = self.layers[-1]
            self.layers[-1] = Layer(last.weights * gain, last.bias * gain + shift)
        else:
            self.gain, self.shift = self.gain * gain, self.shift * gain + shift

    def _normalize(self, module: Any) -> None:
        if module.running_mean is None:
            raise ValueError(
                "cannot import BatchNorm1d(track_running_stats=False): its output for one row "
                "depends on the others"
            )
        self._check_width(module, module.num_features)
        mean, deviation = _array(module.running_mean), _array(module.running_var) + module.eps
        deviation **= 0.5
        raw = tuple(map(NumericColumn, self.encoding.names))
        if not self.layers and self.encoding.columns == raw and deviation.min() > 0:
            # The columns hold a first BatchNorm1d, so that the features are standardised.
            columns = map(NumericColumn, self.encoding.names, mean.tolist(), deviation.tolist())
            self.encoding = replace(self.encoding, columns=tuple(columns))
        else:
            self._rescale(1 / deviation, -mean / deviation)
        gain = 1.0 if module.weight is None else _array(module.weight)
        self._rescale(gain, 0.0 if module.bias is None else _array(module.bias))

    def _check_width(self, module: Any, width: int) -> None:
        if width != self.width:
            raise ValueError(
                f"cannot import {module}: the layer before it gives {self.width} values"
            )


def _activation(module: Any) -> tuple[str, float]:
    """The name of f, and the β for which the module gives ``f(β·h) / β``."""
    for name, kind in PLAIN_ACTIVATIONS.items():
        if isinstance(module, kind):
            return name, 1.0
    if isinstance(module, nn.LeakyReLU):
        return f"leaky_relu({float(module.negative_slope)!r})", 1.0
    if isinstance(module, nn.PReLU) and module.num_parameters == 1:
        return f"leaky_relu({module.weight.item()!r})", 1.0
    if isinstance(module, nn.ELU):
        return f"elu({float(module.alpha)!r})", 1.0
    if isinstance(module, nn.GELU):
        return "gelu_tanh" if module.approximate == "tanh" else "gelu", 1.0
    if isinstance(module, nn.Softplus) and module.beta and module.threshold >= _LEAST_THRESHOLD:
        return "softplus", float(module.beta)
    raise ValueError(f"cannot import {module}: a network has no such hidden activation")


def _classes(link: Any, outputs: int) -> Any:
    if isinstance(link, nn.Sigmoid):
        if outputs > 1:
            raise ValueError(
                f"cannot import a final Sigmoid over {outputs} outputs, which makes a multilabel "
                "model; import model[:-1] to work on its logits"
            )
    elif link.dim not in (1, -1, None) or outputs == 1:
        raise ValueError(f"cannot import {link}: it must run over two or more classes, on dim=1")
    return np.arange(max(outputs, 2))


def _array(tensor: Any) -> Floats:
    return np.array(tensor.detach().cpu().to(torch.float64).numpy())
