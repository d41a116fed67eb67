"""The shape of each input's effect on the predictions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.checks import check_count, check_sample_weight
from .._base.pickling import HoldsParts, public
from .._base.printing import as_frame, as_text
from .._base.runtime import progress, runtime_for
from .._base.types import Floats
from .._data.inputs import as_list, find_column
from .._data.table import Table
from .._model.effects import BINS, MOST_ROWS, local_effects, output_labels, strongest_first
from .._network import as_model
from .._plots.effects import Curve, plot_effects


@public
@dataclass(frozen=True, eq=False, repr=False)
class Effects(HoldsParts):
    """Each input's accumulated local effect: how far it moves the prediction from the average.

    Attributes
    ----------
    names : tuple of str
        The inputs that the model uses, in the order of X's columns, or those asked for.
    output_names : tuple of str
        What the effects are on: each target in its own units, or the probability of each class.
        Of two classes, only the second is given.
    spreads : ndarray of shape (inputs,), or (inputs, outputs) for several outputs
        Each effect's standard deviation over the rows.
    """

    names: tuple[str, ...]
    output_names: tuple[str, ...]
    spreads: Floats
    _curves: tuple[Curve, ...] = field(kw_only=True)

    def to_frame(self) -> Any:
        """A pandas frame with one row for each point of each curve.

        A point is a number in ``value``, or else a ``category``, which may be "(missing)" or
        "(other)". ``share`` is the part of the rows in that category, or above the value before
        and up to this one. The other columns are ``input``, ``output`` and ``effect``.
        """
        records = []
        for curve in self._curves:
            points = [*((v, None) for v in curve.values), *((np.nan, c) for c in curve.levels)]
            for output, column in zip(self.output_names, curve.effects.T, strict=True):
                for point, effect, share in zip(points, column, curve.shares, strict=True):
                    records.append((curve.name, *point, output, effect, share))
        headers = ("input", "value", "category", "output", "effect", "share")
        return as_frame({key: [row[i] for row in records] for i, key in enumerate(headers)})

    def plot(self, ax: Any = None) -> Any:
        """A panel for each of the twelve strongest inputs, on one scale. Given one axes or an
        array of them, it draws as many inputs as that. Returns the matplotlib axes."""
        return plot_effects(strongest_first(self._curves), self.output_names, ax)

    def __repr__(self) -> str:
        rows = [
            (curve.name, output, float(spread), float(column.min()), float(column.max()))
            for curve in strongest_first(self._curves)
            for output, spread, column in zip(
                self.output_names, curve.spread, curve.effects.T, strict=True
            )
        ]
        headers = ("input", "on", "spread", "lowest", "highest")
        columns = {key: [row[i] for row in rows] for i, key in enumerate(headers)}
        return as_text("Accumulated local effects", columns)


def effects(
    model: Any,
    X: Any,
    *,
    inputs: Any = None,
    n_bins: int = BINS,
    max_rows: int = MOST_ROWS,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Effects:
    """How the model's prediction changes along each input, in raw units.

    These are accumulated local effects. Unlike partial dependence, they ask the model only about
    rows close to X's own, so they stay true when inputs are correlated.

    Parameters
    ----------
    model : fitted model
        Anything that ``as_network`` accepts.
    X : array or DataFrame
        The rows over whose spread the effects are drawn.
    inputs : column names or indices, optional
        By default, all that the model uses.
    n_bins : int
        The most steps along a numeric input. Each holds an equal share of the rows.
    max_rows : int
        A larger table is sampled, always in the same way.
    sample_weight, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.
    """
    table = Table.of(X)
    plain = as_model(model, table.n_columns).aligned(table)
    known = plain.encoding.columns
    asked = [find_column("inputs", key, plain.encoding.names) for key in as_list("inputs", inputs)]
    if unused := [known[index].name for index in asked if not known[index].width]:
        raise ValueError(f"inputs names {unused[0]!r}, which the model does not use")
    columns = range(len(known)) if inputs is None else dict.fromkeys(asked)
    weights = check_sample_weight(sample_weight, table.n_rows)
    limits = check_count("n_bins", n_bins), check_count("max_rows", max_rows, 2)
    with progress(runtime_for(n_jobs), verbose, "effects", len(columns), "input") as runtime:
        curves = local_effects(plain, table, runtime, columns, weights, *limits)
    outputs = output_labels(plain)
    spreads = np.reshape([curve.spread for curve in curves], (len(curves), len(outputs)))
    return Effects(
        tuple(curve.name for curve in curves),
        outputs,
        spreads[:, 0] if len(outputs) == 1 else spreads,
        _curves=tuple(curves),
    )
