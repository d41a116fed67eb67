"""The names of transfer functions."""

import math
import re
from typing import Any

PLAIN = ("identity", "tanh", "relu", "logistic", "gelu", "gelu_tanh", "silu", "softplus", "sine")
_DEFAULT_PARAMETERS = {"leaky_relu": 0.01, "elu": 1.0}


def parse_activation(text: Any) -> tuple[str, float]:
    """The name and its parameter: "leaky_relu(0.2)" gives ("leaky_relu", 0.2)."""
    if isinstance(text, str):
        if text in PLAIN or text in _DEFAULT_PARAMETERS:
            return text, _DEFAULT_PARAMETERS.get(text, 0.0)
        match = re.fullmatch(r"(leaky_relu|elu)\((-?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)\)", text)
        if match and math.isfinite(float(match[2])):
            return match[1], float(match[2])
    known = ", ".join([*PLAIN, "leaky_relu(slope)", "elu(alpha)"])
    raise ValueError(f"activation must be one of {known}; got {text!r}")


def check_activation(text: Any) -> str:
    """The one spelling that layers hold."""
    name, parameter = parse_activation(text)
    return name if name in PLAIN else f"{name}({parameter!r})"
