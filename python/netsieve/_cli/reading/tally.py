"""Messages about rows, gathered over all batches so that each is said once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from ..._base.types import Indices
from ..messages import note, warn

# A row is known by one number: its file's position in the folder, then its own in the file.
ROWS_IN_A_FILE = 2**40
_ROWS_NAMED = 5
_NO_ROWS = np.empty(0, np.intp)

_Message = tuple[Callable[[str], None], str, tuple[object, ...]]


@dataclass
class Tally:
    """A message is a template for ``str.format``, which may use ``{rows}`` and ``{count}``. One
    that is given an empty array of rows is not said."""

    files: list[str]  # a folder's files; empty for a single file
    _messages: dict[_Message, tuple[Indices, int]] = field(default_factory=dict)
    _examples: dict[str, str] = field(default_factory=dict)

    def note(self, template: str, *values: object, rows: Indices | None = None) -> None:
        self._add((note, template, values), rows)

    def warn(self, template: str, *values: object, rows: Indices | None = None) -> None:
        self._add((warn, template, values), rows)

    def example(self, column: str, cell: str) -> str:
        """The first that was offered for this column, so that all batches make one message."""
        return self._examples.setdefault(column, cell)

    def say(self) -> None:
        for (say, template, values), (rows, count) in self._messages.items():
            say(template.format(*values, rows=self.place(rows, count), count=f"{count:,}"))
        self.clear()

    def clear(self) -> None:
        self._messages.clear()
        self._examples.clear()

    def place(self, rows: Indices, count: int | None = None) -> str:
        """The first few rows, as a spreadsheet numbers them."""
        parts = []
        for file, group in groupby(rows[:_ROWS_NAMED].tolist(), lambda row: row // ROWS_IN_A_FILE):
            numbers = [str(row % ROWS_IN_A_FILE + 1) for row in group]
            of = f" of {self.files[file]!r}" if self.files else ""
            parts.append(f"row{'s' * (len(numbers) > 1)} {', '.join(numbers)}{of}")
        rest = (count or len(rows)) - _ROWS_NAMED
        return ", ".join(parts) + f" and {rest:,} more" * (rest > 0)

    def locate(self, rows: Indices) -> tuple[Indices, list[str] | None]:
        """Each row's number in its own file, from 1, and in a folder that file's name."""
        files, numbers = np.divmod(rows, ROWS_IN_A_FILE)
        return numbers + 1, [self.files[file] for file in files] if self.files else None

    def _add(self, message: _Message, rows: Indices | None) -> None:
        if rows is None:
            self._messages[message] = _NO_ROWS, 0
        elif len(rows):
            first, count = self._messages.get(message, (_NO_ROWS, 0))
            self._messages[message] = np.union1d(first, rows)[:_ROWS_NAMED], count + len(rows)
