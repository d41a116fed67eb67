"""Where the table lies among a file's rows: below titles, above totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..._base.types import Indices
from ..dialect import Dialect
from ..messages import note, rows_named
from .source import Cells
from .spelling import DATE, NUMBER_LIKE, NUMERIC_GAPS, folded, listed, tidy

_SAMPLED_ROWS = 200
_LAST_ROWS = 6
_MANY_ROWS = 50
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(mean|average|median|min|max|count|std? ?(dev)?):?", re.IGNORECASE)
_NO_NAME = re.compile(r"column ?\d+( of \d+)?|")
_PLACE = re.compile(r"column (\d+) of (\d+)")

Row = list[str]


class Layout(NamedTuple):
    columns: dict[str, int]  # each name's place in the file
    rows: Indices  # the rows that hold data, from 0
    has_header: bool


def place_name(position: int, width: int) -> str:
    """The name of a column that has none. It holds the width so that a model can tell whether
    another file without a header has the same columns."""
    return f"column {position + 1} of {width}"


def parse_place(name: str) -> tuple[int, int] | None:
    match = _PLACE.fullmatch(name)
    return (int(match[1]) - 1, int(match[2])) if match else None


def find_layout(cells: Cells, dialect: Dialect, expected: Collection[str]) -> Layout:
    """A row that holds one of the ``expected`` names is the header."""
    fields, reach = _extents(cells)
    rows = np.flatnonzero(reach)
    if not len(rows):
        raise ValueError("the file has no rows of data")
    if cells.names is not None:
        return Layout(_named([tidy(name) for name in cells.names]), np.arange(len(reach)), True)

    sample = _fetch(cells, rows[:_SAMPLED_ROWS])
    numeric = _numeric_columns(sample)
    start, has_header = _start(sample, fields[rows[:_SAMPLED_ROWS]], numeric, dialect, expected)
    if start:
        note(f"skipped {rows_named(rows[:start])} above the table")
    first, top = rows[start], sample[start]
    rows = rows[start + has_header :]
    if has_header and len(rows) > 1 and _holds_units(sample[start + 1], numeric):
        note(f"skipped {rows_named(rows[:1])} below the header: it holds no numbers")
        rows = rows[1:]
    if not len(rows):
        raise ValueError("the file has a header, but no rows of data")
    empty = int(np.count_nonzero(reach[first : rows[-1]] == 0))
    if empty := empty + int(np.count_nonzero(fields[rows[-1] + 1 :] > 1)):
        note(f"skipped {empty:,} empty row{'s' * (empty > 1)}")
    rows = _without_remarks(cells, rows, fields, int(reach[first]))
    if has_header:
        rows = _without_copies(cells, rows, first)
    if not len(rows):
        raise ValueError("the file has no rows of data")

    # A separator at the end of every row makes no column.
    width = int(max(reach[first], min(fields[first], reach[rows].max())))
    if (ragged := rows[(fields[rows] < width) | (reach[rows] > width)]).size:
        raise ValueError(
            f"row {ragged[0] + 1} has {fields[ragged[0]]} fields, but row {first + 1} has {width}; "
            "correct it, or describe the file with --delimiter or --skip"
        )
    if not has_header and dialect.header is None:
        note(
            f"row {first + 1} looks like data, so columns go by their numbers, 1 to {width}; "
            "if it holds their names, pass --header"
        )
    return Layout(_named(top[:width] if has_header else [""] * width), rows, has_header)


def _extents(cells: Cells) -> tuple[Indices, Indices]:
    """Each row's number of fields, and the same up to its last field that is not blank."""
    places = range(cells.width - 1, -1, -1)
    fields = " ".join(f"WHEN c{j} IS NOT NULL THEN {j + 1}" for j in places)
    reach = " ".join(rf"WHEN regexp_matches(c{j}, '[^\s\p{{Z}}]') THEN {j + 1}" for j in places)
    query = f"SELECT CASE {fields} ELSE 0 END AS f, CASE {reach} ELSE 0 END AS r FROM cells"
    found = cells.database.execute(query).fetchnumpy()
    return np.asarray(found["f"], np.intp), np.asarray(found["r"], np.intp)


def _fetch(cells: Cells, rows: Indices) -> list[Row]:
    query = "FROM cells WHERE rowid IN (SELECT unnest(?::BIGINT[])) ORDER BY rowid"
    found = cells.database.execute(query, [rows.tolist()]).fetchall()
    return [[tidy(cell or "") for cell in row] for row in found]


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


def _without_remarks(cells: Cells, rows: Indices, fields: Indices, width: int) -> Indices:
    """Drop comment lines, and the footnotes and totals at the end."""
    query = "SELECT rowid FROM cells WHERE starts_with(c0, '#')"
    marked = np.intersect1d(cells.database.execute(query).fetchnumpy()["rowid"], rows)
    remarks = marked[fields[marked] < width].tolist()
    body = np.setdiff1d(rows, remarks)
    tail = body[1:][-_LAST_ROWS:]
    above = _fetch(cells, body[: -len(tail) or None][-_SAMPLED_ROWS:])
    numeric = _numeric_columns(above)
    for index, row in zip(tail[::-1], _fetch(cells, tail)[::-1], strict=True):
        j, label = next((j, cell) for j, cell in enumerate(row) if cell)
        is_alone = width > 2 and sum(map(bool, row)) == 1
        is_footnote = is_alone and _is_word(label) and (j in numeric or fields[index] < width)
        # Under a column of text, "average" may be one more category.
        is_new = j in numeric or all(other[j] != label for other in above)
        is_statistic = _STATISTIC.fullmatch(label) and (j in numeric or len(above) >= _MANY_ROWS)
        if not (is_footnote or (is_new and (is_statistic or _TOTAL.fullmatch(label)))):
            break
        remarks.append(index)
    if remarks:
        note(f"skipped {rows_named(sorted(remarks))}: comments, footnotes or totals")
    return np.setdiff1d(rows, remarks).astype(np.intp)


def _without_copies(cells: Cells, rows: Indices, header: int) -> Indices:
    """Files that were joined end to end repeat their header."""
    row = f"[{', '.join(f'c{j}' for j in range(cells.width))}]"
    query = f"SELECT rowid FROM cells WHERE {row} = (SELECT {row} FROM cells WHERE rowid = ?)"
    found = cells.database.execute(query, [int(header)]).fetchnumpy()["rowid"]
    if (copies := np.intersect1d(found, rows)).size:
        note(f"skipped {rows_named(copies)}: the header again")
    return np.setdiff1d(rows, copies)


def _named(header: Row) -> dict[str, int]:
    columns: dict[str, int] = {}
    taken = set(header)
    for position, given in enumerate(header):
        name, copy = given or place_name(position, len(header)), 1
        while name in columns or (copy > 1 and name in taken):
            copy += 1
            name = f"{given} ({copy})"
        if copy > 1:
            note(f"column {position + 1} repeats the name {given!r}, so it is called {name!r}")
        columns[name] = position
    return columns
