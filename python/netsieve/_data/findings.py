"""What is doubtful about a table, as data that the library warns with and the command rewords."""

import inspect
import warnings
from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    columns: tuple[str, ...]
    text: str  # what was seen, in words that suit the library and the command alike
    remedy: str = ""  # in the library's terms
    value: float | None = None  # a sentinel

    def __str__(self) -> str:
        return f"{self.text}; {self.remedy}" if self.remedy else self.text


class TableWarning(UserWarning):
    @property
    def finding(self) -> Finding:
        found: Finding = self.args[0]
        return found


def warn_of(finding: Finding) -> None:
    """Warn at the user's own line, however deep the call."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("netsieve."):
        frame, level = frame.f_back, level + 1
    warnings.warn(TableWarning(finding), stacklevel=level)
