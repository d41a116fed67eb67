"""The files to be written, and their checks before the long work."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.files import write_atomically
from .messages import tell


def check_outputs(outputs: Mapping[str, str | None], *inputs: str) -> None:
    """``outputs`` maps each option to its path, if it was given."""
    earlier: dict[str, str] = {}
    for option, given in outputs.items():
        if given is None:
            continue
        path = Path(os.path.realpath(given))
        if given == "-":
            raise ValueError(f"{option} needs the name of a file, not -")
        if path.is_dir() or given.endswith(("/", os.sep)):
            raise ValueError(f"{option} is {given!r}, a folder; add the file's name")
        if path.is_file() and any(_is_same(path, other) for other in inputs):
            raise ValueError(f"{option} would overwrite the input {given!r}; choose another name")
        if any(_is_among(path, Path(other)) for other in inputs if os.path.isdir(other)):
            raise ValueError(f"{option} would put {given!r} among the input's files; move it out")
        if (other := earlier.setdefault(str(path), option)) != option:
            raise ValueError(f"{other} and {option} are the same file")
        if os.path.exists(given) and not os.path.isfile(given):
            continue  # a pipe or a device
        if not path.parent.is_dir():
            raise ValueError(f"{option} is {given!r}, but its folder does not exist")
        if not all(os.access(place, os.W_OK) for place in (path.parent, path) if place.exists()):
            raise ValueError(f"{option} is {given!r}, which you may not write to")


def _is_among(path: Path, folder: Path) -> bool:
    """Whether the file is one of the folder's table, or would be read with it from now on."""
    from .reading.folder import is_table_name, table_files

    own = table_files(folder)[0]
    parents = {file.parent.resolve() for file in own} | {folder.resolve()}
    if path.is_file() and any(map(path.samefile, own)):
        return True
    return is_table_name(path) and not parents.isdisjoint(path.parents)


def _is_same(path: Path, other: str) -> bool:
    try:
        found = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
    except OSError:
        return False
    return os.path.samestat(path.stat(), found)


def write_text(path: str, text: str) -> None:
    write_atomically(path, text.encode(errors="replace"))
    tell(f"wrote {path}")


def write_network(network: Any, out: str | None, precision: dict[str, str], name: str) -> None:
    if out is None:
        tell("the network was not saved; --out saves it")
        return
    suffix = Path(out).suffix.lower()
    if suffix in (".c", ".h"):
        network.to_c(out, name=name, **precision)
    elif suffix == ".onnx":
        network.to_onnx(out, **precision)
    else:
        network.save(out)
    tell(f"wrote {out}")
