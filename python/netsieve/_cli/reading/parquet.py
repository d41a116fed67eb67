"""Parquet, in its own types."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._data.cells import tidy
from .arrow import Array
from .header import Batch, Header, NoRowsError, OpenFile, check_width, unique_names
from .tally import Tally

BATCH_CELLS = 2**21
_BATCH_BYTES = 2**26  # of the file, unpacked; this binds where cells are long
# What pandas and Dask call an index that has no name.
_BARE_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read_parquet(path: Path, threads: int, tally: Tally, first_row: int) -> OpenFile:
    with _refusing(), path.open("rb") as file:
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
        stored = {fields[name].name for name in wanted if name in fields} or {fields[names[0]].name}
        # Arrow gives every column of a name, so repeated names come in their order.
        chosen, row = [name for name in names if fields[name].name in stored], first_row
        height = min(BATCH_CELLS // max(len(chosen), 16), _BATCH_BYTES // max(row_bytes, 1))
        order = {name: at for at, name in enumerate(stored)}
        chosen.sort(key=lambda name: order[fields[name].name])
        # With a buffer, a large row group is not read whole.
        with _refusing(), pa.OSFile(str(path)) as file:
            reader = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            for batch in reader.iter_batches(max(height, 1), None, list(order), threads > 1):
                columns = dict(zip(chosen, map(_plain, batch.columns), strict=True))
                yield columns, row + np.arange(len(batch))
                row += len(batch)

    return OpenFile(header, batches)


def _plain(cells: Array) -> Array:
    """The same values, with one layout for text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    return cells.cast(pa.string()) if cells.type in (pa.large_string(), pa.string_view()) else cells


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
def _refusing() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ValueError(f"the Parquet file cannot be read: {error}") from None
