"""Learning from a table how each of its columns becomes features."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import is_moderate
from .._base.types import Floats, Indices
from . import kinds
from .categories import count_cells, fit_categorical, refuse_numbers_as_text
from .cells import as_seconds, listed
from .columns import (
    Column,
    IgnoredColumn,
    NumericColumn,
    as_numbers,
    check_moderate,
    standardization,
)
from .evidence import categories_predict, linear_fit
from .findings import Finding, warn_of
from .ranges import learn_ranges
from .series import DatesError, DurationsError
from .table import Table

_BLOCK_VALUES = 2**22
# Why a column is left out, and how to have it used.
_REMEDIES = {
    "dates or times": "to use them, add columns such as the month or hour",
    "no values": "",
    "row numbers": "if it is a quantity, pass extrapolate=True, or name it in keep",
    "ids": "to use it, rename it or give it the category type",
    "e-mail addresses": "to use them, replace them by codes of the category type",
    "free text": "to use its commonest values, give it the category type",
}


def fit_columns(
    table: Table, weights: Floats | None, targets: Floats | None, *, extrapolate: bool
) -> tuple[Column, ...]:
    """Numbers and durations are clipped and standardised, and categories are one-hot encoded.
    What tells nothing about new rows is left out."""
    names, reasons = table.labels, dict[int, str]()
    numeric, cells, durations = {}, {}, set()
    for position, name in enumerate(names):
        try:
            values, is_duration = _read(table, position)
        except DatesError:
            reasons[position] = "dates or times"
            continue
        if values.dtype == object or table.is_declared_categorical(position):
            cells[position] = values
            continue
        numeric[position] = values
        if is_duration:
            durations.add(position)
        elif name not in table.kept and (reason := _as_identifier(name, values, extrapolate)):
            reasons[position] = reason
    if list(reasons.values()) == ["row numbers"] * len(names):  # then it is the x of a curve
        reasons.clear()
    numeric = {at: values for at, values in numeric.items() if at not in reasons}
    columns = _fit_numbers(table, numeric, durations, weights, targets, extrapolate)
    reasons |= dict.fromkeys(numeric.keys() - columns.keys(), "no values")

    predicts = _test_of_categories(table, columns.copy(), weights, targets)
    for position, values in cells.items():
        found = _fit_cells(table, position, values, targets, predicts)
        if isinstance(found, str):
            reasons[position] = found
        else:
            columns[position] = found
    _name_left_out(names, reasons)
    return tuple(columns.get(at) or IgnoredColumn(name) for at, name in enumerate(names))


def _read(table: Table, position: int) -> tuple[NDArray[Any], bool]:
    """A column's values, and whether they are the seconds of durations."""
    try:
        values = table.values(position, durations=False)
    except DurationsError:
        return table.values(position), True
    if values.dtype != object or table.is_declared_categorical(position):
        return values, False
    if kinds.holds_durations(counts := count_cells(values)):
        seconds = as_numbers(table.labels[position], values, as_seconds)
        if not (np.diff(seconds) >= 0).all():  # or else it is the clock of a log
            return seconds, True
    if kinds.holds_dates(counts):
        raise DatesError
    return values, False


def _as_identifier(name: str, values: NDArray[Any], extrapolate: bool) -> str | None:
    if values.dtype == bool or float(values[0]) % 1 > 0:  # which clears most columns at once
        return None
    is_named = kinds.is_id_name(name)
    if not is_named and (extrapolate or len(set(head := values[:64].tolist())) < len(head)):
        return None
    present = values[np.isfinite(values)].astype(np.float64)
    if not len(present) or (present != present.round()).any():
        return None
    if is_named:
        return "ids" if kinds.are_ids(name, len(np.unique(present)), len(present)) else None
    return "row numbers" if kinds.counts_rows(present) else None


def _fit_numbers(
    table: Table,
    numeric: dict[int, NDArray[Any]],
    durations: set[int],
    weights: Floats | None,
    targets: Floats | None,
    extrapolate: bool,
) -> dict[int, Column]:
    """Those columns that have a value."""
    names, columns, codes = table.labels, dict[int, Column](), {}
    with_gaps = columns_with_gaps(table, numeric)
    suspects = None if table.matrix is None else kinds.ends_in_nines(table.matrix)
    for at in (at for at in numeric if suspects is None or suspects[at]):
        if found := kinds.gap_codes(numeric[at] if weights is None else numeric[at][weights > 0]):
            is_code = np.isin(numeric[at], found)
            codes[at], numeric[at] = found, np.where(is_code, np.nan, numeric[at])
            with_gaps.add(at)
            warn_of_gap_codes(names[at], found, int(is_code.sum()), "that is read as a gap")
    # A NaN among the new rows of a complete array is likelier a fault than a gap.
    fills = table.is_frame or bool(with_gaps)
    for positions, rows, block in numeric_blocks(table, numeric, with_gaps, weights):
        bounds: list[Any] = [None] * len(positions)
        if not extrapolate:
            lows, highs = learn_ranges(block, None if targets is None else targets[rows])
            block = block.clip(lows, highs)
            bounds = list(zip(lows.tolist(), highs.tolist(), strict=True))
        means, scales = standardization(block, None if weights is None else weights[rows])
        medians = np.median(block, axis=0).tolist() if fills else [None] * len(positions)
        for at, mean, scale, fill, ends in zip(
            positions, means.tolist(), scales.tolist(), medians, bounds, strict=True
        ):
            gaps = at in with_gaps
            columns[at] = NumericColumn(
                names[at], mean, scale, fill, gaps, ends, codes.get(at, ()), at in durations
            )
    return columns


