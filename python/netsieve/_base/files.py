"""The one way that files are written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Whatever fails, ``path`` holds either what it held before or all that was written."""
    given = Path(path)
    if given.exists() and not given.is_file():
        # A rename would destroy a pipe or a device. A folder raises here.
        with given.open("wb") as file:
            yield file
        return
    destination = Path(os.path.realpath(given))
    draft = destination.with_name(f".netsieve-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, destination)
    except OSError as error:
        if str(error.filename) != str(draft):
            raise
        raise OSError(error.errno, error.strerror, str(given)) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)
