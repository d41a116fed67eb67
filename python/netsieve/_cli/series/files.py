"""A file's rows in full, with their times and runs."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.types import Floats
from ..._data.cells import DURATION
from ..._data.kinds import holds_dates
from ..._data.timeline import is_called_a_time
from ..keys import Keys
from ..reading import Sheet

_MOST_CELLS = 200_000_000


def whole(sheets: Iterable[Sheet]) -> Sheet:
    parts, cells = [], 0
    for sheet in sheets:
        parts.append(sheet)
        if (cells := cells + len(sheet) * len(sheet.columns)) > _MOST_CELLS:
            raise ValueError(
                f"a series is held in memory, and the limit is {_MOST_CELLS:,} cells; give a "
                "shorter recording, or --ignore some columns"
            )
    if not parts:
        raise ValueError("the file has no rows of data")
    return Sheet.joined(parts)


def find_time(sheet: Sheet, names: Iterable[str]) -> str | None:
    """The only one of these columns that holds dates, or else that is called a time."""
    head, own = sheet.take(np.arange(min(len(sheet), 100))), list(names)
    found = [name for name in own if _is_dated(head, name)] or [*filter(is_called_a_time, own)]
    if len(found) > 1:
        raise ValueError(
            f"both {found[0]!r} and {found[1]!r} may be the time; name one in --time-column, or "
            "pass --time-ordered if the rows are in order and evenly spaced"
        )
    return found[0] if found else None


def times_in(sheet: Sheet, name: str, date_format: str | None) -> Floats:
    """Numbers as they are, and dates and durations in seconds."""
    first = sheet.take(np.arange(1)).texts(name)[0] or ""
    if date_format is None and (
        pa.types.is_duration(sheet.columns[name].type) or DURATION.fullmatch(first)
    ):
        return sheet.seconds(name)
    times = np.asarray(Keys(name, None, False, date_format).of(sheet, strict=True))
    return times / 1e6 if date_format or _is_dated(sheet.take(np.arange(1)), name) else times


def runs_in(sheet: Sheet, name: str) -> Any:
    labels = Keys(None, name, False, None).of(sheet)
    return pd.Series([label or None for label in labels], dtype=object)


def _is_dated(sheet: Sheet, name: str) -> bool:
    kind = sheet.columns[name].type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return True
    return bool(sheet.try_numbers(name).odd.any()) and holds_dates(
        Counter(sheet.texts(name).tolist())
    )