def warn_of_gap_codes(name: str, codes: tuple[float, ...], rows: int, outcome: str) -> None:
    shown = " or ".join(f"{code:.12g}" for code in codes)
    text = f"{name!r} holds {shown} in {rows:,} row(s), far from its other values; {outcome}"
    warn_of(Finding("gap_code", (name,), text, value=codes[0]))


def _fit_cells(
    table: Table,
    position: int,
    values: NDArray[Any],
    targets: Floats | None,
    predicts: Callable[[Indices], bool],
) -> Column | str:
    """The column's categories, or why it is left out."""
    name, counts = table.labels[position], count_cells(values)
    is_wanted = name in table.kept or table.is_declared_categorical(position)
    if name not in table.kept and kinds.holds_addresses(counts):
        return "e-mail addresses"
    if not is_wanted and kinds.are_ids(name, len(counts), len(values)):
        return "ids"
    if not table.is_declared_categorical(position):
        refuse_numbers_as_text(f"column {name!r}", counts)
    column = fit_categorical(name, values, counts, targets, predicts, is_wanted=is_wanted)
    return column or "free text"


def _test_of_categories(
    table: Table, numeric: dict[int, Any], weights: Floats | None, targets: Floats | None
) -> Callable[[Indices], bool]:
    """Whether codes predict what the ``numeric`` columns leave of the targets."""

    @cache
    def unexplained() -> tuple[Indices, Floats]:
        assert targets is not None
        features = np.zeros((table.n_rows, len(numeric) + 2))
        for place, (position, column) in enumerate(numeric.items()):
            column.encode(table.values(position), features[:, place : place + 2])
        rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        # Copies of a row would vouch for each other. Few-valued rows agree by chance, and stay.
        whole = np.hstack([features, targets])[rows]
        firsts = np.unique(whole, axis=0, return_index=True)[1]
        if any(len(np.unique(column)) > kinds.MOST_CODES for column in whole.T):
            rows = rows[firsts]
        return rows, linear_fit(features[rows], targets[rows])[2]

    def predicts(codes: Indices) -> bool:
        if targets is None:
            return False
        rows, residuals = unexplained()
        return categories_predict(codes[rows][codes[rows] >= 0], residuals[codes[rows] >= 0])

    return predicts


def _name_left_out(names: tuple[str, ...], reasons: dict[int, str]) -> None:
    columns = defaultdict(list)
    for position in sorted(reasons):
        columns[reasons[position]].append(names[position])
    findings = [
        Finding("left_out", tuple(own), f"left out {listed(own)}: {why}", _REMEDIES[why], why)
        for why, own in columns.items()
    ]
    if len(reasons) == len(names):
        raise ValueError(f"X has no usable column; {'; '.join(map(str, findings))}")
    for finding in findings:
        warn_of(finding)


def columns_with_gaps(table: Table, numeric: dict[int, NDArray[Any]]) -> set[int]:
    if table.matrix is not None and is_moderate(table.matrix):
        return set()
    return {position for position, values in numeric.items() if np.isnan(values).any()}


def numeric_blocks(
    table: Table, numeric: dict[int, NDArray[Any]], with_gaps: set[int], weights: Floats | None
) -> Iterator[tuple[list[int], Any, Floats]]:
    """Columns' positions, the rows in which they have a value and a weight, and those values.
    Complete columns come together, so that a wide table takes few calls."""
    weighted = slice(None) if weights is None else weights > 0
    complete = [position for position in numeric if position not in with_gaps]
    width = max(1, _BLOCK_VALUES // table.n_rows)
    groups = [complete[start : start + width] for start in range(0, len(complete), width)]
    for positions in [*groups, *([position] for position in sorted(with_gaps))]:
        rows = weighted
        if positions[0] in with_gaps:
            rows = ~np.isnan(numeric[positions[0]]) & (True if weights is None else weights > 0)
        block = np.array([numeric[position][rows] for position in positions], np.float64).T
        if not len(block):
            continue
        if not is_moderate(block):
            for position, values in zip(positions, block.T, strict=True):
                check_moderate(table.labels[position], values)
        yield positions, rows, block
