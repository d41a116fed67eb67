"""The network on integers that ``Network.quantize`` hands back."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.pickling import public
from .._base.runtime import runtime_for
from .._base.types import Floats, Layer
from .._data.rows import encode
from .._data.targets import Labels
from .._model.fixed.model import FixedModel
from .._model.forward import probabilities
from .._model.readings import readings_of
from .ends import HasEnds
from .lazy import is_lazy, lazily

if TYPE_CHECKING:
    from .._formats.c.footprint import Footprint


@public
class QuantizedNetwork(HasEnds):
    """An immutable dense network that computes on integers, exactly as its C code does.

    It takes and gives raw units, as a ``Network`` does. Every numeric input is clipped to its
    range in ``input_ranges``, and no input can make it overflow. Its methods take ``n_jobs`` so
    that it can stand in for a ``Network``; the results do not depend on it.
    """

    _model: FixedModel

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("a QuantizedNetwork comes from Network.quantize or load")

    def __repr__(self) -> str:
        sizes = [len(self.input_names), *self.hidden_layer_sizes, self._model.target.width]
        kind = "regression" if self.classes is None else f"{len(self.classes)} classes"
        shape = " -> ".join(map(str, sizes))
        return f"QuantizedNetwork({shape}, {kind}, {self.n_parameters} parameters, {self.dtype})"

    @property
    def dtype(self) -> str:
        """The weights' type, "int16" or "int8". Values between layers are int16 in both."""
        return self._model.dtype

    @property
    def hidden_layer_sizes(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(len(layer.bias) for layer in self._model.layers[:-1])

    @property
    def n_parameters(self) -> int:
        """The number of weights and biases, and two for each corner of an input's curve."""
        return self._model.n_parameters

    def predict(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """Values or labels, as ``Network.predict`` gives them: those of ``NAME_predict`` in C."""
        if is_lazy(X):
            return lazily(self, "predict", X, n_jobs)
        model = self._model
        if not isinstance(model.target, Labels):
            return model.target.decode(self._outputs(X))
        logits = model.fixed_outputs(model.fixed_inputs(X))
        if model.target.is_multilabel:
            return (logits > 0).astype(np.int64)
        if model.target.is_binary:
            return model.target.classes[(logits[:, 1] - logits[:, 0] > model.margin).astype(int)]
        return model.target.classes[logits.argmax(axis=1)]

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """A classifier's probabilities, of shape (rows, classes)."""
        if not isinstance(self._model.target, Labels):
            raise TypeError("predict_proba needs a classifier, but this network is a regressor")
        if is_lazy(X):
            return lazily(self, "predict_proba", X, n_jobs)
        return probabilities(self._model.target, self._outputs(X))

    def performance(
        self, X: Any, y: Any, *, sample_weight: Any = None, n_jobs: int | None = None
    ) -> float:
        """``1 - E / E_total`` of the integer code, as ``Network.performance`` defines it."""
        target = self._model.target
        data = encode(self._model.encoding, target, X, y, sample_weight)
        data = data._replace(features=np.ascontiguousarray(self._outputs(X)))
        if not isinstance(target, Labels):
            return target.performance(data.features, data.targets, data.weights)
        copy = Layer(np.eye(target.width), np.zeros(target.width))
        return _core.performance((copy,), data, None, runtime_for(n_jobs))[0]

    def fixed_inputs(self, X: Any) -> NDArray[np.int32]:
        """The integers to pass to ``NAME_predict_fixed`` for these rows, of shape (rows, inputs):
        scaled numbers, the positions of categories, and -2**31 for a gap."""
        return self._model.fixed_inputs(X).astype(np.int32)

    def predict_fixed(self, inputs: ArrayLike) -> NDArray[np.int32]:
        """The integers that ``NAME_predict_fixed`` writes, of shape (rows, outputs or classes)."""
        rows, width = np.asarray(inputs), len(self.input_names)
        if rows.shape[1:] != (width,) or rows.dtype.kind not in "iu":
            raise ValueError(
                f"inputs must be integers of shape (rows, {width}), as fixed_inputs gives them; "
                f"got {rows.dtype} of shape {rows.shape}"
            )
        if (rows.astype(np.int32) != rows).any():
            raise ValueError("inputs must fit int32")
        return self._model.fixed_outputs(rows.astype(np.int64)).astype(np.int32)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network as versioned JSON, atomically. ``netsieve.load`` reads it back."""
        from .._formats.json.file import save

        save(self._model, path)

    def to_c(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        name: str = "netsieve",
        header: bool = False,
        self_test: bool = False,
    ) -> str:
        """C99 that defines ``NAME_predict_fixed`` on integers, and ``NAME_predict`` in float
        around it. The header says how to scale a raw reading. The options are those of
        ``Network.to_c``."""
        from .._formats.c.write import fixed_to_c

        return fixed_to_c(self._model, path, name, header, self_test)

    def footprint(self) -> "Footprint":
        """The flash, stack and multiplications of ``NAME_predict_fixed``, on any Cortex-M."""
        from .._formats.c.footprint import fixed_footprint

        return fixed_footprint(self._model)

    def _outputs(self, X: Any) -> Floats:
        return self._model.outputs(readings_of(self._model.encoding, X))


def quantized_network_of(model: FixedModel) -> QuantizedNetwork:
    """The public face of a plain model."""
    network = object.__new__(QuantizedNetwork)
    vars(network)["_model"] = model
    return network
