"""A sheet of an Excel workbook, as the cells of its CSV."""

import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..._data.cells import folded, listed
from ..dialect import Dialect
from .arrow import matches, strings
from .grid import Grid
from .header import Batch, NoRowsError, OpenFile, check_width, loosely
from .layout import find_table
from .tally import Tally

_SEARCHED_ROWS = 100
_FEW_ROWS = 20  # a sheet with fewer is likelier notes or a summary than the table
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?</c>'
)
_NO_RESULT = "=\0"


def read_workbook(
    path: Path, dialect: Dialect, expected: Collection[str], tally: Tally, first_row: int
) -> OpenFile:
    grid = _grid(path, dialect, expected, tally, first_row)
    table = find_table([grid], None, dialect, expected, tally)

    def batches(wanted: Collection[str]) -> Iterator[Batch]:
        for columns, rows in table.batches(wanted):
            for name in wanted:
                if name in columns and (lacking := matches(columns[name], r"^=\x00")).any():
                    raise ValueError(
                        f"{name!r} has formulas with no stored result in "
                        f"{tally.place(rows[lacking])}; open the workbook in a spreadsheet "
                        "program, and save it"
                    )
            yield columns, rows

    return OpenFile(table.header, batches)


def _grid(
    path: Path, dialect: Dialect, expected: Collection[str], tally: Tally, first_row: int
) -> Grid:
    try:
        with path.open("rb") as file:
            sheet = _sheet(CalamineWorkbook.from_filelike(file), dialect.sheet, expected, tally)
            check_width(sheet.total_width)
            rows = sheet.to_python(skip_empty_area=False)
    except BaseException as error:
        # A panic in the library is no Exception, and its class cannot be imported.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(
            f"the file is no Excel workbook that can be read ({error}); if it is a zip archive, "
            "unpack it"
        ) from None
    for row, column in _formulas_without_results(path, sheet.name):
        if row < len(rows):
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = _NO_RESULT
    _fill_merged(rows, sheet.merged_cell_ranges or [])
    if not (rows := rows[dialect.skip :]):
        raise NoRowsError(
            f"the sheet {sheet.name!r} is empty{' after --skip' * bool(dialect.skip)}"
        )
    left = sheet.start[1] if sheet.start else 0  # the empty columns beside the table
    columns = list(zip_longest(*rows, fillvalue=""))[left:]
    texts = [strings([_text(cell, dialect.decimal) for cell in cells]) for cells in columns]
    return Grid.of(texts, first_row + dialect.skip)


def _sheet(
    book: CalamineWorkbook, key: str | None, expected: Collection[str], tally: Tally
) -> CalamineSheet:
    """The one that ``key`` names or numbers; or else the first whose columns the most of the
    ``expected`` names head."""
    names = book.sheet_names
    if key is not None:
        numbers = {str(number): name for number, name in enumerate(names, 1)}
        if name := (numbers | {folded(name): name for name in names}).get(folded(key)):
            return book.get_sheet_by_name(name)
        raise ValueError(f"--sheet is {key!r}, but the workbook's sheets are {listed(names)}")
    shown = [
        book.get_sheet_by_name(entry.name)
        for entry in book.sheets_metadata
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
    ]
    if not (filled := [sheet for sheet in shown if sheet.start]):
        raise NoRowsError("the workbook is empty")
    wanted = set(map(loosely, expected))

    def likeness(sheet: CalamineSheet) -> tuple[int, bool]:
        top, best = sheet.to_python(nrows=_SEARCHED_ROWS), (0, sheet.height > _FEW_ROWS)
        for index, row in enumerate(top):
            named = {loosely(_text(cell, None)): j for j, cell in enumerate(row)}
            if places := [named[name] for name in wanted & named.keys()]:
                below = [cells[places[0]] for cells in top[index + 1 :] if cells[places[0]] != ""]
                # Numbers, or labels that repeat; under a name in notes come other names or prose.
                counts = Counter(cell for cell in below if isinstance(cell, str))
                is_column = len(counts) < len(below) / 2
                best = max(best, (len(places) + is_column, len(below) >= _FEW_ROWS))
        return best

    chosen = max(filled, key=likeness)
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        tally.note("read the sheet {!r}, not {}; --sheet chooses", chosen.name, listed(others))
    return chosen


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """Only the corner of a merged range holds its value. A title or a footnote, alone in its row,
    stays one cell."""
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and sum(cell != "" for cell in rows[top]) > (right > left):
            corner = rows[top][left : left + 1]
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = corner * len(row[left : right + 1])


def _formulas_without_results(path: Path, sheet: str) -> Iterator[tuple[int, int]]:
    """Rows and columns. Libraries write a formula with no result, or else with 0 for every one and
    a request to calculate them all; calamine shows neither."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as book:  # not .xlsx
        about, links = (
            ElementTree.fromstring(book.read(f"xl/{part}"))
            for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        entry = {entry.get("name"): entry for entry in about.iterfind(".//{*}sheet")}[sheet]
        [target] = (targets[value] for key, value in entry.items() if key.endswith("}id"))
        formulas = _FORMULA.findall(book.read(target[1:] if target[0] == "/" else f"xl/{target}"))
        is_stale = about.find("{*}calcPr[@fullCalcOnLoad]") is not None
        is_stale &= all(value in (b"", b"0") for *_, value in formulas)
        for letters, row, kind, value in formulas:
            if is_stale or not (value or b't="str"' in kind):
                column = sum((code - 64) * 26**at for at, code in enumerate(letters[::-1]))
                yield int(row) - 1, column - 1


def _text(cell: Any, decimal: str | None) -> str:
    """A number is written with the mark that it will be read by, so it comes back exactly."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell)
