"""From a file to columns. ``source`` gives rows of text, ``layout`` finds the table among them,
and ``sheet`` reads its cells by the rules in ``spelling``."""

from .sheet import Sheet, find_all, read_sheet
from .source import plain_errors

__all__ = ["Sheet", "find_all", "plain_errors", "read_sheet"]
