"""Networks from other libraries' fitted models."""

from typing import Any

from sklearn.neural_network import MLPClassifier, MLPRegressor

from .._network import Network

__all__ = ["as_network"]


def as_network(model: Any) -> Network:
    """The network of a fitted model."""
    model = getattr(model, "network_", model)
    if isinstance(model, Network):
        return model
    if isinstance(model, MLPRegressor | MLPClassifier):
        return Network(
            model.coefs_,
            model.intercepts_,
            model.activation,
            classes=getattr(model, "classes_", None),
            input_names=getattr(model, "feature_names_in_", None),
        )
    raise TypeError(f"model must be a fitted network, got {type(model).__name__}")
