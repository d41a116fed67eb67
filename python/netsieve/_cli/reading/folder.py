"""Which files of a folder hold its table, and what their paths add to it."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

# A folder's table is the files of the first kind that it has.
_KINDS = (
    re.compile(r"\.(parquet|pq|parq)(\.gz(ip)?)?$", re.IGNORECASE),
    re.compile(r"\.[ct]sv(\.(gz|bz2|xz))?$", re.IGNORECASE),
    re.compile(r"\.(xls[xmb]?|ods)$", re.IGNORECASE),
    re.compile(r"\.(data?|txt)(\.(gz|bz2|xz))?$", re.IGNORECASE),
)
# Marks of success, checksums, metadata and Excel's locks; but _year=2024 is a partition.
_HIDDEN = re.compile(r"\.|~\$|_[^=]*$")
# These keep the files of deleted rows too, and only their logs tell which those are.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_table_name(path: Path) -> bool:
    return any(kind.search(path.name) for kind in _KINDS)


def table_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """At any depth, with part-2 before part-10; and the files that are passed over."""
    root = folder.resolve()
    while "=" in root.name or root.name == "data":  # it may be a part of such a table
        root = root.parent
        _refuse_logs(root)
    # Of two ways to one file, the one through no link is kept.
    paths = sorted(
        _walk(folder, ()),
        key=lambda path: path.resolve() == folder.resolve() / path.relative_to(folder),
    )
    found = sorted({path.resolve(): path for path in paths}.values(), key=_natural)
    for kind in _KINDS:
        if own := [path for path in found if kind.search(path.name)]:
            return own, [path for path in found if not kind.search(path.name)]
    raise ValueError("the folder has no file that ends in .parquet, .csv, .xlsx or .data")


def partition(relative: Path) -> dict[str, str]:
    """The columns that Hive, Spark and pandas keep in folders' names, as in year=2024."""
    pairs = (part.partition("=") for part in relative.parent.parts)
    return {
        unquote(name): "" if value == _HIVE_NULL else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, unless they lead back up."""
    if any(parent.is_relative_to(folder.resolve()) for parent in above):
        return
    _refuse_logs(folder)
    for path in sorted(folder.iterdir()):
        if _HIDDEN.match(path.name):
            continue
        if not path.exists():
            raise ValueError(f"{str(path)!r} is a link to nothing; mend it or remove it")
        yield from _walk(path, (*above, folder.resolve())) if path.is_dir() else [path]


def _refuse_logs(folder: Path) -> None:
    for pattern, kind in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{str(folder)!r} is a table of {kind}, whose files may hold deleted rows; export "
                "its current rows as plain Parquet"
            )


def _natural(path: Path) -> tuple[str, Path]:
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), path.as_posix()), path
