"""Where the table lies among a file's rows: below titles, above totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain

import numpy as np
import pyarrow.compute as pc

from ..._base.types import Indices
from ..._data.cells import DATE, NUMBER_LIKE, NUMERIC_GAPS, listed
from ..dialect import Dialect
from .arrow import Array, Mask, as_mask, joined, strings, take
from .grid import Grid, Row, at_least
from .header import Batch, Header, NoRowsError, OpenFile, loosely, unique_names
from .tally import ROWS_IN_A_FILE, Tally
from .totals import is_statistic, is_summary, subtotals

_SAMPLED_ROWS = 200
_LAST_ROWS = 6
_MANY_ROWS = 50
_NO_UNIT = re.compile(r"[-–—]+")
_NO_NAME = re.compile(r"column ?\d+( of \d+)?|")
_REMARKS = "skipped {rows}: comments, footnotes or totals"
_TOTALS = "skipped {rows}: totals of other rows"


def find_table(
    grids: Iterable[Grid],
    delimiter: str | None,
    dialect: Dialect,
    expected: Collection[str],
    tally: Tally,
) -> OpenFile:
    """A row that holds one of the ``expected`` names is the header."""
    empty = _EmptyRows(tally)
    runs = at_least(_SAMPLED_ROWS + _LAST_ROWS, map(empty.removed, grids))
    grid, is_last = next(runs, (None, True))
    if grid is None:
        raise NoRowsError("the file has no rows of data")
    sample = grid[:_SAMPLED_ROWS].tidied()
    numeric = _numeric_columns(sample)
    wanted = {loosely(name) for name in expected if not _NO_NAME.fullmatch(name)}
    start, has_header = _start(sample, grid.fields[:_SAMPLED_ROWS], numeric, dialect, wanted)
    written, end = sample[start], start + has_header
    if has_header:
        start, end, written = _headings(sample, start, numeric, wanted)
    tally.note("skipped {rows} above the table", rows=grid.rows[:start])
    if has_header and _holds_units(sample[end:], numeric):
        tally.note("skipped {rows} below the header: it holds no numbers", rows=grid.rows[[end]])
        end += 1
    top, heading, grid = grid[start : start + 1], grid[start:end], grid[end:]
    reach = max(j + 1 for j, cell in enumerate(written) if cell or not j)
    if not grid:
        raise NoRowsError("the file has a header, but no rows of data")

    def body(grid: Grid, is_last: bool) -> Grid:
        grid = _without_comments(grid, reach, tally)
        for index in range(len(heading)):
            grid = _without_copies(grid, heading[index : index + 1], tally)
        is_total = subtotals(grid, numeric, dialect)
        tally.note(_TOTALS, rows=grid.rows[is_total])
        return (
            _without_footer(grid[~is_total], reach, dialect, tally) if is_last else grid[~is_total]
        )

    grid = body(grid, is_last)
    if not grid and is_last:
        raise NoRowsError("the file has no rows of data")
    # A separator at the end of every row makes no column.
    width = int(max(reach, min(top.fields[0], grid.reach.max(initial=0))))
    if not has_header and dialect.header is None:
        tally.note(
            "{rows} looks like data, so columns go by their numbers, 1 to {}; if it holds their "
            "names, pass --header",
            width,
            rows=top.rows,
        )
    names = unique_names(written[:width] if has_header else [""] * width, tally)
    bodies = chain([grid], (body(*run) for run in runs))

    def batches(_wanted: Collection[str]) -> Iterator[Batch]:
        after = heading.rows.max(initial=top.rows[0])
        for rows in filter(None, bodies):
            _check_fields(rows, top, width)
            columns, numbers = empty.restored(rows, after, width)
            yield dict(zip(names, columns, strict=False)), numbers
        empty.say()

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
    wanted: set[str],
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

    # Names such as 850, the wavelengths of a spectrum, only count if several are there.
    matches = [wanted & set(map(loosely, row)) for row in sample]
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


def _headings(
    sample: list[Row], at: int, numeric: list[int], wanted: set[str]
) -> tuple[int, int, Row]:
    """The header's first row, the row after it, and the names. It has two rows if the one found
    has blanks or repeats that its neighbour settles: groups above, and their members below."""
    own = sample[at]
    counts = Counter(own)
    for start in (at, at - 1) if numeric else ():
        if not 0 <= start < len(sample) - 2:
            continue
        upper, lower = sample[start : start + 2]
        other = lower if start == at else upper
        # The first column may be an index, which has no name.
        pairs = zip(own[1:], other[1:], strict=True)
        settles = any(b not in (a, "") and (not a or counts[a] > 1) for a, b in pairs)
        are_names = sum(map(bool, upper)) > 1 and not any(map(_is_value, lower))
        if settles and are_names:
            groups = accumulate(upper, _filled)
            repeats = Counter(lower)
            names = [
                a
                if not b or (a != b and upper.count(a) == 1 and loosely(a) in wanted)
                else f"{group} {b}".strip()
                if repeats[b] > 1
                else b
                for group, a, b in zip(groups, upper, lower, strict=True)
            ]
            return start, start + 2, names
    return at, at + 1, own


def _holds_units(rows: list[Row], numeric: list[int]) -> bool:
    """Whether the first row does. A dash says "no unit", unless the rows below have it as a gap."""
    if len(rows) < 2:
        return False
    cells = [rows[0][j] for j in numeric]
    if any(map(_is_value, cells)):
        return False
    below = [set(column) for column in zip(*rows[1:], strict=True)]
    recurs = any(cell in column for cell, column in zip(rows[0], below, strict=True) if cell)
    if any(map(_is_word, cells)):
        return len(numeric) > 1 or not recurs
    return not recurs and all(map(_NO_UNIT.fullmatch, filter(None, rows[0])))


class _EmptyRows:
    """They are in the way of finding the table. But among its rows, one that has all its fields
    is a row of gaps, and the answers below it would shift if it got none."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.rows, self.fields = tally, np.empty(0, np.intp), np.empty(0, np.intp)

    def removed(self, grid: Grid) -> Grid:
        is_empty = grid.reach == 0
        self.rows = np.r_[self.rows, grid.rows[is_empty]]
        self.fields = np.r_[self.fields, grid.fields[is_empty]]
        return grid[~is_empty]

    def restored(self, grid: Grid, after: int, width: int) -> tuple[list[Array], Indices]:
        """The grid's columns and rows, with the rows of gaps up to its end."""
        is_inside = (self.rows > after) & (self.rows < grid.rows[-1])
        gaps = self.rows[is_inside & (self.fields >= width)]
        is_later = self.rows > grid.rows[-1]
        self.rows, self.fields = self.rows[is_later], self.fields[is_later]
        if not len(gaps):
            return grid.columns, grid.rows
        rows = np.r_[grid.rows, gaps]
        order, blanks = np.argsort(rows), strings([""] * len(gaps))
        return [take(joined([cells, blanks]), order) for cells in grid.columns], rows[order]

    def say(self) -> None:
        """Blank lines are no news."""
        self.tally.note("skipped {count} empty row(s) at the end", rows=self.rows[self.fields > 1])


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


