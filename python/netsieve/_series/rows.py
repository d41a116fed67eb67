"""From the user's arguments to an encoding, the rows that fit, and the rows that judge."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import check_sample_weight
from .._base.types import Data, Floats, Indices
from .._base.warning import warn_user
from .._data.cells import is_gap, listed
from .._data.columns import Column, IgnoredColumn, NumericColumn
from .._data.encoding import Encoding
from .._data.inputs import find_column
from .._data.measurements import fit_measurements, measurements_beside
from .._data.series import as_array
from .._data.table import Table
from .._data.targets import Labels, Target
from .._data.timeline import Naming, Timeline, signals_table, time_column, time_index, timeline_of
from .._model.series.model import SeriesModel
from .._model.series.recording import Recording
from .._model.series.recurrent import Recurrent, Term, feedback_for
from .._network.series import readings_for, timeline_for
from .._shrinking.options import Options
from .._validation.stretches import held_rows
from .lags import offered_terms

LEAST_ROWS = 30
_COMPARED_ROWS = 5000
# Signals and outputs may pass their fitted range by so many of its widths; further to extrapolate.
_MARGINS = {False: 0.5, True: 4.0}
# An output that has its least or greatest value in this share of the rows is taken to saturate.
_SATURATED = 0.01
# Training runs along stretches of up to so many rows, or so many times the longest lag.
_STRETCH_ROWS, _STRETCH_LAGS = 2000, 10
# It takes stretches until it has so many measurements, or so many rows.
_MOST_MEASURED, _MOST_ROWS = 16_000, 200_000


class Given(NamedTuple):
    X: Any
    y: Any
    lags: Any
    target_lags: Any
    runs: Any
    time: Any
    sample_weight: Any
    validation_data: Any
    name: Naming


class Rows(NamedTuple):
    blank: SeriesModel  # with no terms; it reads every usable column
    terms: list[Term]
    fitted: Recording  # of the blank's channels
    judged: Recording  # of the columns' readings
    holds_for: str
    n_rows: int

    @classmethod
    def of(cls, given: Given, options: Options, rng: np.random.Generator) -> "Rows":
        blank, rows, line = _read(given, options)
        terms = offered_terms(blank, given.lags, given.target_lags)
        memory = max(lag for _, lag in terms)
        rows = _scored(rows, memory, given.name, line.order)
        if given.validation_data is None:
            scored = np.flatnonzero(rows.weights)
            targets, runs = np.nan_to_num(rows.measured[scored]), rows.by_row(line.runs)[scored]
            is_held, holds_for = held_rows(
                Data(targets, targets, None, blank.target.link, runs), options.test_size, rng
            )
            judged = rows._replace(
                weights=rows.weights * np.isin(np.arange(len(rows.weights)), scored[is_held])
            )
            rows = rows._replace(weights=rows.weights - judged.weights)
        else:
            judged, holds_for = (
                _validation(blank, given, memory),
                "rows like those of validation_data",
            )
        _check_varies(rows, "fit")
        _check_varies(judged, "judge")
        ends = _ends(rows)
        blank = _bounded(blank, rows.cut(ends), _MARGINS[options.extrapolate])
        fitted = _stretches(rows._replace(signals=blank.signals(rows.signals, rows.starts)), memory)
        return cls(blank, terms, fitted, _from_the_past(judged, memory), holds_for, len(line.order))


def _read(given: Given, options: Options) -> tuple[SeriesModel, Recording, Timeline]:
    table = signals_table(given.X).keeping(() if options.keep is None else options.keep)
    labels, time, runs = table.labels, time_column(table, given.time), None
    if isinstance(given.runs, str | int):
        runs = labels[find_column("runs", given.runs, labels)]
    labelled = table.series(labels.index(runs)) if runs else given.runs
    if given.time is False:
        line = Timeline.of(table.n_rows, None, labelled, name=given.name)
    else:
        times = table.series(labels.index(time)) if time else given.time
        line = timeline_of(
            table, time_index(table) if times is None else times, labelled, None, given.name
        )
    line.warn_of_gaps(given.name)
    task = "classification" if options.task == "auto" and options.scores_classes else options.task
    target = fit_measurements(given.y, task, options.target_transform)
    if isinstance(target, Labels) and (options.target_transform or options.loss != "squared_error"):
        raise ValueError("loss and target_transform are for regression, but y holds classes")
    blank = _blank(
        _encoding(table, {time, runs, *_copies_of(given.y, table)}),
        target,
        np.tile([0.0, 1.0], (target.width, 1)),
    )
    blank = replace(blank, time=time, runs=runs, step=line.step)
    return blank, _recording(blank, table, given.y, given.sample_weight, line), line


def _copies_of(y: Any, table: Table) -> list[str]:
    """The columns of X that are the target itself. At lag 0 they would give it away."""
    cells = as_array(y).reshape(len(y), -1)
    known = [np.flatnonzero(~np.vectorize(is_gap, [bool])(own[:_COMPARED_ROWS])) for own in cells.T]

    def is_copy(at: int) -> bool:
        values = as_array(table.series(at)[:_COMPARED_ROWS])
        pairs = ((values[rows], own[rows]) for rows, own in zip(known, cells.T, strict=True))
        return any(len(set(b.tolist())) > 1 and _texts(a) == _texts(b) for a, b in pairs)

    copies = [x for at, x in enumerate(table.labels) if len(cells) == table.n_rows and is_copy(at)]
    if copies:
        warn_user(f"left out {listed(copies)}: a copy of y, whose past target_lags offers")
    return copies


def _texts(values: Any) -> list[str]:
    return list(map(str, values.tolist()))


def _encoding(table: Table, others: set[str | None]) -> Encoding:
    """Every number takes gaps, and is as yet unclipped."""
    signals = {
        label: table.series(at) for at, label in enumerate(table.labels) if label not in others
    }
    found = (
        Encoding.fit(replace(table, source=signals, names=tuple(signals)), extrapolate=True).columns
        if signals
        else ()
    )
    columns: dict[str, Column] = {
        c.name: replace(c, fill=c.offset, flags_gaps=True, bounds=(-np.inf, np.inf))
        if isinstance(c, NumericColumn)
        else c
        for c in found
    }
    return Encoding(
        tuple(columns.get(x) or IgnoredColumn(x) for x in table.labels), table.names is not None
    )


def _blank(encoding: Encoding, target: Target, limits: Floats) -> SeriesModel:
    network = Recurrent(
        (),
        np.zeros((0, 1)),
        np.zeros((target.width, 1)),
        feedback_for(target.link, limits),
        target.link,
    )
    return SeriesModel(encoding, network, target)


def _recording(blank: SeriesModel, table: Table, y: Any, weights: Any, line: Timeline) -> Recording:
    measured = measurements_beside(table, blank.target, y)
    weights = check_sample_weight(weights, table.n_rows)
    weights = np.ones(len(measured)) if weights is None else weights / weights[weights > 0].mean()
    weights, readings = weights * ~np.isnan(measured).all(axis=1), readings_for(blank, table)
    return Recording(readings[line.order], measured[line.order], weights[line.order], line.starts)


def _validation(blank: SeriesModel, given: Given, memory: int) -> Recording:
    if not isinstance(given.validation_data, tuple | list) or len(given.validation_data) not in (
        2,
        3,
    ):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    X, y, weights = (*given.validation_data, None)[:3]
    try:
        line = timeline_for(blank, table := signals_table(X), None)
        line.warn_of_gaps()
        return _scored(_recording(blank, table, y, weights, line), memory, given.name, line.order)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None


def _scored(rows: Recording, memory: int, name: Naming, order: Indices) -> Recording:
    """A segment's first rows only give the later ones a past."""
    weights, lengths = rows.weights * (rows.ages >= memory), np.diff(rows.starts)
    if (count := np.count_nonzero(weights)) < LEAST_ROWS:
        raise ValueError(
            f"only {count} row(s) have a measured target and {memory} unbroken rows before them, "
            f"and {LEAST_ROWS} are needed; the longest part without a gap has {lengths.max():,}"
        )
    if (is_short := lengths <= memory).any():
        warn_user(
            f"{lengths[is_short].sum():,} row(s) are left out, the first of them "
            f"{name(int(order[rows.starts[:-1][is_short][0]]))}: between gaps or in their runs, "
            f"they are too few for a lag of {memory}"
        )
    return rows._replace(weights=weights)


