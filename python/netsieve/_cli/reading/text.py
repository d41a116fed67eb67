"""CSV and TSV. Python turns the bytes into blocks of lines, and DuckDB splits those into cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np

from ..dialect import Dialect
from .arrow import Array, matches
from .grid import Grid
from .header import NoRowsError, check_width
from .tally import ROWS_IN_A_FILE

BLOCK_CHARACTERS = 2**23
# The first wins a tie: text and numbers often hold commas, but seldom the others.
_DELIMITERS = "\t;|,"
_SAMPLED_LINES = 300
_UNPACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
# DuckDB may drop, without a word, all that follows a quote which is never closed. So a block ends
# in a row that no file can hold, which either arrives as it is or closes that quote.
_END = '\0\0"'
# DuckDB's own guesses are off: given a title or one ragged row, they drop rows without a word.
# No cell is NULL, so NULL marks the fields that a short row lacks.
_READ = """
    FROM read_csv({path}, auto_detect = false, hive_partitioning = false, columns = {columns},
        delim = {delimiter}, quote = {quote}, escape = {quote}, header = false, new_line = '\\n',
        null_padding = true, nullstr = chr(0), parallel = false,
        max_line_size = {size}, buffer_size = {size})
"""


def read_text(
    path: Path, dialect: Dialect, database: duckdb.DuckDBPyConnection, scratch: Path, first_row: int
) -> tuple[str, Iterator[Grid]]:
    """The delimiter, and the file's rows. ``scratch`` is a file to write to."""
    blocks, start = _blocks(path, dialect), ""
    while not start.strip():
        if not (block := next(blocks, "")):
            raise NoRowsError("the file is empty" + " after --skip" * bool(dialect.skip))
        start += block
    lines = list(islice(filter(str.strip, io.StringIO(start)), _SAMPLED_LINES))
    if re.match(r'\s*+(\[\s*+)?\{\s*+("|$)|\s*+\[\s*+$', lines[0]):
        raise ValueError("the file holds JSON, but a table is needed: CSV, Excel or Parquet")
    quotes = dialect.quotes is not False
    delimiter = dialect.delimiter or _delimiter(lines, quotes)
    width = max(_field_counts(lines, delimiter, quotes))
    check_width(width)
    splitter = _Splitter(database, scratch, delimiter, dialect.quotes, width + 1)
    return delimiter, splitter.grids(chain([start], blocks), first_row + dialect.skip)


def _blocks(path: Path, dialect: Dialect) -> Iterator[str]:
    """Whole lines, with one kind of line end."""
    remedy = "name the right one with --encoding, such as cp1252 (Excel's CSV) or utf-16"
    with path.open("rb") as raw:
        start = raw.read(8)
    unpacker = next((u for signature, u in _UNPACKERS.items() if re.match(signature, start)), io)
    try:
        with unpacker.open(path, "rt", encoding=dialect.encoding) as file:
            line = file.readline().removeprefix("\ufeff")
            if line.count("\0") > len(line) / 3:
                raise UnicodeError
            line = next(islice(chain([line], file), dialect.skip, None), "")
            while block := line + file.read(BLOCK_CHARACTERS) + file.readline():
                line = ""
                yield _cleaned(block + _rest_of_cell(block, file), dialect)
    except UnicodeError:
        raise ValueError(f"the file's encoding is not {dialect.encoding}; {remedy}") from None
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        raise ValueError(f"the file is damaged ({unpacker.__name__}: {error})") from None


def _rest_of_cell(block: str, file: Iterator[str]) -> str:
    """The lines that even out the quotes, so that a block seldom ends inside a cell."""
    rest, quotes = "", block.count('"') if '"' in block else 0
    while quotes % 2 and len(rest) < BLOCK_CHARACTERS and (line := next(file, "")):
        rest, quotes = rest + line, quotes + line.count('"')
    return rest


def _cleaned(block: str, dialect: Dialect) -> str:
    block = block.replace("\0", "")
    if "\ufeff" in block:  # from files that were joined end to end
        block = block.replace("\ufeff", "")
    if dialect.delimiter == " ":
        block = "\n".join(" ".join(line.split()) for line in block.split("\n"))
    if '"' in block and '  "' in block:  # DuckDB allows for one space before a quoted cell
        block = re.sub(r'(?<! ) {2,}+"', ' "', block)
    if not block.endswith("\n"):
        block += "\n"
    # An empty line gets a blank, or DuckDB would not count it.
    blank = " " if dialect.delimiter != " " else "\t"
    return re.sub(r"\n(?=\n)", f"\n{blank}", blank + block if block[0] == "\n" else block)