def _without_footer(grid: Grid, width: int, dialect: Dialect, tally: Tally) -> Grid:
    """Drop the footnotes and totals at the end."""
    tail, end = min(max(len(grid) - _LAST_ROWS, 1), len(grid)), len(grid)
    above = grid[max(tail - _SAMPLED_ROWS, 0) : tail].tidied()
    numeric = _numeric_columns(above)
    last = grid[tail:].tidied()
    labels = [next(((j, c) for j, c in enumerate(row) if c), (0, "")) for row in last]
    # Statistics come in a block, and each is of the rows above that block.
    block = tail + next((i for i, (_, cell) in enumerate(labels) if is_statistic(cell)), 0)
    for row, (j, label) in zip(reversed(last), reversed(labels), strict=True):
        is_alone = width > 2 and sum(map(bool, row)) == 1
        is_short = grid.fields[end - 1] < width
        is_footnote = is_alone and _is_word(label) and (j in numeric or is_short)
        # Among numbers, such a word can only be a label. In text, it may be one more category.
        is_label = j in numeric and is_statistic(label)
        is_new = all(other[j] != label for other in above)
        if not (
            is_footnote
            or is_label
            or (is_new and is_summary(label, grid[:end], block, numeric, dialect))
        ):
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


def _filled(group: str, cell: str) -> str:
    return cell or group
