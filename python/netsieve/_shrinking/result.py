"""The outcome of ``shrink``."""

import math
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.files import write_atomically
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text
from .._base.types import Floats, Indices
from .._data.columns import IgnoredColumn
from .._data.encoding import Encoding
from .._data.table import Table
from .._model.model import HoldsModel, Model, model_of
from .._model.wiring import wiring_of
from .._network.network import Network
from .._network.quantized import QuantizedNetwork
from .._plots.networks import plot_shrink
from .._relevance.path import EliminationPath
from .._relevance.stand_ins import StandIn
from .._report.findings import Findings, Tested, selection_facts
from .._significance.result import Significance
from .evidence import Evidence
from .migration import without_rows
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
        measured against ``model``, and this is its surrogate: a network trained to imitate it.
    inputs : ndarray
        The ascending indices of X's kept columns.
    names : list of str
        The kept inputs; a group is one.
    path : EliminationPath
        The inputs' elimination, on which ``len(names)`` is the chosen size.
    performance, full_performance : float
        The small network's and the full model's performance, or their score with ``scoring``, on
        rows that no network was fitted to or stopped on. NaN if ``model`` may have seen them.
    learned : bool
        Whether the full model beats the mean on new rows. If not, the choice means nothing.
    loss_interval : (float, float)
        A 90% interval for the performance that the small network loses on new rows.
    performance_interval : (float, float)
        A 90% interval for the small network's performance on new rows.
    holds_for : str
        The rows that the performances are a claim about, such as "later rows".
    known_performance : float or None
        If a category names the rows' subjects, ``performance`` is for new ones, and this is for
        known ones. The network was chosen for those, and ``loss_interval`` is theirs too.
    quantized : QuantizedNetwork or None
        With an integer ``dtype``, the small network as it was judged. ``predict`` then uses it.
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
    performance_interval: tuple[float, float] = (-math.inf, math.inf)
    holds_for: str = "rows like those that were held out"
    known_performance: float | None = None
    quantized: QuantizedNetwork | None = None
    _evidence: Evidence | None = field(default=None, kw_only=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result from before ``learned`` has only its performance to go by."""
        super().__setstate__(without_rows({"learned": state["full_performance"] > 0} | state))

    @property
    def stack_performance(self) -> float | None:
        """That of the stack of networks and trees which taught the full network, on the same rows
        as ``performance``. None if there was no stack."""
        return self._evidence.performances.get("stack") if self._evidence else None

    @property
    def interchangeable(self) -> dict[str, tuple[str, ...]]:
        """For each kept input, the dropped ones that nearly repeat it: R² is at least 0.9."""
        return self.path._interchangeable(len(self.names))

    @property
    def stand_ins(self) -> dict[str, StandIn]:
        """For each dropped input, the kept ones from which it can be rebuilt, and how well."""
        return self.path.stand_ins(len(self.names))

    def predict(self, X: Any) -> NDArray[Any]:
        """The small network's predictions, from the full-width table."""
        if self.quantized:
            return np.asarray(self.quantized.predict(self._kept(X)))
        if self._quick and (outputs := self._quick.outputs(X)) is not None:
            return model_of(self.network).target.decode(outputs)
        return self.network.predict(self._kept(X))

    def predict_proba(self, X: Any) -> Floats:
        """The small network's probabilities, from the full-width table."""
        return np.asarray((self.quantized or self.network).predict_proba(self._kept(X)))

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

    def report(
        self, path: str | os.PathLike[str], significance: Significance | None = None
    ) -> None:
        """Write one HTML file with the verdict, the errors, the inputs and their effects. With
        ``significance`` of the same inputs, it adds their intervals, p-values and stand-ins, and
        the method."""
        from .._report.sections import selection_page

        if not isinstance(significance, Significance | None):
            raise TypeError(
                f"significance must be what netsieve.significance gives, got {significance!r}"
            )
        found = findings_of(self)
        facts = selection_facts(found, None, significance)
        argument = "validation_data" if found.split == "validation" else "X"
        title = f"What {', '.join(facts['targets'])} needs"
        html = selection_page(
            title, found, facts, f"Rows are counted from 0, in {argument}.", significance
        )
        write_atomically(path, html.encode(errors="replace"))

    def __repr__(self) -> str:
        evidence, networks = self._evidence, (self.full_network, self.network)
        measure = evidence.measure if evidence else "performance"
        rows: list[list[Any]] = [
            [name, len(inputs), network.hidden_layer_sizes, network.n_parameters, performance]
            for name, inputs, network, performance in zip(
                ("full", "small"),
                (self.path.input_names, self.names),
                networks,
                (self.full_performance, self.performance),
                strict=True,
            )
        ]
        if evidence and evidence.teacher:
            rows[0][0], rows[0][-1] = "surrogate", evidence.performances["full"]
            rows.insert(0, [evidence.teacher, rows[0][1], "", "", self.full_performance])
        if evidence and "stack" in evidence.performances:
            rows.insert(0, ["stack", rows[0][1], "", "", evidence.performances["stack"]])
        for row in rows:
            row[-1] = "not measured" if math.isnan(row[-1]) else row[-1]
        header = ("", "inputs", "hidden units", "parameters", f"validation {measure}")
        columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
        title = f"keeping {', '.join(self.names)}" if self.learned else "with nothing learned"
        lines = [as_text(f"ShrinkResult, {title}", columns)]
        if evidence:
            intervals = {"Performance": self.performance_interval, "Loss": self.loss_interval}
            lines += [
                f"{name}: {f'{low:z.4f} to' if math.isfinite(low) else 'at most'} {high:z.4f}"
                for name, (low, high) in intervals.items()
                if math.isfinite(high)
            ]
            lines.append(
                f"These are 90% confidence intervals for {self.holds_for}, from "
                f"{evidence.n_judged:,} validation rows."
            )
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


def findings_of(result: ShrinkResult) -> Findings:
    """What the report and the command show."""
    if (evidence := result._evidence) is None:
        raise ValueError(
            "this result was pickled by the first release, which kept nothing for a report; run "
            "shrink again"
        )
    small, full = model_of(result.network), model_of(result.full_network)
    models: dict[str, tuple[str, Model | str]] = {
        "teacher": ("model", evidence.teacher or ""),
        "stack": ("stack", "stack of networks and trees"),
        "full": ("full_network", full),
        "small": ("network", small),
    }
    return Findings(
        small=small,
        full=full,
        tested={
            key: Tested(model, evidence.performances[role], evidence.errors.get(role))
            for role, (key, model) in models.items()
            if role in evidence.performances
        },
        path=result.path,
        kept=result.names,
        relevance=evidence.relevance,
        stderr=evidence.stderr,
        frequencies=evidence.frequencies,
        curves=evidence.curves,
        learned=result.learned,
        max_drop=evidence.max_drop,
        loss_interval=result.loss_interval,
        measure=evidence.measure,
        n_rows=evidence.n_rows,
        n_judged=evidence.n_judged,
        split=evidence.split,
        holds_for=result.holds_for,
        performance_interval=result.performance_interval,
        known=evidence.known,
        reasons={n.code: n.text for n in evidence.notes if n.code not in ("table", "not_learned")},
    )
