"""Networks from plain models, files and other libraries' fitted models."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.encoding import Encoding
from .._data.targets import Labels, plain_target
from .._formats.json.file import read
from .._model.model import HoldsModel, Model, model_of
from .network import Network
from .rbf import RBFNetwork


def network_of(model: Model) -> Network:
    """The public face of a plain model."""
    network = object.__new__(RBFNetwork if model.is_rbf else Network)
    vars(network)["_model"] = model
    return network


def load(path: str | os.PathLike[str]) -> Network:
    """Read a network that ``Network.save`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Network
        A dense or RBF network that predicts bit for bit what the saved one did.

    Raises
    ------
    ValueError
        If the file is damaged, is not a network, or has a newer format than this release reads.
    """
    return network_of(read(path))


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
    if isinstance(model, Network) and classes is None and input_names is None:
        return model
    plain = as_model(model)
    if classes is not None:
        plain = _as_classifier(plain, classes)
    return network_of(plain if input_names is None else _renamed(plain, input_names))


def as_model(model: Any) -> Model:
    """The plain model of anything that ``as_network`` takes."""
    if isinstance(model, HoldsModel):
        return model_of(model)
    # Whoever holds a torch module has imported torch already.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(model, torch.nn.Module):
        from .._formats.torch.read import from_torch

        return from_torch(model)
    from .._formats.sklearn.read import from_sklearn

    return from_sklearn(model)


def _as_classifier(model: Model, classes: ArrayLike) -> Model:
    target = plain_target(model.target.width, classes)
    if isinstance(model.target, Labels):
        target = replace(target, names=model.target.names)
    elif model.target.transform:
        raise ValueError(f"the model predicts through {model.target.transform}, so not logits")
    return replace(model, layers=model.raw_output_layers(), target=target, posterior=None)


def _renamed(model: Model, input_names: Sequence[str]) -> Model:
    old = model.encoding
    if np.shape(input_names) != (len(old.columns),):
        raise ValueError(f"input_names must list {len(old.columns)} names, got {input_names!r}")
    names = tuple(map(str, input_names))
    if old.named and names != old.names and set(names) == set(old.names):
        raise ValueError("input_names holds the model's own names in another order; leave it out")
    columns = (replace(column, name=name) for column, name in zip(old.columns, names, strict=True))
    return replace(model, encoding=Encoding(tuple(columns), named=True))