def _check_varies(rows: Recording, role: str) -> None:
    own = rows.measured[rows.weights > 0]
    if (
        np.isnan(own).all(axis=0).any()
        or not (np.nanmax(own, axis=0) > np.nanmin(own, axis=0)).any()
    ):
        raise ValueError(
            f"y is constant, or never measured, in the rows that {role} the networks; give a "
            "longer recording, or validation_data"
        )


def _ends(rows: Recording) -> list[tuple[int, int, int]]:
    """For each segment with weight: its first row, its first with weight, and one past its last."""
    scored = np.flatnonzero(rows.weights)
    parts = np.split(scored, scored.searchsorted(rows.starts[1:-1]))
    return [
        (int(at), int(own[0]), int(own[-1]) + 1)
        for at, own in zip(rows.starts, parts, strict=False)
        if len(own)
    ]


def _bounded(blank: SeriesModel, fitted: Recording, margin: float) -> SeriesModel:
    """With the limits that keep a free run bounded, whatever it is given."""
    columns, target = list(blank.encoding.columns), blank.target
    for index, (column, values) in enumerate(zip(columns, fitted.signals.T, strict=True)):
        if isinstance(column, NumericColumn):
            known = np.r_[values[~np.isnan(values)], column.offset]
            room = margin * np.ptp(known)
            columns[index] = replace(
                column, bounds=(float(known.min() - room), float(known.max() + room))
            )
    limits = np.tile([0.0, 1.0], (target.width, 1))
    for own, values in (
        zip(limits, fitted.measured.T, strict=True) if target.link == "identity" else ()
    ):
        known = values[~np.isnan(values)]
        ends = np.array([known.min(), known.max()])
        # In a coarse scale every value repeats, so an end must stand out from the typical one.
        usual = len(known) / len(np.unique(known))
        saturates = (known[:, None] == ends).sum(axis=0) > max(_SATURATED * len(known), 3 * usual)
        own[:] = ends + np.array([-1, 1]) * margin * np.ptp(ends) * ~saturates
        own[:] = min(own[0], 0.0), max(own[1], 0.0)
    found = _blank(replace(blank.encoding, columns=tuple(columns)), target, limits)
    return replace(blank, encoding=found.encoding, network=found.network)


