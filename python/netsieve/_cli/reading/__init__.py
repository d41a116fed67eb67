"""From files to columns, a batch of rows at a time.

``text`` and ``workbook`` give grids of cells, among which ``layout`` finds the table; ``parquet``
gives typed columns. ``source`` turns any of them into sheets, and ``sample`` draws from those.
"""

from .header import Header
from .sample import Reservoir
from .sheet import Sheet
from .source import Source, plain_errors

__all__ = ["Header", "Reservoir", "Sheet", "Source", "plain_errors"]
