"""A sheet of an Excel workbook, as the cells of its CSV."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..._data.cells import folded, listed
from ..dialect import Dialect
from .arrow import strings
from .grid import Grid
from .header import NoRowsError, check_width
from .tally import Tally

_SEARCHED_ROWS = 50


def read_workbook(
    path: Path, dialect: Dialect, expected: Collection[str], tally: Tally, first_row: int
) -> Grid:
    try:
        with path.open("rb") as file:
            sheet = _sheet(CalamineWorkbook.from_filelike(file), dialect.sheet, expected, tally)
            check_width(sheet.total_width)
            rows = sheet.to_python(skip_empty_area=False)[dialect.skip :]
    except BaseException as error:
        # A panic in the library is no Exception, and its class cannot be imported.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(
            f"the file is no Excel workbook that can be read ({error}); if it is a zip archive, "
            "unpack it"
        ) from None
    if not rows:
        raise NoRowsError(
            f"the sheet {sheet.name!r} is empty{' after --skip' * bool(dialect.skip)}"
        )
    left = sheet.start[1] if sheet.start else 0  # the empty columns beside the table
    columns = list(zip(*rows, strict=True))[left:]
    texts = [strings([_text(cell, dialect.decimal) for cell in cells]) for cells in columns]
    return Grid.of(texts, first_row + dialect.skip)


def _sheet(
    book: CalamineWorkbook, key: str | None, expected: Collection[str], tally: Tally
) -> CalamineSheet:
    """The one that ``key`` names or numbers; or else the first that holds the most of the
    ``expected`` names."""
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
    wanted = set(map(folded, expected))

    def names_found(sheet: CalamineSheet) -> int:
        top = sheet.to_python(nrows=_SEARCHED_ROWS)
        return max(len(wanted & {folded(_text(cell, None)) for cell in row}) for row in top)

    chosen = max(filled, key=names_found)
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        tally.note("read the sheet {!r}, not {}; --sheet chooses", chosen.name, listed(others))
    return chosen


def _text(cell: Any, decimal: str | None) -> str:
    """A number is written with the mark that it will be read by, so it comes back exactly."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell)
