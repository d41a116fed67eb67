"""The one way that files are written."""

import os
import shutil
import signal
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


class _Terminated(BaseException):
    pass


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """SIGTERM still ends the process, but only after the ``finally`` clauses in this block have
    run. An application's own handler is left alone."""

    def unwind(*_: object) -> None:
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # process 1 ignores the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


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
    with unwinding_on_sigterm():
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


@contextmanager
def atomic_folder(path: str | os.PathLike[str], outdated: Sequence[str]) -> Iterator[Path]:
    """A folder to fill, which then takes the place of ``path``. Whatever was there stays, unless
    it is written anew or matches one of the ``outdated`` patterns."""
    destination = Path(os.path.realpath(path))
    if destination.exists() and not destination.is_dir():
        raise ValueError(f"{os.fspath(path)!r} is a file, where a folder is to be written")
    draft, old = (destination.with_name(f".netsieve-{os.urandom(8).hex()}.tmp") for _ in range(2))
    with unwinding_on_sigterm():
        try:
            draft.mkdir()
            yield draft
            if destination.exists():
                stale = shutil.ignore_patterns(*outdated)(destination, os.listdir(destination))
                _link_missing(destination, draft, stale)
                shutil.copymode(destination, draft)
                destination.rename(old)
            draft.rename(destination)
        finally:
            if old.exists() and not destination.exists():
                old.rename(destination)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _link_missing(source: Path, target: Path, but: Collection[str] = ()) -> None:
    for entry in (entry for entry in source.iterdir() if entry.name not in but):
        if entry.is_dir() and not entry.is_symlink():
            (target / entry.name).mkdir(exist_ok=True)
            _link_missing(entry, target / entry.name)
        elif not (target / entry.name).exists():
            os.link(entry, target / entry.name, follow_symlinks=False)
