"""What every kind of network tells of its inputs and outputs."""

from typing import Any, NoReturn

from numpy.typing import NDArray

from .._base.pickling import HoldsParts
from .._data.targets import Labels
from .._model.fixed.model import FixedModel
from .._model.model import Model
from .._model.series.model import SeriesModel


class HasEnds(HoldsParts):
    """The base of ``Network``, ``QuantizedNetwork`` and ``SeriesNetwork``."""

    _model: Model | FixedModel | SeriesModel

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that the network takes, in the order that an array must hold them."""
        return self._model.encoding.names

    @property
    def input_ranges(self) -> dict[str, tuple[float, float]] | None:
        """The (low, high) to which each numeric input is clipped, by name; None if none is."""
        return self._model.encoding.ranges

    @property
    def input_curves(self) -> dict[str, NDArray[Any]]:
        """For each input that has a curve, its corners as rows of (reading, bent reading). The
        network sees the bent one, by straight lines between the corners."""
        return {c.name: c.corners.T.copy() for c in self._model.encoding.curved.values()}

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """The names of y's columns, if it had any."""
        return self._model.target.names

    @property
    def classes(self) -> NDArray[Any] | None:
        """A classifier's labels, in the order of ``predict_proba``; None for regression."""
        target = self._model.target
        return target.classes.copy() if isinstance(target, Labels) else None

    @property
    def threshold(self) -> float | None:
        """Of two classes, the second is predicted where its probability is above this. It is 0.5
        unless a scorer of decisions chose another, and None for any other kind of network."""
        target = self._model.target
        return target.threshold if isinstance(target, Labels) and target.is_binary else None

    def out_of_range(self, X: Any) -> NDArray[Any]:
        """Booleans of shape (rows, inputs): the values that lie outside ``input_ranges``, and are
        clipped. Gaps and categories never are."""
        return self._model.encoding.out_of_range(X)


def ends_of(network: HasEnds) -> Model | FixedModel | SeriesModel:
    """The plain model of any kind, for its ``encoding``, ``target`` and ``reading``."""
    return network._model
