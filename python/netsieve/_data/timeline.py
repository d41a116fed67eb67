"""Rows in the order of time, cut wherever one does not follow the last by one step."""

import datetime
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Indices
from .._base.warning import warn_user
from .cells import DURATION, as_seconds, is_gap
from .inputs import find_column
from .kinds import holds_dates
from .table import Table, pandas_index

# Rows follow each other if they are between so many usual steps apart.
_NEAREST, _FARTHEST = 0.6, 1.5
_TIME_NAME = re.compile(r"(t|time|timestamp|datetime|date)([ _]?[(\[]?(s|ms|sec|min|h)[)\]]?)?")
_EPOCH = datetime.datetime(1970, 1, 1)

Naming = Callable[[int], str]  # of a row, by its position


def row_name(position: int) -> str:
    return f"row {position}"


class Timeline(NamedTuple):
    """A segment is an unbroken part of one run."""

    order: Indices  # the rows by run, and then by time
    starts: Indices  # where each segment begins in that order, and then the number of rows
    runs: Indices  # each segment's run, counted from 0 in that order
    step: float | None  # in seconds, or in the units of a time that is a number

    @classmethod
    def of(
        cls, count: int, times: Any, labels: Any, step: float | None = None, name: Naming = row_name
    ) -> "Timeline":
        """``step`` is that of the rows on which a network was fitted."""
        runs = np.zeros(count, np.intp) if labels is None else _run_numbers(labels, count, name)
        clock = np.arange(count, dtype=np.float64) if times is None else _seconds(times, name)
        if len(clock) != count:
            raise ValueError(f"X has {count} rows, but time has {len(clock)}")
        if times is not None:
            firsts = np.full(runs.max() + 1, np.inf)
            np.minimum.at(firsts, runs, clock)
            runs = np.argsort(np.argsort(firsts, kind="stable"))[runs]
        order = np.lexsort((clock, runs))
        is_new, lapses = np.diff(runs[order]) != 0, np.diff(clock[order])
        if times is not None and not is_new.all():
            step = _checked_step(np.where(is_new, np.nan, lapses), order, step, name)
            is_new |= lapses > _FARTHEST * step
        starts = np.r_[0, np.flatnonzero(is_new) + 1, count]
        return cls(order, starts, runs[order[starts[:-1]]], step)

    @property
    def after_gaps(self) -> Indices:
        """The rows that follow a gap in time."""
        return np.asarray(self.order[self.starts[1:-1][np.diff(self.runs) == 0]])

    def warn_of_gaps(self, name: Naming = row_name) -> None:
        if len(rows := self.after_gaps):
            warn_user(
                f"the time has {len(rows):,} gap(s), the first before {name(int(rows[0]))}; no lag "
                "reaches across one, so the network starts anew after each"
            )


def signals_table(X: Any) -> Table:
    """A vector is one signal."""
    if hasattr(type(X), "to_frame") and len(X.shape) == 1:
        return Table.of(X.to_frame())
    is_vector = isinstance(X, np.ndarray | list | tuple) and len(X) and np.ndim(X[0]) == 0
    return Table.of(np.reshape(X, (-1, 1)) if is_vector else X)


def timeline_of(
    table: Table, times: Any, labels: Any, step: float | None, name: Naming
) -> Timeline:
    """Without times or runs, holes in a rising index of whole numbers, as ``dropna`` leaves them,
    are gaps all the same."""
    index = pandas_index(table.source)
    if times is None and labels is None and index is not None and index.dtype.kind in "iu":
        lapses = np.diff(index.to_numpy(np.int64))
        if len(lapses) and 0 < lapses.min() == np.median(lapses):
            return Timeline.of(table.n_rows, index, None, None, name)._replace(step=step)
    return Timeline.of(table.n_rows, times, labels, step, name)


def time_column(table: Table, time: Any) -> str | None:
    """The label of the column that ``time`` names. By default it is the only one of dates, or else
    the only one that is called a time, unless the index holds the times."""
    if time is not None:
        is_key = isinstance(time, str | int) and time is not False
        return table.labels[find_column("time", time, table.labels)] if is_key else None
    if time_index(table) is not None or not table.is_frame:
        return None
    found = [label for at, label in enumerate(table.labels) if _holds_dates(table.series(at))]
    found = found or [label for label in table.labels if is_called_a_time(label)]
    if len(found) > 1:
        raise ValueError(f"both {found[0]!r} and {found[1]!r} may be the time; name one in time")
    return found[0] if found else None


