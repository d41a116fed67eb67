"""A file, a folder of files or standard input, as one stream of sheets."""

import re
import shutil
import sys
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import duckdb
import pyarrow as pa

from ..._data.cells import listed
from ..dialect import Dialect
from .arrow import strings
from .folder import is_table_name, partition, table_files
from .grid import Grid
from .header import Batch, Header, NoRowsError, OpenFile
from .layout import find_table
from .sheet import Sheet, Spelling
from .tally import ROWS_IN_A_FILE, Tally
from .text import read_text

# DuckDB downloads nothing, and keeps no file's contents in memory or on disk.
_SETTINGS: dict[str, str | bool | int] = {
    "async_threads": 0,  # they serve remote files, and their stacks count against a cap
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ZSTD = b"\x28\xb5\x2f\xfd"


class Source:
    """Can be read any number of times, one after the other, until the command ends."""

    def __init__(self, file: str, threads: int) -> None:
        keep = click.get_current_context().with_resource
        self._scratch = Path(keep(TemporaryDirectory(prefix="netsieve-")))
        self._database = keep(duckdb.connect(config={**_SETTINGS, "threads": threads}))
        self._database.execute("SET enable_progress_bar = false")
        self._threads, self._open_file = threads, keep(ExitStack())
        self._folder = Path(file) if file != "-" and Path(file).is_dir() else None
        if self._folder:
            self._paths, self._others = table_files(self._folder)
            self.tally = Tally([str(path.relative_to(self._folder)) for path in self._paths])
        else:
            self._paths, self._others, self.tally = [self._rereadable(file)], [], Tally([])

    def open(self, dialect: Dialect, expected: Collection[str]) -> Header:
        """Say how to read the files. ``expected`` holds names that the header should have."""
        self._dialect, self._expected, self._spelling = dialect, expected, Spelling()
        others = {path: self._names_in(path) for path in self._others}
        files = self._files()
        first = next(files)
        self._unread: Iterator[tuple[int, OpenFile]] | None = chain([first], files)
        self.header = first[1].header
        for path, names in others.items():
            if sum(self.header.match(name) is not None for name in names) > len(names) / 2:
                raise ValueError(
                    f"{path.name!r} has the columns of {self._paths[first[0]].name!r} in another "
                    "format, and may hold more rows or the same; keep the table in one format"
                )
        if others:
            self.tally.warn("passed over {} in the folder", listed(path.name for path in others))
        return self.header

    def sheets(self, wanted: Collection[str]) -> Iterator[Sheet]:
        """Every row, with at least the ``wanted`` columns."""
        files, self._unread = self._unread or self._files(), None
        for index, file in files:
            with self._blaming(index):
                names = self._own_names(file.header, wanted)
                for columns, rows in file.batches(names.values()):
                    if file.header.names != self.header.names:
                        columns = {name: columns[own] for name, own in names.items()}
                    yield Sheet(
                        columns, rows, self.header, self._dialect, self.tally, self._spelling
                    )

    def _rereadable(self, file: str) -> Path:
        if file != "-" and Path(file).is_file():
            return Path(file)
        copy = self._scratch / "input"
        with copy.open("wb") as new, sys.stdin.buffer if file == "-" else open(file, "rb") as old:
            shutil.copyfileobj(old, new)
        return copy

    def _files(self) -> Iterator[tuple[int, OpenFile]]:
        empty = 0
        for index, path in enumerate(self._paths):
            try:
                with self._blaming(index):
                    file = self._open(path, self.tally, index * ROWS_IN_A_FILE)
            except NoRowsError:
                if (empty := empty + 1) == len(self._paths):
                    raise
                continue
            if self._folder:
                file = _with_constants(file, partition(path.relative_to(self._folder)))
            yield index, file

    def _names_in(self, path: Path) -> list[str]:
        with suppress(ValueError):
            if is_table_name(path):
                return self._open(path, Tally([]), 0).header.names
        return []

    def _open(self, path: Path, tally: Tally, first_row: int) -> OpenFile:
        self._open_file.close()
        with path.open("rb") as file:
            start = file.read(8)
        dialect, expected = self._dialect, self._expected
        if start.startswith(_ZSTD):
            raise ValueError("the file is compressed with zstd; unpack it")
        if re.match(rb"PAR1[\s -\xff]*[^\s -\xff]", start):  # a CSV's first column may be PAR1
            from .parquet import read_parquet

            return read_parquet(path, self._threads, tally, first_row)
        if start.startswith(_WORKBOOKS):
            from .workbook import read_workbook

            return read_workbook(path, dialect, expected, tally, first_row)
        block = self._scratch / "block"
        delimiter, grids = read_text(path, dialect, self._database, block, first_row)
        if self._threads > 1:
            grids = self._open_file.enter_context(closing(_ahead(grids)))
        return find_table(grids, delimiter, dialect, expected, tally)

    def _own_names(self, header: Header, wanted: Collection[str]) -> dict[str, str]:
        """What a later file of the folder calls the first one's columns."""
        names = {}
        for name in wanted:
            if (own := header.match(name)) is None:
                raise ValueError(f"it lacks the first file's column {name!r}{header.hint(name)}")
            names[name] = own
        for name in header.names:
            if self.header.match(name) is None:
                self.tally.warn("left out {!r}: the folder's first file lacks it", name)
        return names

    @contextmanager
    def _blaming(self, index: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self._folder:
                raise
            kind = NoRowsError if isinstance(error, NoRowsError) else ValueError
            raise kind(f"{self.tally.files[index]}: {error}") from None


def _ahead(grids: Iterator[Grid]) -> Generator[Grid, None, None]:
    """Another thread splits the next block while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, grids, None)
        while (grid := coming.result()) is not None:
            coming = pool.submit(next, grids, None)
            yield grid


def _with_constants(file: OpenFile, constants: dict[str, str]) -> OpenFile:
    constants = {name: text for name, text in constants.items() if not file.header.match(name)}

    def batches(wanted: Collection[str]) -> Iterator[Batch]:
        for columns, rows in file.batches(wanted):
            added = {name: pa.repeat(strings([v])[0], len(rows)) for name, v in constants.items()}
            yield columns | added, rows

    return OpenFile(replace(file.header, names=[*file.header.names, *constants]), batches)


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's and Arrow's failures as Python's own."""
    try:
        yield
    except (duckdb.OutOfMemoryException, MemoryError):
        raise MemoryError from None
    except (duckdb.Error, pa.ArrowException) as error:
        raise ValueError(str(error)) from None
    except RuntimeError as error:
        if not isinstance(error.__cause__, Exception | None):  # as DuckDB reports a signal
            raise error.__cause__ from None
        raise
