"""Networks from plain models, files and other libraries' fitted models."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.encoding import Encoding
from .._data.table import Table
from .._data.targets import Labels, plain_target
from .._formats.json.file import read
from .._formats.onnx.files import is_onnx
from .._formats.teachers import TableFunction, onnx_function, torch_function
from .._model.model import HoldsModel, Model, model_of
from .._model.series.model import SeriesModel
from .network import Network
from .quantized import QuantizedNetwork, quantized_network_of
from .rbf import RBFNetwork
from .series import SeriesNetwork, series_network_of


def network_of(model: Model) -> Network:
    """The public face of a plain model."""
    network = object.__new__(RBFNetwork if model.is_rbf else Network)
    vars(network)["_model"] = model
    return network


def load(path: str | os.PathLike[str]) -> Network | QuantizedNetwork | SeriesNetwork:
    """Read a network that ``Network.save`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Network, QuantizedNetwork or SeriesNetwork
        A network that predicts bit for bit what the saved one did.

    Raises
    ------
    ValueError
        If the file is damaged, is not a network, or has a newer format than this release reads.
    """
    model = read(path)
    if isinstance(model, SeriesModel):
        return series_network_of(model)
    return network_of(model) if isinstance(model, Model) else quantized_network_of(model)


def as_network(
    model: Any,
    *,
    classes: ArrayLike | None = None,
    input_names: Sequence[str] | None = None,
    example: Any = None,
) -> Network:
    """The network that predicts what a fitted model does, from the same raw columns.

    The result is checked against the model on made-up rows.

    Parameters
    ----------
    model : object
        A ``Network``, the path of a saved one, or a netsieve estimator or result that holds one;
        a scikit-learn MLP, alone or inside a ``Pipeline``, a ``TransformedTargetRegressor`` or a
        fitted search; or a torch module, ``onnx.ModelProto`` or ONNX file that computes a chain
        of dense layers. A module is read as in evaluation mode. It is left untouched.
    classes : sequence, optional
        The labels of a model whose outputs are logits, or new labels for a classifier.
    input_names : sequence of str, optional
        A name for each of the model's inputs, in its order.
    example : tensor, or tuple or dict of tensors, optional
        A batch of a torch module's arguments, whose columns in turn are the network's inputs. It
        is needed only if the module's weights do not reveal their shapes.

    Returns
    -------
    Network

    Raises
    ------
    TypeError
        If the model or one of its steps is of a kind that a network cannot express.
    ValueError
        If the model is not fitted, uses an option that a network cannot express, or differs from
        the network that was read from it.
    """
    if example is not None and not _is_torch(model):
        raise TypeError(f"example is for torch modules, but model is {type(model).__name__}")
    held = getattr(model, "network_", model)
    if isinstance(held, Network) and classes is None and input_names is None:
        return held
    plain = as_model(model, None if input_names is None else np.size(input_names), example)
    if classes is not None:
        # Our torch export gives logits, and holds its threshold beside them.
        is_export = _is_torch(model) and type(model).__name__ == "Sequential"
        plain = _as_classifier(
            plain, classes, vars(model).get("threshold", 0.5) if is_export else 0.5
        )
    return network_of(plain if input_names is None else _renamed(plain, input_names))


def as_model(model: Any, n_columns: int | None = None, example: Any = None) -> Model:
    """The plain model of anything that ``as_network`` takes. ``n_columns`` is the width of the
    table at hand, for a model that does not state its own."""
    if isinstance(model, HoldsModel):
        return model_of(model)
    if isinstance(model, QuantizedNetwork):
        raise TypeError("a QuantizedNetwork only predicts; pass the network that it came from")
    if isinstance(model, SeriesNetwork):
        raise TypeError("a SeriesNetwork reads earlier rows, so it is no network on a table's rows")
    if _is_torch(model):
        from .._formats.torch.read import from_torch

        return from_torch(model, n_columns, example)
    if is_onnx(model):
        from .._formats.onnx.read import from_onnx

        return from_onnx(model, n_columns)
    if isinstance(model, str | os.PathLike):
        return as_model(load(model))
    from .._formats.sklearn.read import from_sklearn

    return from_sklearn(model)


def as_function(model: Any, table: Table, classifies: bool) -> TableFunction | None:
    """Any torch or ONNX model as a function of rows with this table's columns; None for a model
    of another kind. If it ``classifies``, the function gives probabilities."""
    if _is_torch(model):
        function = torch_function(model, table)
    elif is_onnx(model):
        function = onnx_function(model, table)
    else:
        return None
    return function.classifying(table) if classifies else function


def _is_torch(model: Any) -> bool:
    # Whoever holds a torch module has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def _as_classifier(model: Model, classes: ArrayLike, threshold: float) -> Model:
    target = plain_target(model.target.width, classes)
    assert isinstance(target, Labels)
    target = replace(target, threshold=threshold)
    if isinstance(model.target, Labels):
        target = replace(target, names=model.target.names, threshold=model.target.threshold)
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
