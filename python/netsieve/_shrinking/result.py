"""The outcome of ``shrink``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from .. import _core
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text
from .._base.types import Floats, Indices
from .._data.columns import IgnoredColumn
from .._data.encoding import Encoding
from .._data.table import Table
from .._model.model import HoldsModel, Model, model_of
from .._model.wiring import wiring_of
from .._network.network import Network
from .._plots.networks import plot_shrink
from .._relevance.path import EliminationPath
from .._relevance.stand_ins import StandIn


@public
@dataclass(frozen=True, eq=False, repr=False)
class ShrinkResult(HoldsModel, HoldsParts):
    """The small network, and what it was made from.

    Attributes
    ----------
    network : Network
        The small network. It takes only the kept columns.
    full_network : Network
    inputs : ndarray
        The ascending indices of X's kept columns.
    names : list of str
        The kept inputs; a group is one.
    path : EliminationPath
        The inputs' elimination, on which ``len(names)`` is the chosen size.
    performance, full_performance : float
        Both networks' performance on the validation rows. Those rows chose the sizes, so
        measure on others for an unbiased figure.
    """

    network: Network
    full_network: Network
    inputs: Indices
    names: list[str]
    path: EliminationPath
    performance: float
    full_performance: float

    @property
    def stand_ins(self) -> dict[str, StandIn]:
        """For each dropped input, the kept ones from which it can be rebuilt, and how well."""
        return self.path.stand_ins(len(self.names))

    def predict(self, X: Any) -> NDArray[Any]:
        """The small network's predictions, from the full-width table."""
        if self._quick and (outputs := self._quick.outputs(X)) is not None:
            return model_of(self.network).target.decode(outputs)
        return self.network.predict(self._kept(X))

    def predict_proba(self, X: Any) -> Floats:
        """The small network's probabilities, from the full-width table."""
        return self.network.predict_proba(self._kept(X))

    def to_frame(self) -> Any:
        """A pandas frame with one row for each input: whether it is kept, and its stand-ins."""
        names, stand_ins = self.path.input_names, self.stand_ins
        found = [stand_ins.get(name) for name in names]
        return as_frame(
            {
                "input": names,
                "kept": [entry is None for entry in found],
                "stand_ins": [entry.inputs if entry else () for entry in found],
                "stand_in_r2": [entry and entry.r2 for entry in found],
            }
        )

    def plot(self, ax: Any = None) -> Any:
        """The network before and after. Returns the matplotlib axes."""
        before, after = map(model_of, (self.full_network, self.network))
        return plot_shrink(wiring_of(before), wiring_of(after), ax)

    def __repr__(self) -> str:
        networks = (self.full_network, self.network)
        columns: dict[str, list[Any]] = {
            "": ["full", "small"],
            "inputs": [len(self.path.input_names), len(self.names)],
            "hidden units": [network.hidden_layer_sizes for network in networks],
            "parameters": [network.n_parameters for network in networks],
            "validation performance": [self.full_performance, self.performance],
        }
        return as_text(f"ShrinkResult, keeping {', '.join(self.names)}", columns)

    @cached_property
    def _quick(self) -> _core.Predictor | None:
        return model_of(self.network).predictor(
            self.inputs.tolist(), len(self.full_network.input_names)
        )

    @property
    def _model(self) -> Model:  # type: ignore[override]
        """What ``as_network`` gives: the small network, with the dropped columns ignored."""
        full = model_of(self.full_network).encoding
        kept = dict(zip(self.inputs.tolist(), model_of(self.network).encoding.columns, strict=True))
        columns = (kept.get(index, IgnoredColumn(name)) for index, name in enumerate(full.names))
        return replace(model_of(self.network), encoding=Encoding(tuple(columns), full.named))

    def _kept(self, X: Any) -> Table:
        table, full = Table.of(X), model_of(self.full_network).encoding
        if table.names is not None and full.named:
            return table
        positions = full.locate(table)
        return table.select([positions[index] or 0 for index in self.inputs])
