"""From a file to columns. ``source`` gives rows of text, ``layout`` finds the table among them,
and ``sheet`` reads its cells by the rules in ``spelling``."""

from .sheet import Sheet, read_sheet
from .source import Dialect

__all__ = ["Dialect", "Sheet", "read_sheet"]
