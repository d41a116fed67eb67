"""The immutable network that every fit, import and reduction hands back."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.pickling import public
from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.targets import Labels
from .._model.formula import formula
from .._model.gradients import input_gradients
from .._model.model import HoldsModel, Model
from .ends import HasEnds
from .lazy import is_lazy, lazily
from .quantized import QuantizedNetwork, quantized_network_of

if TYPE_CHECKING:
    from .._formats.c.footprint import Footprint


@public
class Network(HoldsModel, HasEnds):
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

    _model: Model

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        activation: str | Sequence[str] = "tanh",
        *,
        classes: ArrayLike | None = None,
        input_names: Sequence[str] | None = None,
    ) -> None:
        vars(self)["_model"] = Model.dense(weights, biases, activation, classes, input_names)

    def __repr__(self) -> str:
        sizes = [len(self.input_names), *self.hidden_layer_sizes, self._model.target.width]
        kind = "regression" if self.classes is None else f"{len(self.classes)} classes"
        shape = " -> ".join(map(str, sizes))
        return f"{type(self).__name__}({shape}, {kind}, {self.n_parameters} parameters)"

    @property
    def weights(self) -> tuple[Floats, ...]:
        """Each layer's (inputs, outputs) matrix. A fitted network's act on the encoded inputs
        and give scaled targets; the exports work in raw units."""
        return tuple(layer.weights for layer in self._model.layers)

    @property
    def biases(self) -> tuple[Floats, ...]:
        """Each layer's biases."""
        return tuple(layer.bias for layer in self._model.layers)

    @property
    def activations(self) -> tuple[str, ...]:
        """Each hidden layer's transfer function."""
        return self._model.activations

    @property
    def hidden_layer_sizes(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return self._model.hidden_layer_sizes

    @property
    def n_parameters(self) -> int:
        """The number of weights and biases, with two for each corner of an input's curve, and an
        RBF network's widths and coordinates."""
        return self._model.n_parameters

    def predict(self, X: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """Values of shape (rows,) or (rows, outputs), or a classifier's labels.

        An array must hold exactly the network's inputs. A DataFrame, or a dict of columns or of
        one row's values, is matched by name, and its other columns are ignored. A Dask collection
        gives a lazy result.
        """
        if is_lazy(X):
            return cast(NDArray[Any], lazily(self, "predict", X, n_jobs))
        return self._model.target.decode(self._outputs(X, n_jobs))

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """A classifier's probabilities, of shape (rows, classes)."""
        if not isinstance(self._model.target, Labels):
            raise TypeError("predict_proba needs a classifier, but this network is a regressor")
        if is_lazy(X):
            return cast(Floats, lazily(self, "predict_proba", X, n_jobs))
        return self._model.target.probabilities(self._outputs(X, n_jobs))

    def performance(
        self, X: Any, y: Any, *, sample_weight: Any = None, n_jobs: int | None = None
    ) -> float:
        """``1 - E / E_total``: R² in y's own units, averaged over outputs, or the same ratio of
        log-losses."""
        data = self._model.encode(X, y, sample_weight, warn=True)
        return self._model.performance(data, runtime_for(n_jobs))

    def input_gradients(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """The slopes of the predictions, or of a classifier's probabilities, in raw units.

        The shape is (rows, inputs) for one output, and otherwise (rows, outputs or classes,
        inputs). Inputs are in the order of ``input_names``. A categorical one gets zeros, and so
        does a number beyond the range to which it is clipped.
        """
        return input_gradients(self._model, X, runtime_for(n_jobs))

    def formula(self, *, digits: int | None = None) -> str:
        """The network as equations in raw units, one on each line, ending with the predictions.

        The text is Python that needs only ``math``'s names and one row's inputs. An input whose
        name cannot be a variable is read from ``row``. ``digits`` rounds the weights for reading.
        """
        return formula(self._model, digits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network as versioned JSON, atomically. ``netsieve.load`` reads it back."""
        from .._formats.json.file import save

        save(self._model, path)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn model that gives the same predictions, in raw units."""
        from .._formats.sklearn.write import to_sklearn

        return to_sklearn(self._model)

    def to_torch(self) -> Any:
        """A ``torch.nn.Sequential`` in raw units. A classifier's gives logits."""
        from .._formats.torch.write import to_torch

        return to_torch(self._model)

    def to_onnx(self, path: str | os.PathLike[str] | None = None, *, dtype: str = "float64") -> Any:
        """An ``onnx.ModelProto`` in raw units, also written to ``path`` if one is given. It takes
        and gives float32, and computes in ``dtype``: "float64" or "float32". float32 is quicker
        and runs on more devices; the export warns if its rounding error matters."""
        from .._formats.onnx.write import to_onnx

        return to_onnx(self._model, path, dtype)

    def to_c(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        name: str = "netsieve",
        dtype: str = "float64",
        header: bool = False,
        self_test: bool = False,
    ) -> str:
        """C99 source in raw units, also written to ``path`` if one is given.

        Parameters
        ----------
        path : str or path, optional
        name : str
            What every symbol starts with, so that several networks link into one program.
        dtype : {"float64", "float32"}
            The type of the inputs, the outputs and all arithmetic. A float32 export measures its
            error over the inputs' ranges, and warns if it matters. For integers, see ``quantize``.
        header : bool
            Write the declarations to a ``.h`` file beside ``path``, and not into the source.
        self_test : bool
            Add ``NAME_self_test``, which checks the compiled code against known answers.
        """
        from .._formats.c.write import to_c

        return to_c(self._model, path, name, dtype, header, self_test)

    def footprint(self, dtype: str = "float64", *, processor: str = "cortex-m0") -> "Footprint":
        """The flash, stack and multiplications of ``to_c``'s code in "float64" or "float32",
        or at most those after ``quantize`` in "int16" or "int8". Floating point's flash depends on
        the ``processor``, "cortex-m0" or "cortex-m4f"."""
        from .._formats.c.footprint import footprint

        return footprint(self._model, dtype, processor)

    def quantize(
        self, X: Any, dtype: str = "int16", *, n_jobs: int | None = None
    ) -> QuantizedNetwork:
        """This dense network on integers. Layers are rounded in turn, and least squares repairs
        the later weights for the rounding so far.

        Parameters
        ----------
        X : array or DataFrame
            Typical rows, such as the training rows. They set the scales, and the range of any
            input that has none in ``input_ranges``.
        dtype : {"int16", "int8"}
            The weights' type.
        n_jobs : int, optional
            Threads.
        """
        from .._formats.precision import checked_quantize

        return quantized_network_of(checked_quantize(self._model, X, dtype, runtime_for(n_jobs)))

    @cached_property
    def _quick(self) -> _core.Predictor | None:
        width = len(self.input_names)
        return self._model.predictor(range(width), width)

    def _outputs(self, X: Any, n_jobs: int | None) -> Floats:
        if n_jobs in (None, 1) and self._quick and (outputs := self._quick.outputs(X)) is not None:
            return outputs
        return self._model.outputs(X, runtime_for(n_jobs))