def _stretches(rows: Recording, memory: int) -> Recording:
    """The rows with weight, in stretches that the cores can share. Of very many, an even sample."""
    length, spans = max(_STRETCH_ROWS, _STRETCH_LAGS * memory), []
    for origin, first, end in _ends(rows):
        cuts = np.linspace(first, end, 1 + -(-(end - first) // length)).astype(int).tolist()
        spans += [(origin if a == first else a - memory, a, b) for a, b in pairwise(cuts)]
    share = min(
        _MOST_MEASURED / np.count_nonzero(rows.weights),
        _MOST_ROWS / sum(b - a for a, _, b in spans),
        1,
    )
    chosen = np.linspace(0, len(spans) - 1, math.ceil(share * len(spans))).round().astype(int)
    return rows.cut(spans[at] for at in chosen)


def _from_the_past(rows: Recording, memory: int) -> Recording:
    """The rows with weight, each segment's with as much of its past as can reach them."""

    def start(origin: int, first: int) -> int:
        past = slice(first - memory - 1, first)
        is_whole = first > origin + memory and not (
            np.isnan(rows.measured[past]).any() or np.isnan(rows.signals[past]).any()
        )
        return past.start if is_whole else origin

    return rows.cut((start(origin, first), first, end) for origin, first, end in _ends(rows))
