"""What in a file would make the figures look better than they are."""

from typing import Any

import pandas as pd

from .._data.inspection import inspect_table
from .messages import warn_of
from .reading import Sheet

_OF_THE_SPLIT = ("time", "subjects")


def warn_of_doubts(
    sheet: Sheet, X: Any, y: Any, wanted: list[str], *, classify: bool, is_random: bool
) -> None:
    """``wanted`` holds the columns that the user has asked for, whatever they look like."""
    for finding in inspect_table(X, y, classify=classify, split_given=not is_random):
        if finding.kind not in ("counter", "ids") or not set(finding.columns) <= set(wanted):
            warn_of(finding)
    # Leaving out a time or a subject's id does not make the rows any less alike.
    used = {*X, *pd.DataFrame(y)}
    others = {
        name: _values(sheet, name) for name in sheet.columns if name not in used and is_random
    }
    for finding in inspect_table(others, y, classify=classify) if others else []:
        if finding.kind in _OF_THE_SPLIT:
            warn_of(finding)


def _values(sheet: Sheet, name: str) -> Any:
    numbers = sheet.try_numbers(name)
    return sheet.texts(name) if numbers.odd.any() else numbers.values
