"""The outcome of ``shrink``."""

import math
import os
from dataclasses import dataclass, field, replace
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
from .._report.errors import Predictions
from .._report.findings import Findings, Tested
from .evidence import Evidence
from .notes import Note


@public
@dataclass(frozen=True, eq=False, repr=False)
class ShrinkResult(HoldsModel, HoldsParts):
    """The small network, and what it was made from.

    Attributes
    ----------
    network : Network
        The small network. It takes only the kept columns.
    full_network : Network
        The network that the loss is measured against. If ``model`` was no network, the loss is
        measured against ``model``, and this is the network that was taught to stand in for it.
    inputs : ndarray
        The ascending indices of X's kept columns.
    names : list of str
        The kept inputs; a group is one.
    path : EliminationPath
        The inputs' elimination, on which ``len(names)`` is the chosen size.
    performance, full_performance : float
        The small network's and the full model's performance, or their score with ``scoring``, on
        rows that no network was fitted to or stopped on.
    learned : bool
        Whether the full model beats the mean on new rows. If not, the choice means nothing.
    loss_interval : (float, float)
        A 90% interval for the performance that the small network loses on new rows.
    """

    network: Network
    full_network: Network
    inputs: Indices
    names: list[str]
    path: EliminationPath
    performance: float
    full_performance: float
    learned: bool = True
    loss_interval: tuple[float, float] = (-math.inf, math.inf)
    _evidence: Evidence | None = field(default=None, kw_only=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result from before ``learned`` has only its performance to go by."""
        super().__setstate__({"learned": state["full_performance"] > 0} | state)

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

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file with the verdict, the errors, the inputs and their effects."""
        from .._report.library import write_report

        evidence = evidence_of(self)
        argument = "validation_data" if evidence.from_validation else "X"
        write_report(path, findings_of(self), evidence.n_fitted, evidence.n_judged, argument)

    def __repr__(self) -> str:
        networks = (self.full_network, self.network)
        columns: dict[str, list[Any]] = {
            "": ["full", "small"],
            "inputs": [len(self.path.input_names), len(self.names)],
            "hidden units": [network.hidden_layer_sizes for network in networks],
            "parameters": [network.n_parameters for network in networks],
            "held-out performance": [self.full_performance, self.performance],
        }
        title = f"keeping {', '.join(self.names)}" if self.learned else "with nothing learned"
        lines = [as_text(f"ShrinkResult, {title}", columns)]
        if self._evidence:
            lines.append("Loss on new rows: {:.4f} to {:.4f} (90%)".format(*self.loss_interval))
            lines += [f"Note: {note.text}." for note in self._notes]
        return "\n".join(lines)

    @property
    def _notes(self) -> tuple[Note, ...]:
        return self._evidence.notes if self._evidence else ()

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


def evidence_of(result: ShrinkResult) -> Evidence:
    if result._evidence is None:
        raise ValueError(
            "this result was pickled by an earlier release, which kept no held-out rows; run "
            "shrink again"
        )
    return result._evidence


def findings_of(result: ShrinkResult) -> Findings:
    """What the report and the command show."""
    e, path = evidence_of(result), result.path
    full = Predictions(e.rows, e.actual, e.full_predicted, e.full_probabilities)
    small = Predictions(e.rows, e.actual, e.predicted, e.probabilities)
    return Findings(
        full=Tested(model_of(result.full_network), result.full_performance, full),
        small=Tested(model_of(result.network), result.performance, small),
        sample=e.sample,
        inputs=path._inputs,
        path=path,
        performances={size: path.performance(size) for size in path.sizes.tolist()},
        kept=result.names,
        relevance=e.relevance,
        frequencies=e.frequencies,
        learned=result.learned,
        max_drop=e.max_drop,
        loss_interval=result.loss_interval,
        drop_measure=e.measure,
        reasons={n.code: n.text for n in e.notes if n.code not in ("table", "not_learned")},
    )
