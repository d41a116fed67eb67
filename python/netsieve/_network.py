"""The immutable network that every fit, import and reduction hands back."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._activations import check_activation
from ._checks import as_floats, check_sample_weight
from ._columns import Column, IgnoredColumn, NumericColumn
from ._encoding import Encoding
from ._runtime import runtime_for
from ._table import Table, default_names
from ._targets import Labels, Target, Values
from ._types import Data, Floats, Layer, Layers


class Network:
    """An immutable dense network that takes and gives the user's raw units.

    Parameters
    ----------
    weights : sequence of arrays
        ``weights[l]`` has shape (inputs, outputs), like scikit-learn's ``coefs_``.
    biases : sequence of arrays
        ``biases[l]`` has shape (outputs,).
    activation : str or sequence of str
        The transfer function of all hidden layers, or of each: "identity", "tanh", "relu",
        "logistic", "gelu", "gelu_tanh", "silu", "softplus", "sine", "leaky_relu(slope)" or
        "elu(alpha)".
    classes : sequence, optional
        Makes the network a classifier. Its outputs are then logits: one for each class, or a
        single one for the second of two.
    input_names : sequence of str, optional
        The names by which a DataFrame's columns are matched.
    """

    _encoding: Encoding
    _layers: Layers
    _target: Target

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        activation: str | Sequence[str] = "tanh",
        *,
        classes: ArrayLike | None = None,
        input_names: Sequence[str] | None = None,
    ) -> None:
        layers = _checked_layers(_dense_layers(weights, biases, activation))
        names = default_names(len(layers[0].weights)) if input_names is None else input_names
        encoding = Encoding(tuple(NumericColumn(str(n)) for n in names), input_names is not None)
        self._set(encoding, layers, plain_target(layers[-1].units, classes))

    @classmethod
    def _assemble(cls, encoding: Encoding, layers: Iterable[Layer], target: Target) -> Self:
        network = cls.__new__(cls)
        network._set(encoding, _checked_layers(layers), target)
        return network

    def _set(self, encoding: Encoding, layers: Layers, target: Target) -> None:
        if len(set(encoding.names)) != len(encoding.names):
            raise ValueError("input_names must all differ")
        if encoding.width != len(layers[0].weights):
            raise ValueError(
                f"the inputs give {encoding.width} values, but weights[0] has "
                f"{len(layers[0].weights)} rows"
            )
        if target.width != layers[-1].units:
            raise ValueError(f"the last layer has {layers[-1].units} outputs, not {target.width}")
        vars(self).update(_encoding=encoding, _layers=layers, _target=target)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quick"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays are writeable again.
        vars(self).update(state, _layers=_checked_layers(state["_layers"]))

    def __repr__(self) -> str:
        sizes = [len(self.input_names), *self.hidden_layer_sizes, self._target.width]
        kind = "regression" if self.classes is None else f"{len(self.classes)} classes"
        shape = " → ".join(map(str, sizes))
        return f"{type(self).__name__}({shape}, {kind}, {self.n_parameters} parameters)"

    @property
    def weights(self) -> tuple[Floats, ...]:
        """Each layer's (inputs, outputs) matrix. A fitted network's act on the encoded inputs
        and give scaled targets; the exports work in raw units."""
        return tuple(layer.weights for layer in self._layers)

    @property
    def biases(self) -> tuple[Floats, ...]:
        """Each layer's biases."""
        return tuple(layer.bias for layer in self._layers)

    @property
    def activations(self) -> tuple[str, ...]:
        """Each hidden layer's transfer function."""
        hidden = self._layers[:-1]
        return tuple(layer.activation if layer.centers is None else "gaussian" for layer in hidden)

    @property
    def hidden_layer_sizes(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(layer.units for layer in self._layers[:-1])

    @property
    def n_parameters(self) -> int:
        """The number of weights and biases."""
        return sum(layer.weights.size + layer.bias.size for layer in self._layers)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that the network takes, in the order that an array must hold them."""
        return self._encoding.names

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """The names of y's columns, if it had any."""
        return self._target.names

    @property
    def classes(self) -> NDArray[Any] | None:
        """A classifier's labels, in the order of ``predict_proba``; None for regression."""
        return self._target.classes.copy() if isinstance(self._target, Labels) else None

    def predict(self, X: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """Values of shape (rows,) or (rows, outputs), or a classifier's labels.

        An array must hold exactly the network's inputs. A DataFrame is matched by name, and its
        other columns are ignored.
        """
        return self._target.decode(self._outputs(X, n_jobs))

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """A classifier's probabilities, of shape (rows, classes)."""
        if not isinstance(self._target, Labels):
            raise TypeError("predict_proba needs a classifier, but this network is a regressor")
        return self._target.probabilities(self._outputs(X, n_jobs))

    def performance(
        self, X: Any, y: Any, *, sample_weight: Any = None, n_jobs: int | None = None
    ) -> float:
        """``1 - E / E_total``: R² averaged over outputs, or the same ratio of log-losses."""
        data = self._encode(X, y, sample_weight)
        return _core.performance(self._layers, data, None, runtime_for(n_jobs))[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network as versioned JSON, atomically. ``netsieve.load`` reads it back."""
        from ._storage import save

        save(self, path)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn model that gives the same predictions, in raw units."""
        from ._export.sklearn import to_sklearn

        return to_sklearn(self)

    def to_torch(self) -> Any:
        """A ``torch.nn.Sequential`` in raw units. A classifier's gives logits."""
        from ._export.torch import to_torch

        return to_torch(self)

    def to_onnx(self, path: str | os.PathLike[str] | None = None) -> Any:
        """An ``onnx.ModelProto`` in raw units, also written to ``path`` if one is given."""
        from ._export.onnx import to_onnx

        return to_onnx(self, path)

    def to_c(self, path: str | os.PathLike[str] | None = None, *, name: str = "netsieve") -> str:
        """One C99 file in raw units, also written to ``path`` if one is given. Its public
        symbols start with ``name``."""
        from ._export.c import to_c

        return to_c(self, path, name)

    @cached_property
    def _quick(self) -> _core.Predictor | None:
        width = len(self.input_names)
        return self._predictor(range(width), width)

    def _predictor(self, columns: Iterable[int], width: int) -> _core.Predictor | None:
        """The quick path for a few rows of an array in which the inputs are these columns."""
        if self._encoding.affine is None:
            return None
        inputs = list(zip(columns, *self._encoding.affine, strict=True))
        return _core.Predictor(self._layers, self._target.link, inputs, width)

    def _outputs(self, X: Any, n_jobs: int | None) -> Floats:
        if n_jobs in (None, 1) and self._quick and (outputs := self._quick.outputs(X)) is not None:
            return outputs
        features = self._encoding.transform(X)
        return _core.predict(self._layers, features, self._target.link, runtime_for(n_jobs))

    def _encode(self, X: Any, y: Any, sample_weight: Any = None) -> Data:
        return encode(self._encoding, self._target, X, y, sample_weight)

    def _reduced(self, columns: Iterable[int], layers: Iterable[Layer]) -> Self:
        """The network with other layers, which take only these of its columns."""
        return self._assemble(self._encoding.subset(columns), layers, self._target)

    def _aligned(self, table: Table) -> Self:
        """The same function, with the table's columns in the table's order."""
        encoding, first = self._encoding, self._layers[0]
        owners = {position: index for index, position in enumerate(encoding.locate(table))}
        columns: list[Column] = []
        for position, label in enumerate(table.labels):
            column = encoding.columns[owners[position]] if position in owners else None
            columns.append(
                IgnoredColumn(label) if column is None else _renamed(column, table.names and label)
            )
        order = encoding.features_of(owners[p] for p in range(table.n_columns) if p in owners)
        layers = (first._replace(weights=first.weights[order]), *self._layers[1:])
        named = encoding.named or table.names is not None
        return self._assemble(Encoding(tuple(columns), named), layers, self._target)


def encode(encoding: Encoding, target: Target, X: Any, y: Any, sample_weight: Any = None) -> Data:
    """The user's rows as the core takes them."""
    table, targets = Table.of(X), target.encode(y)
    check_same_rows(table, targets)
    weights = check_sample_weight(sample_weight, table.n_rows)
    return Data(encoding.transform(table), np.ascontiguousarray(targets), weights, target.link)


def check_same_rows(table: Table, y: Any) -> None:
    rows = np.asarray(y).shape[:1]
    if rows and rows[0] != table.n_rows:
        raise ValueError(f"{table.argument} has {table.n_rows} rows, but its y has {rows[0]}")


def plain_target(outputs: int, classes: ArrayLike | None) -> Target:
    """Unscaled values, or logits for ``classes``."""
    if classes is None:
        return Values(np.zeros(outputs), np.ones(outputs))
    labels = np.array(classes)
    if labels.shape != (max(outputs, 2),) or len(set(labels.tolist())) != len(labels):
        raise ValueError(f"classes must hold {max(outputs, 2)} different labels, got {classes!r}")
    return Labels(labels, "logistic" if outputs == 1 else "softmax")


def _renamed(column: Column, name: Any) -> Column:
    return replace(column, name=name) if name else column


def _dense_layers(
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


def _checked_layers(layers: Iterable[Layer]) -> Layers:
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
