"""A file or standard input, as a DuckDB table of text."""

import csv
import gzip
import io
import re
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from ..dialect import Dialect

MOST_COLUMNS = 10_000
# The first wins a tie: text and numbers often hold commas, but seldom the others.
_DELIMITERS = "\t;|,"
_SAMPLED_LINES = 300
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the table as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it",
    b"BZh91AY": "compressed with bzip2; unpack it",
}
# DuckDB's own guesses are off: given a title or one ragged row, they drop rows without a word.
# No cell is NULL, so NULL marks the fields that a short row lacks.
_READ_TEXT = """
    CREATE TABLE cells AS FROM read_csv($path, auto_detect = false, columns = $columns,
        delim = $delimiter, quote = '"', escape = '"', header = false, new_line = '\\n',
        null_padding = true, nullstr = chr(0), parallel = false)
"""


class Cells(NamedTuple):
    """The table ``cells`` has the text columns c0, c1, ...; its rowid counts the file's rows."""

    database: duckdb.DuckDBPyConnection
    width: int
    delimiter: str | None = None
    names: list[str] | None = None  # Parquet has them apart from the rows
    typed: frozenset[int] = frozenset()  # the columns that Parquet holds as numbers


def load_cells(file: str, dialect: Dialect, threads: int) -> Cells:
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": "", "threads": threads}
    )
    database.execute("SET enable_progress_bar = false")
    # A copy can be read twice, and DuckDB cannot take its name for a pattern or an address.
    with TemporaryDirectory(prefix="netsieve-") as folder:
        raw, text = Path(folder, "raw"), Path(folder, "text")
        with raw.open("wb") as copy, sys.stdin.buffer if file == "-" else open(file, "rb") as given:
            shutil.copyfileobj(given, copy)
        with raw.open("rb") as copy:
            start = copy.read(8)
        for signature, what in _NOT_TEXT.items():
            if start.startswith(signature):
                raise ValueError(f"the file is {what}")
        if start.startswith(b"PAR1"):
            return _load_parquet(database, raw)
        _rewrite(raw, text, dialect, zipped=start.startswith(b"\x1f\x8b"))
        return _load_text(database, text, dialect)


def _load_parquet(database: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    try:
        table = database.read_parquet(str(path))
        _check_width(len(table.columns))
        kinds = list(map(str, table.types))
        typed = {j for j, kind in enumerate(kinds) if re.fullmatch("FLOAT|DOUBLE|DECIMAL.*", kind)}
        columns = (
            f"coalesce(#{j + 1}{'::DOUBLE' * (j in typed)}::VARCHAR, '') AS c{j}"
            for j in range(len(kinds))
        )
        table.project(", ".join(columns)).create("cells")
    except duckdb.Error as error:
        reason = str(error).replace(str(path), "it").splitlines()[0]
        raise ValueError(f"the Parquet file cannot be read: {reason}") from None
    return Cells(database, len(kinds), None, table.columns, frozenset(typed))


def _rewrite(raw: Path, text: Path, dialect: Dialect, *, zipped: bool) -> None:
    """As UTF-8 with one kind of line end. Blank and skipped lines hold a space, or DuckDB would
    not count them."""
    remedy = "name the right one with --encoding, such as cp1252 (Excel's CSV) or utf-16"
    try:
        with (
            io.TextIOWrapper(gzip.open(raw) if zipped else raw.open("rb"), dialect.encoding) as old,
            text.open("w", encoding="utf-8", newline="\n") as new,
        ):
            for index, line in enumerate(old):
                if index == 0 and line.count("\0") > len(line) / 3:
                    raise UnicodeError
                line = line.removeprefix("\ufeff").removesuffix("\n").replace("\0", "")
                if dialect.delimiter == " ":
                    line = " ".join(line.split())
                new.write(f"{line if line and index >= dialect.skip else ' '}\n")
    except UnicodeError:
        raise ValueError(f"the file's encoding is not {dialect.encoding}; {remedy}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip file is damaged: {error}") from None


def _load_text(database: duckdb.DuckDBPyConnection, path: Path, dialect: Dialect) -> Cells:
    with path.open(encoding="utf-8") as text:
        lines = list(islice(filter(str.strip, text), _SAMPLED_LINES))
    if not lines:
        raise ValueError("the file is empty" + " after --skip" * bool(dialect.skip))
    if re.match(r'\s*(\[\s*)?\{\s*("|$)|\s*\[\s*$', lines[0]):
        raise ValueError("the file holds JSON, but a table is needed: CSV, TSV or Parquet")
    try:
        delimiter = dialect.delimiter or _delimiter(lines)
        width = max(_field_counts(lines, delimiter)) + 1
        _check_width(width - 1)
        columns = {f"c{j}": "VARCHAR" for j in range(width)}
        database.execute(
            _READ_TEXT, {"path": str(path), "columns": columns, "delimiter": delimiter}
        )
    except (csv.Error, duckdb.InvalidInputException) as error:
        place = re.search(r"Line: (\d+)", str(error))
        is_long = "Expected Number of Columns" in str(error)
        fault = "more fields than the rows above" if is_long else 'an unmatched quote (")'
        raise ValueError(
            f"{f'row {place[1]}' if place else 'a row'} has {fault}; correct it, or name the "
            "separator with --delimiter"
        ) from None
    return Cells(database, width, delimiter)


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines into equally many fields."""

    def agreement(delimiter: str) -> int:
        counts = Counter(count for count in _field_counts(lines, delimiter) if count > 1)
        return max(counts.values(), default=0)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _field_counts(lines: list[str], delimiter: str) -> list[int]:
    csv.field_size_limit(2**31 - 1)  # by a wrong delimiter, a whole line is one field
    return [len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]


def _check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(f"the file has {width:,} columns, and the limit is {MOST_COLUMNS:,}")


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's failures as Python's own, so that only this folder needs to import it."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        raise ValueError(str(error)) from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # as DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise
