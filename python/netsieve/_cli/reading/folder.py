"""Which files of a folder hold its table, and what their paths add to it."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from ..._data.cells import listed

# A folder's table is the files of the first kind that it has.
_KINDS = ((".parquet", ".pq", ".parq"), (".csv", ".tsv"), (".xlsx",), (".data", ".dat", ".txt"))
# Marks of success, checksums, metadata and Excel's locks.
_HIDDEN = (".", "_", "~$")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def table_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """At any depth, with part-2 before part-10; and the files that are passed over."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        found += [Path(parent, name) for name in names if not name.startswith(_HIDDEN)]
    found.sort(key=_natural)
    for endings in _KINDS:
        fits = [path.name.lower().removesuffix(".gz").endswith(endings) for path in found]
        if any(fits):
            return (
                [path for path, fit in zip(found, fits, strict=True) if fit],
                [path for path, fit in zip(found, fits, strict=True) if not fit],
            )
    raise ValueError(f"the folder has no file that ends in {listed(k[0] for k in _KINDS)}")


def partition(relative: Path) -> dict[str, str]:
    """The columns that Hive, Spark and pandas keep in folders' names, as in year=2024."""
    pairs = (part.partition("=") for part in relative.parent.parts)
    return {
        unquote(name): "" if value == _HIVE_NULL else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }


def _natural(path: Path) -> tuple[str, Path]:
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), path.as_posix()), path


def _raise(error: OSError) -> None:
    raise error
