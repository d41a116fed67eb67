"""The plain model that algorithms and formats take. ``Network`` is its public face."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.pickling import part
from .._base.types import Data, Floats, Layer, Layers, Runtime
from .._data.columns import Column, IgnoredColumn, NumericColumn
from .._data.encoding import Encoding
from .._data.rows import encode, encode_validation
from .._data.table import Table, default_names
from .._data.targets import Labels, Target, plain_target
from .layers import checked_layers, dense_layers
from .posterior import Posterior


@part
@dataclass(frozen=True, eq=False)
class Model:
    """Raw columns become features by ``encoding``, and go through ``layers``; ``target`` turns
    the outputs into predictions. The arrays are checked, private and read-only."""

    encoding: Encoding
    layers: Layers
    target: Target
    posterior: Posterior | None = None
    # The command's options with which the training file was read, by name.
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        encoding, layers, width = self.encoding, checked_layers(self.layers), self.target.width
        if len(set(encoding.names)) != len(encoding.names):
            raise ValueError("input_names must all differ")
        if encoding.width != len(layers[0].weights):
            raise ValueError(
                f"the inputs give {encoding.width} values, but weights[0] has "
                f"{len(layers[0].weights)} rows"
            )
        if width != layers[-1].units:
            raise ValueError(f"the last layer has {layers[-1].units} outputs, not {width}")
        vars(self).update(
            layers=layers, posterior=self.posterior and self.posterior.checked(layers)
        )

    @classmethod
    def dense(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        activation: str | Sequence[str],
        classes: ArrayLike | None,
        input_names: Sequence[str] | None,
    ) -> "Model":
        """A model that scales neither its inputs nor its outputs."""
        layers = checked_layers(dense_layers(weights, biases, activation))
        names = default_names(len(layers[0].weights)) if input_names is None else input_names
        encoding = Encoding(tuple(NumericColumn(str(n)) for n in names), input_names is not None)
        return cls(encoding, layers, plain_target(layers[-1].units, classes))

    @classmethod
    def blank(cls, encoding: Encoding, target: Target) -> "Model":
        """A model with no weights to speak of, which carries an encoding and a target."""
        layer = Layer(np.zeros((encoding.width, target.width)), np.zeros(target.width))
        return cls(encoding, (layer,), target)

    @property
    def is_rbf(self) -> bool:
        return len(self.layers) == 2 and self.layers[0].centers is not None

    @property
    def hidden_layer_sizes(self) -> tuple[int, ...]:
        return tuple(layer.units for layer in self.layers[:-1])

    @property
    def activations(self) -> tuple[str, ...]:
        hidden = self.layers[:-1]
        return tuple(layer.activation if layer.centers is None else "gaussian" for layer in hidden)

    @property
    def n_parameters(self) -> int:
        """A radial layer's weights are its widths, so their zeros do not count."""
        return self.encoding.n_parameters + sum(
            layer.weights.size + layer.bias.size
            if layer.centers is None
            else layer.centers.size + int((layer.weights != 0).sum() + (layer.bias != 0).sum())
            for layer in self.layers
        )

    def encode(self, X: Any, y: Any, sample_weight: Any = None, *, warn: bool = False) -> Data:
        return encode(self.encoding, self.target, X, y, sample_weight, warn=warn)

    def encode_validation(self, validation_data: Any) -> Data:
        return encode_validation(self.encoding, self.target, validation_data)

    def outputs(self, X: Any, runtime: Runtime) -> Floats:
        """(rows, outputs), through the link but not yet decoded by the target."""
        features = self.encoding.transform(X)
        if len(features) == 1 and (outputs := self._for_one_row.outputs(features)) is not None:
            return outputs
        return _core.predict(self.layers, features, self.target.link, runtime)

    def performance(self, data: Data, runtime: Runtime) -> float:
        """``1 - E / E_total`` on encoded rows, in raw units also if the targets are transformed."""
        if isinstance(self.target, Labels) or not self.target.transform:
            return _core.performance(self.layers, data, None, runtime)[0]
        outputs = _core.predict(self.layers, data.features, data.link, runtime)
        return self.target.performance(outputs, data.targets, data.weights)

    def predictor(self, columns: Iterable[int], width: int) -> _core.Predictor | None:
        """The quick path for a few rows of an array in which the inputs are these columns."""
        if self.encoding.scaling is None:
            return None
        offsets, scales, lows, highs = self.encoding.scaling
        inputs = list(zip(columns, offsets, scales, strict=True))
        bounds = list(zip(lows, highs, strict=True))
        return _core.Predictor(self.layers, self.target.link, inputs, width, bounds)

    def reduced(self, columns: Iterable[int], layers: Iterable[Layer]) -> "Model":
        """The model with other layers, which take only these of its columns."""
        encoding = self.encoding.subset(columns)
        return replace(self, encoding=encoding, layers=tuple(layers), posterior=None)

    def aligned(self, table: Table) -> "Model":
        """The same function, with the table's columns in the table's order."""
        encoding, first = self.encoding, self.layers[0]
        owners = {position: index for index, position in enumerate(encoding.locate(table))}
        columns: list[Column] = []
        for position, label in enumerate(table.labels):
            column = encoding.columns[owners[position]] if position in owners else None
            if column is None:
                columns.append(IgnoredColumn(label))
            else:
                columns.append(replace(column, name=label) if table.names else column)
        order = encoding.features_of(owners[p] for p in range(table.n_columns) if p in owners)
        layers = (first._replace(weights=first.weights[order]), *self.layers[1:])
        named = encoding.named or table.names is not None
        encoding = Encoding(tuple(columns), named)
        posterior = self.posterior and self.posterior.reordered(order)
        return replace(self, encoding=encoding, layers=layers, posterior=posterior)

    def raw_output_layers(self) -> Layers:
        """The layers, with the targets' scaling folded into the last. A transform of the targets
        is still to be undone."""
        target, (*hidden, last) = self.target, self.layers
        if isinstance(target, Labels):
            return self.layers
        bias = last.bias * target.scale + target.offset
        return (*hidden, Layer(last.weights * target.scale, bias))

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached predictor, which cannot be pickled or copied."""
        return {name: value for name, value in vars(self).items() if name != "_for_one_row"}

    @cached_property
    def _for_one_row(self) -> _core.Predictor:
        """Takes features. Converting the layers anew would cost more than the arithmetic."""
        inputs = [(feature, 0.0, 1.0) for feature in range(self.encoding.width)]
        return _core.Predictor(self.layers, self.target.link, inputs, len(inputs))


class HoldsModel:
    """The base of each public object that predicts by a model, from that model's columns."""

    _model: Model


def model_of(holder: HoldsModel) -> Model:
    return holder._model