def is_called_a_time(name: str) -> bool:
    """A capital T is a temperature."""
    return name != "T" and bool(_TIME_NAME.fullmatch(name.lower()))


def time_index(table: Table) -> Any:
    """A pandas index of dates, periods or elapsed times, or such a level of one."""
    for values in table.index_levels:
        if hasattr(values, "freqstr") or is_called_a_time(str(values.name)):
            return values
    return None


def _holds_dates(series: Any) -> bool:
    head = np.asarray(series[:100])
    if head.dtype.kind not in "OU":
        return head.dtype.kind == "M"
    if isinstance(head[0], datetime.date) or hasattr(head[0], "to_timestamp"):
        return True
    return holds_dates(
        Counter(cell for cell in head.tolist() if isinstance(cell, str)) or Counter([""])
    )


def _seconds(times: Any, name: Naming) -> Floats:
    """Dates with a zone count in UTC, so a change of clock is no jump."""
    if getattr(getattr(times, "dtype", None), "tz", None):  # pandas would give objects
        times = getattr(times, "dt", times).tz_convert(None)
    values = np.asarray(times).ravel()
    if values.dtype.kind in "mM":
        # From the first, so that nanoseconds keep their digits.
        seconds = (values - values[np.isnat(values).argmin()]) / np.timedelta64(1, "s")
    elif values.dtype.kind in "iu":
        seconds = (values - values.min()).astype(np.float64)
    elif values.dtype.kind == "f":
        seconds = values.astype(np.float64)
    else:
        seconds = np.array([_as_seconds(cell) for cell in values.tolist()])
    if not (is_known := np.isfinite(seconds)).all():
        at = int(is_known.argmin())
        raise ValueError(
            f"the time of {name(at)} is {str(values[at])!r}; each row needs a number, or a date "
            "such as 2024-01-31 14:00; parse any other spelling first, or pass time=False"
        )
    return np.asarray(seconds)


def _as_seconds(cell: Any) -> float:
    if is_gap(cell):
        return np.nan
    if isinstance(cell, str) and DURATION.fullmatch(cell):
        return as_seconds(cell)
    with suppress(TypeError, ValueError):
        cell = datetime.datetime.fromisoformat(cell.strip()) if isinstance(cell, str) else cell
        cell = cell.to_timestamp() if hasattr(cell, "to_timestamp") else cell
        if isinstance(cell, datetime.datetime):
            return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
        if isinstance(cell, datetime.date):
            return (cell - _EPOCH.date()).total_seconds()
        return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)
    return np.nan


def _run_numbers(labels: Any, count: int, name: Naming) -> Indices:
    """In the order in which they first occur."""
    if np.shape(labels) != (count,):
        raise ValueError(f"runs must be a column's name, or one label for each of the {count} rows")
    cells, numbers = np.asarray(labels).tolist(), dict[Any, int]()
    runs = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.intp)
    for cell, number in numbers.items():
        if is_gap(cell):
            raise ValueError(f"runs has no label for {name(int((runs == number).argmax()))}")
    return runs


def _checked_step(lapses: Floats, order: Indices, fitted: float | None, name: Naming) -> float:
    """``lapses`` holds the time from each row to the next, and NaN at the end of a run."""

    def pair(is_odd: Any) -> str:
        at = int(is_odd.argmax())
        return f"{name(int(order[at]))} and {name(int(order[at + 1]))}"

    remedy = (
        "If they are from separate recordings, label those in runs; if the clock was put back, "
        "give the times with their zone; or else"
    )
    if (lapses == 0).any():
        raise ValueError(f"{pair(lapses == 0)} have the same time. {remedy} remove one")
    own = float(np.nanquantile(lapses, 0.5, method="lower"))
    if fitted and np.isfinite(lapses).sum() > 2 and not 0.8 < own / fitted < 1.25:
        raise ValueError(
            f"X's rows are {own:g} apart in time, but the network was fitted on rows {fitted:g} "
            "apart (dates count in seconds); resample X"
        )
    step = fitted or own
    if (is_near := lapses < _NEAREST * step).any():
        raise ValueError(
            f"{pair(is_near)} are {lapses[is_near][0]:g} apart in time, but the usual step is "
            f"{step:g} (dates count in seconds). {remedy} resample to one step"
        )
    return step
