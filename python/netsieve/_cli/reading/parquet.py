"""Parquet, in its own types."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._data.cells import tidy
from .header import Batch, Header, NoRowsError, OpenFile, check_width, unique_names
from .tally import Tally
from .text import literal_path

BATCH_CELLS = 2**21
_BATCH_BYTES = 2**26  # of the file, unpacked; this binds where cells are long
# What pandas and Dask call an index that has no name.
_BARE_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_KEPT_TYPES = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN|DOUBLE|DATE|TIMESTAMP[\w ]*")


def read_parquet(
    path: Path, database: duckdb.DuckDBPyConnection, tally: Tally, first_row: int
) -> OpenFile:
    # The names come from the file's footer: DuckDB renames T where there is also a t.
    with _refusing(path), path.open("rb") as file:
        footer = pq.ParquetFile(file)
        schema = footer.schema_arrow
        groups = map(footer.metadata.row_group, range(footer.num_row_groups))
        row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
        indexes, categorical = _pandas_roles(schema)
    check_width(len(schema))
    places = [j for j, field in enumerate(schema) if not _BARE_INDEX.fullmatch(field.name)]
    if not places or not footer.metadata.num_rows:
        raise NoRowsError("the file has no rows of data")
    names = unique_names([tidy(schema[j].name) for j in places], tally)
    fields = {name: schema[j] for name, j in zip(names, places, strict=True)}
    header = Header(
        names,
        categorical=frozenset(
            name
            for name, field in fields.items()
            if field.name in categorical or pa.types.is_dictionary(field.type)
        ),
        no_inputs={n: "the frame's index" for n, field in fields.items() if field.name in indexes}
        | {n: "lists or records" for n, field in fields.items() if pa.types.is_nested(field.type)},
    )

    def batches(wanted: Collection[str]) -> Iterator[Batch]:
        chosen = {name: j for name, j in zip(names, places, strict=True) if name in wanted}
        chosen, row = chosen or {names[0]: places[0]}, first_row
        with _refusing(path):
            table = database.read_parquet(literal_path(path), hive_partitioning=False)
            kinds = list(map(str, table.types))
            if len(kinds) != len(schema):
                raise ValueError("its footer does not match its columns")
            selected = table.project(", ".join(_selected(j, kinds[j]) for j in chosen.values()))
            height = min(BATCH_CELLS // max(len(chosen), 16), _BATCH_BYTES // max(row_bytes, 1))
            for batch in selected.to_arrow_reader(max(height, 1)):
                yield dict(zip(chosen, batch.columns, strict=True)), row + np.arange(len(batch))
                row += len(batch)

    return OpenFile(header, batches)


def _selected(place: int, kind: str) -> str:
    if _KEPT_TYPES.fullmatch(kind):
        return f"#{place + 1} AS c{place}"
    is_number = re.fullmatch(r'FLOAT|U?HUGEINT|DECIMAL\([\d, ]*\)|"?NULL"?', kind)
    return f"#{place + 1}::{'DOUBLE' if is_number else 'VARCHAR'} AS c{place}"


def _pandas_roles(schema: Any) -> tuple[list[Any], list[Any]]:
    """The columns that were a frame's index, and those that were its categories."""
    try:
        about = schema.pandas_metadata
        categorical = [
            c["field_name"] for c in about["columns"] if c["pandas_type"] == "categorical"
        ]
        return list(about["index_columns"]), categorical
    except (TypeError, KeyError, ValueError):  # the file is from another program
        return [], []


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except (MemoryError, duckdb.OutOfMemoryException):
        raise
    except (duckdb.Error, pa.ArrowException, OSError, ValueError) as error:
        reason = str(error).replace(str(path.absolute()), "it").partition("\n")[0]
        raise ValueError(f"the Parquet file cannot be read: {reason}") from None
