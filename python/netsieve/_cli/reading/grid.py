"""A run of a file's rows as cells of text, before it is known which of them are the table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.types import Indices
from ..._data.cells import tidy
from .arrow import Array, as_mask, joined, take

Row = list[str]


@dataclass(frozen=True)
class Grid:
    columns: list[Array]  # null past the end of a row
    rows: Indices  # their numbers
    fields: Indices  # how many each row has
    reach: Indices  # the same, up to its last field that is not blank

    @classmethod
    def of(cls, columns: list[Array], first_row: int) -> "Grid":
        fields, reach = np.zeros((2, len(columns[0])), np.intp)
        for count, cells in reversed(list(enumerate(columns, 1))):
            if reach.all():
                break
            if cells.null_count < len(cells):
                fields[(fields == 0) & as_mask(cells.is_valid())] = count
                is_filled = pc.binary_length(pc.utf8_ltrim_whitespace(cells)).cast("bool")
                reach[(reach == 0) & as_mask(is_filled)] = count
        return cls(columns, first_row + np.arange(len(reach)), fields, reach)

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "Grid") -> "Grid":
        return Grid(
            list(map(joined, zip(self.columns, other.columns, strict=True))),
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.fields, other.fields]),
            np.concatenate([self.reach, other.reach]),
        )

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Grid":
        if isinstance(chosen, slice):
            columns = [cells[chosen] for cells in self.columns]
        elif chosen.dtype == bool and chosen.all():
            return self
        else:
            columns = [take(cells, chosen) for cells in self.columns]
        return Grid(columns, self.rows[chosen], self.fields[chosen], self.reach[chosen])

    def tidied(self) -> list[Row]:
        rows = zip(*(cells.to_pylist() for cells in self.columns), strict=True)
        return [[tidy(cell or "") for cell in row] for row in rows]


def at_least(count: int, grids: Iterable[Grid]) -> Iterator[tuple[Grid, bool]]:
    """The same rows in grids of ``count`` or more, if there are so many, each with whether it is
    the last."""
    held = None
    for grid in grids:
        if held is not None and min(len(held), len(grid)) >= count:
            yield held, False
            held = None
        held = grid if held is None else held + grid
    if held:
        yield held, True
