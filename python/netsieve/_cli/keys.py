"""What ties a file's rows together: their groups, their times, or columns that may hold either."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .._base.types import Floats
from .._data.cells import folded
from .._data.table import Table
from .._validation.grouping import SideColumns, TimeOrder
from .reading import Sheet
from .reading.arrow import as_numpy


class Keys(NamedTuple):
    """As the options name them."""

    time: str | None
    group: str | None
    is_in_order: bool
    date_format: str | None

    @property
    def are_given(self) -> bool:
        return bool(self.time or self.group or self.is_in_order)

    def of(self, sheet: Sheet, *, strict: bool = False) -> Any:
        """Each row's group, or its time."""
        return _keys(sheet, self.time, self.group, self.date_format, strict=strict)

    def cv_groups(self, sheet: Sheet, used: set[str]) -> Any:
        if not self.are_given:
            # Leaving out a time or a subject's id does not make the rows any less alike.
            others = {name: _values(sheet, name) for name in sheet.columns if name not in used}
            return SideColumns(Table.of(others)) if others else None
        keys = self.of(sheet, strict=True)
        if len(pd.unique(keys)) < 3:
            name = self.group or self.time
            raise ValueError(f"{name!r} needs at least 3 different values to split by")
        return keys if self.group else TimeOrder(keys)


def _values(sheet: Sheet, name: str) -> Any:
    numbers = sheet.try_numbers(name)
    return sheet.texts(name) if numbers.odd.any() else numbers.values


def _keys(
    sheet: Sheet, time: str | None, group: str | None, date_format: str | None, *, strict: bool
) -> Any:
    """Each row's group, or its time."""
    if group:
        cells, codes = sheet.distinct(group)
        # A workbook, or a Parquet column with gaps, may hold the id 7 as 7.0.
        return np.array([folded(cell or "").removesuffix(".0") for cell in cells], object)[codes]
    if not time:
        return sheet.rows
    times = _times(sheet, time, date_format)
    if strict and np.isnan(times).any():
        first = int(np.isnan(times).argmax())
        place, text = f"{time!r} in {sheet.place(first)}", sheet.texts(time)[first]
        if text is None:
            raise ValueError(f"{place} is empty, but --time-column needs a time in every row")
        raise ValueError(
            f"{place} is {text!r}, not in the form {date_format or '2024-01-31'}; name its form "
            "with --date-format, such as %d/%m/%Y or %m/%d/%Y"
        )
    return times


def _times(sheet: Sheet, name: str, date_format: str | None) -> Floats:
    """Numbers as they are, and dates in microseconds; NaN for anything else."""
    cells = sheet.columns[name]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        stamps = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return as_numpy(stamps, np.float64, np.nan)
    numbers = sheet.try_numbers(name)
    if date_format is None and numbers.odd.sum() <= np.isfinite(numbers.values).sum():
        return numbers.values if numbers.odd.any() else sheet.accept(name, numbers)
    texts = pd.Series(sheet.texts(name), dtype=object)
    try:
        times = pd.to_datetime(texts, format=date_format or "ISO8601", errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise ValueError(f"--date-format cannot be used: {error}") from None
    return np.where(times.isna(), np.nan, times.dt.as_unit("us").array.asi8)
