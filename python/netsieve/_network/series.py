"""The network on lagged signals that ``shrink_series`` hands back."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import check_choice, check_count
from .._base.pickling import public
from .._base.runtime import runtime_for
from .._base.types import Floats
from .._base.warning import warns_once
from .._data.measurements import measurements, measurements_beside
from .._data.table import Table
from .._data.targets import Labels, Values
from .._data.timeline import Naming, Timeline, row_name, signals_table, time_index, timeline_of
from .._model.fixed.model import WEIGHT_LIMITS
from .._model.readings import readings_of
from .._model.series.model import SeriesModel
from .._model.series.recording import Recording
from .ends import HasEnds

if TYPE_CHECKING:
    from .._formats.c.footprint import Footprint

_Path = str | os.PathLike[str]


@public
class SeriesNetwork(HasEnds):
    """An immutable network on the recent past of some signals, and perhaps of its own outputs.

    A frame is matched by name, and an array holds all the columns that were fitted or only
    ``input_names``. Rows go by their time if they have one, and results come in X's own order. A
    missing reading holds the last one, and before the first row each signal is taken to be steady.
    """

    _model: SeriesModel

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("a SeriesNetwork comes from shrink_series or load")

    def __repr__(self) -> str:
        lags = ", ".join(f"{name} at {own}" for name, own in self.lags.items()) or "no signals"
        size = f"{self._model.network.units} units, {self.n_parameters} parameters"
        return f"SeriesNetwork({lags}; {size}{f', {self.dtype}' * (self.dtype != 'float64')})"

    @property
    def input_names(self) -> tuple[str, ...]:
        """The signals that the network reads, in the order that the exports take them."""
        return tuple(self._model.encoding.names[at] for at in self._model.columns)

    @property
    def lags(self) -> dict[str, list[int]]:
        """The lags at which each signal is read, the target's too."""
        return self._model.lags

    @property
    def memory(self) -> int:
        """The longest lag."""
        return self._model.memory

    @property
    def hidden_layer_sizes(self) -> tuple[int, ...]:
        """The units beside the linear path; empty for a linear model."""
        return (self._model.network.units,) if self._model.network.units else ()

    @property
    def n_parameters(self) -> int:
        """The number of weights and biases."""
        return self._model.network.n_parameters

    @property
    def dtype(self) -> str:
        """The arithmetic: "float64" or, after ``quantize``, "int16" or "int8"."""
        return self._model.dtype

    @warns_once
    def predict(
        self,
        X: Any,
        y: Any = None,
        *,
        horizon: int | str = 1,
        runs: Any = None,
        n_jobs: int | None = None,
    ) -> NDArray[Any]:
        """A value or a label for each row, from X up to that row and from y before it.

        Parameters
        ----------
        X : array or DataFrame
        y : array, Series or DataFrame, optional
            The measurements, for a network that reads the target's past. Where one is missing, its
            own prediction stands in.
        horizon : int or "free"
            The network runs on its own predictions for so many rows before y corrects it. "free"
            takes only the first ``memory`` rows of y in each run, and needs no y.
        runs : array or str, optional
            Labels of separate recordings. By default, the column that had them in fitting.
        n_jobs : int, optional
        """
        return self._model.target.decode(predicted(self._model, X, y, horizon, runs, n_jobs))

    @warns_once
    def predict_proba(
        self,
        X: Any,
        y: Any = None,
        *,
        horizon: int | str = 1,
        runs: Any = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """A classifier's probabilities, of shape (rows, classes), for ``predict``'s arguments."""
        if not isinstance(target := self._model.target, Labels):
            raise TypeError("predict_proba needs a classifier, but this network is a regressor")
        return target.probabilities(predicted(self._model, X, y, horizon, runs, n_jobs))

    @warns_once
    def simulate(self, X: Any, y_start: Any = None, *, n_jobs: int | None = None) -> NDArray[Any]:
        """A free run along one unbroken recording: a value or a label for each row. It begins with
        ``y_start``, the measurements of the earliest rows; ``memory`` of them give it a full past.
        Without any, it starts from the target's mean."""
        model, table = self._model, signals_table(X)
        line = timeline_for(model, table, None)
        if len(line.runs) > 1:
            cause = "a gap in time" if line.runs[1] == line.runs[0] else "another run"
            raise ValueError(
                f"a free run cannot cross {cause}, which begins at row "
                f"{line.order[line.starts[1]]}; "
                'simulate each part, or call predict(X, y, horizon="free")'
            )
        measured = np.full((table.n_rows, model.target.width), np.nan)
        if y_start is not None and np.size(y_start):
            is_row = (
                np.ndim(y_start) == 1
                and isinstance(model.target, Values)
                and model.target.width > 1
            )
            start = measurements(
                model.target, [y_start] if is_row or not np.ndim(y_start) else y_start
            )
            if len(start) > len(measured):
                raise ValueError(f"y_start has {len(start)} rows, but X has only {len(measured)}")
            measured[: len(start)] = start
        rows = Recording(
            readings_for(model, table)[line.order], measured, np.ones(len(measured)), line.starts
        )
        outputs = model.outputs(rows, 1, model.dtype, runtime_for(n_jobs))
        return model.target.decode(
            np.where(np.isnan(measured), outputs, measured)[np.argsort(line.order)]
        )

    def out_of_range(self, X: Any) -> NDArray[Any]:
        """Booleans of shape (rows, inputs): the readings that lie outside ``input_ranges``, and are
        clipped."""
        model, table = self._model, signals_table(X)
        kept = model.encoding.subset(model.columns.tolist())
        return kept.out_of_range(table.select(_positions(model, table)))

    def quantize(self, X: Any = None, dtype: str = "int16") -> "SeriesNetwork":
        """This network with "int16" or "int8" weights, which computes as its C does. Its scales
        come from its own limits, so it does not read the rows X that a ``Network`` needs."""
        dtype = X if isinstance(X, str) else dtype
        model = replace(self._model, dtype=check_choice("dtype", dtype, WEIGHT_LIMITS))
        model.fixed  # noqa: B018 (refuses what integers cannot hold)
        return series_network_of(model)

    def save(self, path: _Path) -> None:
        """Write the network as versioned JSON, atomically. ``netsieve.load`` reads it back."""
        from .._formats.json.file import save

        save(self._model, path)

    def to_c(
        self,
        path: _Path | None = None,
        *,
        name: str = "netsieve",
        dtype: str | None = None,
        header: bool = False,
    ) -> str:
        """C99 with ``NAME_reset``, ``NAME_step`` and ``NAME_measure``, on a ``NAME_state`` that the
        caller owns. ``dtype`` is "float64", "float32", "int16" or "int8", and by default the
        network's own. The other options are those of ``Network.to_c``."""
        from .._formats.c.series.write import series_to_c

        return series_to_c(self._model, path, name, dtype or self.dtype, header)

    def footprint(self, dtype: str | None = None, *, processor: str = "cortex-m0") -> "Footprint":
        """What ``NAME_reset`` and one step take. For integers that is ``NAME_step_fixed``."""
        from .._formats.c.series.footprint import series_footprint

        return series_footprint(self._model, dtype or self.dtype, processor)

    def to_onnx(self, path: _Path | None = None, *, dtype: str = "float64") -> Any:
        """One step as an ``onnx.ModelProto``. It takes "X" and "state", which is zeros at first,
        and gives the prediction and "next_state". The state has the type ``dtype``, "float64" or
        "float32", in which it computes. The optional "measured" is y of the step before."""
        from .._formats.onnx.series import series_to_onnx

        return series_to_onnx(self._model, path, dtype)


def series_network_of(model: SeriesModel) -> SeriesNetwork:
    """The public face of a plain model."""
    network = object.__new__(SeriesNetwork)
    vars(network)["_model"] = model
    return network


def checked_horizon(horizon: Any) -> int | None:
    """None for a free run."""
    if isinstance(horizon, str):
        check_choice("horizon", horizon, ["free"])
        return None
    return check_count("horizon", horizon)


def predicted(
    model: SeriesModel,
    X: Any,
    y: Any,
    horizon: Any,
    runs: Any,
    n_jobs: int | None,
    name: Naming = row_name,
) -> Floats:
    """(rows, outputs) through the link, in X's order."""
    table, steps = signals_table(X), checked_horizon(horizon)
    if y is None and steps and model.feeds_back:
        raise ValueError(
            "this network reads the target's past, so predict needs y; simulate(X, y_start) "
            "runs it on its own predictions"
        )
    measured = (
        np.full((table.n_rows, model.target.width), np.nan)
        if y is None
        else measurements_beside(table, model.target, y)
    )
    line = timeline_for(model, table, runs, name)
    line.warn_of_gaps(name)
    rows = Recording(
        readings_for(model, table)[line.order],
        measured[line.order],
        np.ones(len(measured)),
        line.starts,
    )
    rows = rows._replace(weights=(rows.ages >= model.memory).astype(np.float64))
    return model.outputs(rows, steps, model.dtype, runtime_for(n_jobs))[np.argsort(line.order)]


def timeline_for(model: SeriesModel, table: Table, runs: Any, name: Naming = row_name) -> Timeline:
    def column(label: str | None) -> Any:
        is_there = label in table.labels and (
            table.names or table.n_columns == len(model.encoding.columns)
        )
        return table.series(table.labels.index(str(label))) if is_there else None

    if isinstance(runs, str) and column(runs) is None:
        raise ValueError(f"runs names {runs!r}, which is no column")
    labels = column(runs or model.runs) if isinstance(runs, str | None) else runs
    times = column(model.time)
    times = time_index(table) if times is None else times
    return timeline_of(table, times, labels, model.step, name)


def readings_for(model: SeriesModel, table: Table) -> Floats:
    """(rows, the model's columns), in X's order."""
    readings = np.zeros((table.n_rows, len(model.encoding.columns)))
    if len(model.columns):
        kept = model.encoding.subset(model.columns.tolist())
        readings[:, model.columns] = readings_of(kept, table.select(_positions(model, table)))
    return readings


def _positions(model: SeriesModel, table: Table) -> list[int]:
    """Those of the columns that are read."""
    is_by_name = table.names is not None and model.encoding.goes_by(table.names)
    if not is_by_name and table.n_columns == len(model.columns):
        return list(range(table.n_columns))
    positions = model.encoding.locate(table)
    return [positions[at] or 0 for at in model.columns]