def _delimiter(lines: list[str], quotes: bool) -> str:
    """The one that splits the most lines into equally many fields."""

    def agreement(delimiter: str) -> int:
        counts = Counter(count for count in _field_counts(lines, delimiter, quotes) if count > 1)
        return max(counts.values(), default=0)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _field_counts(lines: list[str], delimiter: str, quotes: bool) -> list[int]:
    csv.field_size_limit(2**31 - 1)  # by a wrong delimiter, a whole line is one field
    rows = csv.reader(
        (line.replace("\r", "") for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    return list(map(len, rows))


class _Splitter:
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        scratch: Path,
        delimiter: str,
        quotes: bool | None,
        width: int,
    ) -> None:
        self.database, self.scratch, self.delimiter = database, scratch, delimiter
        self.quotes, self.width = quotes, width

    def grids(self, blocks: Iterator[str], row: int) -> Iterator[Grid]:
        for block in blocks:
            open_row = None
            while isinstance(columns := self._split(block, row), int):
                # The quote may yet be closed in the next block.
                if columns == open_row or not (more := next(blocks, "")):
                    _refuse_quote(columns, "is not closed at the end of a cell")
                block, open_row = block + more, columns
            grid = Grid.of(columns, row)
            if self.quotes is None and '"' in block and block.count("\n") > len(grid):
                self._check_quoted_lines(grid)
            row += len(grid)
            yield grid

    def _split(self, block: str, row: int) -> list[Array] | int:
        """The columns, or else the row in which a quote stays open."""
        with self.scratch.open("wb") as file:
            size = file.write(block.encode(errors="replace")) + file.write(f"{_END}\n".encode())
        query = _READ.format(
            path=_literal(_literal_path(self.scratch)),
            columns={f"c{j}": "VARCHAR" for j in range(self.width)},
            delimiter=_literal(self.delimiter),
            quote=_literal("" if self.quotes is False else '"'),
            size=size + 1024,
        )
        try:
            table = self.database.sql(query).to_arrow_table()
        except duckdb.InvalidInputException as error:
            if not (line := re.search(r"Line: (\d+)", str(error))):
                raise
            if "Expected Number of Columns" not in str(error):
                return row + int(line[1]) - 1
            raise ValueError(
                f"row {row % ROWS_IN_A_FILE + int(line[1])} has more fields than the rows above; "
                "correct it, or name the separator with --delimiter"
            ) from None
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        if columns[0][-1].as_py() != _END:
            return row + len(table) - 1
        return [cells[:-1] for cells in columns]

    def _check_quoted_lines(self, grid: Grid) -> None:
        """Two stray quotes, such as marks for inches, make one cell of all rows between them. Then
        each line of that cell holds just the delimiters that its row lacks."""
        width = int(np.median(grid.fields))
        for place, cells in enumerate(grid.columns[:width] if width > 1 else []):
            for index in np.flatnonzero(matches(cells, r"\n")).tolist():
                first, *whole, _ = cells[index].as_py().split("\n")
                counts = {line.count(self.delimiter) + 1 for line in whole if line.strip()}
                total = cells[index].as_py().count(self.delimiter)
                is_row = place + first.count(self.delimiter) + 1 == width
                if is_row and counts <= {width} and total >= width - 1:
                    fault = f"makes one cell of the next {len(whole) + 1:,} row(s)"
                    _refuse_quote(grid.rows[index], fault, "; if that is meant, pass --quotes")


def _refuse_quote(row: int, fault: str, other_remedy: str = "") -> NoReturn:
    raise ValueError(
        f'row {row % ROWS_IN_A_FILE + 1} has a quote (") that {fault}; correct it, or pass '
        f"--no-quotes if the file's quotes are ordinary text{other_remedy}"
    )


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _literal_path(path: Path) -> str:
    """DuckDB must not take it for a pattern or an address."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path.absolute()))
