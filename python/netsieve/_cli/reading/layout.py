"""Where the table lies among a file's rows: below titles, above totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from ..._base.types import Indices
from ..._data.cells import DATE, NUMBER_LIKE, NUMERIC_GAPS, folded, listed
from ..dialect import Dialect
from .arrow import Mask, as_mask
from .grid import Grid, Row, at_least
from .header import Batch, Header, NoRowsError, OpenFile, unique_names
from .tally import ROWS_IN_A_FILE, Tally

_SAMPLED_ROWS = 200
_LAST_ROWS = 6
_MANY_ROWS = 50
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(mean|average|median|min|max|count|std? ?(dev)?):?", re.IGNORECASE)
_NO_NAME = re.compile(r"column ?\d+( of \d+)?|")
_REMARKS = "skipped {rows}: comments, footnotes or totals"


def find_table(
    grids: Iterable[Grid],
    delimiter: str | None,
    dialect: Dialect,
    expected: Collection[str],
    tally: Tally,
) -> OpenFile:
    """A row that holds one of the ``expected`` names is the header."""
    runs = at_least(_SAMPLED_ROWS + _LAST_ROWS, _without_empty_rows(grids, tally))
    grid, is_last = next(runs, (None, True))
    if grid is None:
        raise NoRowsError("the file has no rows of data")
    sample = grid[:_SAMPLED_ROWS].tidied()
    numeric = _numeric_columns(sample)
    start, has_header = _start(sample, grid.fields[:_SAMPLED_ROWS], numeric, dialect, expected)
    tally.note("skipped {rows} above the table", rows=grid.rows[:start])
    top, grid = grid[start : start + 1], grid[start + has_header :]
    if has_header and len(grid) > 1 and _holds_units(grid[:1].tidied()[0], numeric):
        tally.note("skipped {rows} below the header: it holds no numbers", rows=grid.rows[:1])
        grid = grid[1:]
    if not grid:
        raise NoRowsError("the file has a header, but no rows of data")

    def body(grid: Grid, is_last: bool) -> Grid:
        grid = _without_comments(grid, top.reach[0], tally)
        grid = _without_copies(grid, top, tally) if has_header else grid
        return _without_footer(grid, top.reach[0], tally) if is_last else grid

    grid = body(grid, is_last)
    if not grid and is_last:
        raise NoRowsError("the file has no rows of data")
    # A separator at the end of every row makes no column.
    width = int(max(top.reach[0], min(top.fields[0], grid.reach.max(initial=0))))
    if not has_header and dialect.header is None:
        tally.note(
            "{rows} looks like data, so columns go by their numbers, 1 to {}; if it holds their "
            "names, pass --header",
            width,
            rows=top.rows,
        )
    names = unique_names(sample[start][:width] if has_header else [""] * width, tally)
    bodies = chain([grid], (body(*run) for run in runs))

    def batches(_wanted: Collection[str]) -> Iterator[Batch]:
        for rows in filter(None, bodies):
            _check_fields(rows, top, width)
            yield dict(zip(names, rows.columns, strict=False)), rows.rows

    return OpenFile(Header(names, has_header, delimiter), batches)


def _is_value(cell: str) -> bool:
    return bool(NUMBER_LIKE.fullmatch(cell) or DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMERIC_GAPS and not _is_value(cell)


def _numeric_columns(sample: list[Row]) -> list[int]:
    """Those that hold mostly numbers or dates towards the sample's end."""
    columns = enumerate(zip(*sample[len(sample) // 2 :][-_MANY_ROWS:], strict=True))
    return [j for j, cells in columns if sum(map(_is_value, cells)) > sum(map(_is_word, cells))]


def _start(
    sample: list[Row],
    fields: Indices,
    numeric: list[int],
    dialect: Dialect,
    expected: Collection[str],
) -> tuple[int, bool]:
    """The table's first row in the sample, and whether it is a header."""
    filled = [sum(map(bool, row)) for row in sample]
    usual = Counter(fields[len(fields) // 2 :].tolist()).most_common(1)[0][0]

    def has_words(row: Row) -> bool:
        return any(_is_word(row[j]) for j in numeric) or not any(map(_is_value, row))

    def header_likeness(index: int) -> tuple[bool, bool, int]:
        # An index column may leave one cell of the header empty.
        fullness = min(filled[index], max(max(filled) - 1, 2))
        return has_words(sample[index]), bool(fields[index] >= usual), fullness

    def is_title(index: int) -> bool:
        is_sparse = 2 * filled[index] <= max(filled) and has_words(sample[index])
        return is_sparse or 2 * int(fields[index]) <= usual

    wanted = {folded(name) for name in expected if not _NO_NAME.fullmatch(name)}
    # Names such as 850, the wavelengths of a spectrum, only count if several are there.
    matches = [wanted & set(map(str.casefold, row)) for row in sample]
    naming = [i for i, found in enumerate(matches) if len(found) > 1 or any(map(_is_word, found))]
    if naming and dialect.header is not False:
        return max(naming, key=header_likeness), True
    start = next((index for index in range(len(sample)) if not is_title(index)), 0)
    if dialect.header is not None:
        return start, dialect.header
    top, below = sample[start], sample[start + 1 :]
    cells = [cell for cell in top if cell]
    if len(cells) > 2 and cells == list(map(str, range(len(cells)))):
        return start, True  # as pandas heads an array's columns
    if not numeric:
        recurring = sum(any(row[j] == cell for row in below) for j, cell in enumerate(top) if cell)
        return start, recurring <= len(cells) / 2
    words, values = (sum(test(top[j]) for j in numeric) for test in (_is_word, _is_value))
    if 0 < words <= values and not any(map(_is_word, wanted)):
        raise ValueError(
            f"the first row holds both names and numbers ({listed(cells, 4)}); pass --header or "
            "--no-header"
        )
    return start, has_words(top)


def _holds_units(row: Row, numeric: list[int]) -> bool:
    words = sum(_is_word(row[j]) for j in numeric)
    return len(numeric) > 1 and words > 0 and not any(_is_value(row[j]) for j in numeric)


def _without_empty_rows(grids: Iterable[Grid], tally: Tally) -> Iterator[Grid]:
    """Blank lines at a file's start and end are no news."""
    has_begun = False
    for grid in grids:
        filled = grid.reach > 0
        after = np.logical_or.accumulate(filled) | has_begun
        before = np.logical_or.accumulate(filled[::-1])[::-1] | (grid.fields > 1)
        tally.note("skipped {count} empty row(s)", rows=grid.rows[~filled & after & before])
        has_begun |= bool(filled.any())
        yield grid[filled]


def _without_comments(grid: Grid, width: int, tally: Tally) -> Grid:
    is_short = (grid.fields < width) | ((grid.reach == 1) & (width > 2))
    if not is_short.any():
        return grid
    is_comment = is_short & as_mask(pc.starts_with(grid.columns[0], "#"))
    tally.note(_REMARKS, rows=grid.rows[is_comment])
    return grid[~is_comment]


def _without_copies(grid: Grid, header: Grid, tally: Tally) -> Grid:
    """Files that were joined end to end repeat their header."""
    is_copy: Mask = grid.reach == header.reach[0]
    for cells, name in zip(grid.columns, header.columns[: header.reach[0]], strict=False):
        if not is_copy.any():
            return grid
        is_copy &= as_mask(pc.equal(cells, name[0]))
    tally.note("skipped {rows}: the header again", rows=grid.rows[is_copy])
    return grid[~is_copy]


def _without_footer(grid: Grid, width: int, tally: Tally) -> Grid:
    """Drop the footnotes and totals at the end."""
    tail, end = min(max(len(grid) - _LAST_ROWS, 1), len(grid)), len(grid)
    above = grid[max(tail - _SAMPLED_ROWS, 0) : tail].tidied()
    numeric = _numeric_columns(above)
    for row in reversed(grid[tail:].tidied()):
        j, label = next(((j, cell) for j, cell in enumerate(row) if cell), (0, ""))
        is_alone = width > 2 and sum(map(bool, row)) == 1
        is_short = grid.fields[end - 1] < width
        is_footnote = is_alone and _is_word(label) and (j in numeric or is_short)
        # Under a column of text, "average" may be one more category.
        is_new = j in numeric or all(other[j] != label for other in above)
        is_statistic = _STATISTIC.fullmatch(label) and (j in numeric or len(above) >= _MANY_ROWS)
        if not (is_footnote or (is_new and (is_statistic or _TOTAL.fullmatch(label)))):
            break
        end -= 1
    tally.note(_REMARKS, rows=grid.rows[end:])
    return grid[:end]


def _check_fields(grid: Grid, top: Grid, width: int) -> None:
    if (ragged := (grid.fields < width) | (grid.reach > width)).any():
        index = ragged.argmax()
        row, first = (number % ROWS_IN_A_FILE + 1 for number in (grid.rows[index], top.rows[0]))
        raise ValueError(
            f"row {row} has {grid.fields[index]} fields, but row {first} has {width}; correct it, "
            "or describe the file with --delimiter or --skip"
        )
