"""The one way that files are written."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Whatever fails, ``path`` holds either what it held before or all of ``data``."""
    given = Path(path)
    if given.exists() and not given.is_file():
        # A rename would destroy a pipe or a device. A folder raises here.
        given.write_bytes(data)
        return
    destination = Path(os.path.realpath(given))
    draft = destination.with_name(f".netsieve-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, destination)
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(error.errno, error.strerror, str(given)) from None
    finally:
        if draft.exists():
            draft.unlink()
