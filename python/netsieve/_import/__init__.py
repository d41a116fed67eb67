"""Networks from other libraries' fitted models."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._encoding import Encoding
from .._network import Network, plain_target
from .._rebuild import rebuilt, with_raw_outputs
from .._targets import Labels
from .sklearn import from_sklearn

__all__ = ["as_network"]


def as_network(
    model: Any, *, classes: ArrayLike | None = None, input_names: Sequence[str] | None = None
) -> Network:
    """The network that predicts what a fitted model does, from the same raw columns.

    Parameters
    ----------
    model : object
        A ``Network``, or a netsieve estimator or result that holds one; a scikit-learn MLP, alone
        or inside a ``Pipeline``, a ``TransformedTargetRegressor`` or a fitted search; or a
        ``torch.nn.Sequential``, read as in evaluation mode. It is left untouched.
    classes : sequence, optional
        The labels of a model whose outputs are logits, or new labels for a classifier.
    input_names : sequence of str, optional
        A name for each of the model's inputs, in its order.

    Returns
    -------
    Network

    Raises
    ------
    TypeError
        If the model or one of its steps is of a kind that a network cannot express.
    ValueError
        If the model is not fitted, or uses an option that a network cannot express.
    """
    network = _network_of(model)
    if classes is not None:
        target = plain_target(network._target.width, classes)
        if isinstance(network._target, Labels):
            target = replace(target, names=network.output_names)
        network = rebuilt(network, layers=with_raw_outputs(network), target=target)
    return network if input_names is None else _renamed(network, input_names)


def _network_of(model: Any) -> Network:
    for candidate in (model, getattr(model, "_full_width_network", None)):
        if isinstance(candidate, Network):
            return candidate
    # Whoever holds a torch module has imported torch already.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(model, torch.nn.Module):
        from .torch import from_torch

        return from_torch(model)
    return from_sklearn(model)


def _renamed(network: Network, input_names: Sequence[str]) -> Network:
    old = network._encoding
    if np.shape(input_names) != (len(old.columns),):
        raise ValueError(f"input_names must list {len(old.columns)} names, got {input_names!r}")
    names = tuple(map(str, input_names))
    if old.named and names != old.names and set(names) == set(old.names):
        raise ValueError("input_names holds the model's own names in another order; leave it out")
    columns = (replace(column, name=name) for column, name in zip(old.columns, names, strict=True))
    return rebuilt(network, encoding=Encoding(tuple(columns), named=True))
