"""Loaders for the papers' real data, which is not shipped."""

import gzip
import os
import re
import zlib
from pathlib import Path

import numpy as np

from .._base.checks import as_floats
from .._base.types import Floats

BOSTON_INPUTS = ("CRIM", "NOXSQ", "RM", "RAD", "TAX", "LSTAT")
_BOSTON_COLUMNS = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT MEDV"
_BOSTON_USED = ("CRIM", "NOX", "RM", "RAD", "TAX", "LSTAT", "MEDV")
_OPENML_IDS = {"boston": 531, "kin-8nm": 189, "pumadyn-8nh": 225, "pumadyn-32nh": 44981}
_DELVE_NAME = re.compile(r"(?:kin|pumadyn)-(8|32)[fn][mh]")
_FILE_NAMES = ("{}.csv", "{}.data", "{}/Dataset.data")


def load_boston(path: str | os.PathLike[str] | None = None) -> tuple[Floats, Floats]:
    """The six inputs of Boston housing that the first paper uses (``BOSTON_INPUTS``), and the
    median value of homes.

    Parameters
    ----------
    path : file or folder, optional
        A table that either names its columns or holds the usual 14 in order, or a folder with
        ``boston.csv`` or ``boston.data``, gzipped or not. By default the data comes from OpenML.
    """
    source, header, table = _load("boston", path)
    names = [name.upper() for name in header] or _BOSTON_COLUMNS.split()
    if len(names) != table.shape[1] or not set(_BOSTON_USED) <= set(names):
        raise ValueError(
            f"{source} is not Boston housing: it needs the columns {', '.join(_BOSTON_USED)}, or "
            "all 14 without a header"
        )
    chosen = table[:, [names.index(name) for name in _BOSTON_USED]]
    chosen[:, 1] **= 2
    return _inputs_and_target(chosen)


def load_delve(name: str, path: str | os.PathLike[str] | None = None) -> tuple[Floats, Floats]:
    """A set of DELVE's kin or pumadyn family.

    Parameters
    ----------
    name : str
        Such as "kin-8nm" or "pumadyn-32fh".
    path : file or folder, optional
        A table with the target last, or a folder with ``NAME.csv``, ``NAME.data`` or DELVE's own
        ``NAME/Dataset.data``, gzipped or not. By default the data comes from OpenML, where
        netsieve knows "kin-8nm", "pumadyn-8nh" and "pumadyn-32nh".
    """
    if not isinstance(name, str) or not (match := _DELVE_NAME.fullmatch(name)):
        raise ValueError(f"name must be like 'kin-8nm' or 'pumadyn-32fh', got {name!r}")
    source, _, table = _load(name, path)
    if table.shape[1] != int(match[1]) + 1:
        raise ValueError(
            f"{source} has {table.shape[1]} columns, but {name} has {match[1]} inputs and a target"
        )
    return _inputs_and_target(table)


def _inputs_and_target(table: Floats) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].copy()


def _load(name: str, path: str | os.PathLike[str] | None) -> tuple[str, list[str], Floats]:
    """Where the table came from, its header if it has one, and its values."""
    if path is None:
        return f"OpenML's {name}", *_fetch(name)
    file = _find(name, Path(path))
    return str(file), *_read(file)


def _find(name: str, path: Path) -> Path:
    if not path.is_dir():
        return path
    names = [pattern.format(name) for pattern in _FILE_NAMES]
    for file in (path / (stem + suffix) for stem in names for suffix in ("", ".gz")):
        if file.is_file():
            return file
    raise FileNotFoundError(f"{path} holds none of {', '.join(names)}, gzipped or not")


def _read(file: Path) -> tuple[list[str], Floats]:
    """Numbers between commas or spaces, perhaps under a header."""
    content = file.read_bytes()
    try:
        text = (gzip.decompress(content) if file.suffix == ".gz" else content).decode("utf-8-sig")
        lines = [line for line in text.replace('"', "").splitlines() if line.strip()]
        delimiter = "," if lines and "," in lines[0] else None
        has_header = bool(lines) and re.search(r"[A-DF-Za-df-z]", lines[0]) is not None
        if len(lines) <= has_header:
            raise ValueError("it has no rows")
        header = [name.strip() for name in lines[0].split(delimiter)] if has_header else []
        table = np.loadtxt(lines[has_header:], delimiter=delimiter, ndmin=2)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{file} is not a table of numbers: {error}") from None
    return header, as_floats(str(file), table)


def _fetch(name: str) -> tuple[list[str], Floats]:
    from sklearn.datasets import fetch_openml

    if name not in _OPENML_IDS:
        raise ValueError(
            f"OpenML has no copy of {name} that netsieve knows; download it from DELVE, and "
            "pass path"
        )
    try:
        # A frame keeps the values of Boston's nominal RAD, where an array would hold its codes.
        found = fetch_openml(data_id=_OPENML_IDS[name], as_frame=True)
    except OSError as error:
        raise OSError(f"could not fetch {name} from OpenML ({error}); pass path") from error
    header = [*found.feature_names, *found.target_names]
    return header, as_floats(name, found.frame[header].astype(float))
