"""Learning from a table how each of its columns becomes features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import is_moderate
from .._base.types import Floats
from .categories import count_cells, fit_categorical, refuse_numbers_as_text
from .cells import listed
from .columns import Column, IgnoredColumn, NumericColumn, check_moderate, standardization
from .findings import Finding, warn_of
from .kinds import holds_dates
from .ranges import learn_ranges
from .series import DatesError
from .table import Table

_BLOCK_VALUES = 2**22


def fit_columns(
    table: Table, weights: Floats | None, targets: Floats | None, *, extrapolate: bool
) -> tuple[Column, ...]:
    """Numbers are clipped and standardised, the rest is one-hot encoded, and dates are left out."""
    names = table.labels
    columns: list[Column] = list(map(IgnoredColumn, names))
    numeric, dates = {}, []
    for position, name in enumerate(names):
        try:
            values = table.values(position)
        except DatesError:
            dates.append(name)
            continue
        is_declared = table.is_declared_categorical(position)
        if values.dtype != object and not is_declared:
            numeric[position] = values
            continue
        counts = count_cells(values)
        if not is_declared and holds_dates(counts):
            dates.append(name)
            continue
        if not is_declared:
            refuse_numbers_as_text(f"column {name!r}", counts)
        columns[position] = fit_categorical(name, values, counts, targets)

    with_gaps = columns_with_gaps(table, numeric)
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
            columns[at] = NumericColumn(names[at], mean, scale, fill, at in with_gaps, ends)

    if not any(column.width for column in columns):
        raise ValueError("X has no usable column: each is empty, dates, or text that never repeats")
    if dates:
        remedy = "to use them, add columns such as the month or hour"
        warn_of(Finding("dates", tuple(dates), f"left out {listed(dates)}: dates or times", remedy))
    return tuple(columns)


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
