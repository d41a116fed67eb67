"""The group of commands, and how their failures reach the user."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

import click

from .._base.files import unwinding_on_sigterm
from .._base.runtime import NoRoomError
from .._core import __version__
from .commands.export import export
from .commands.predict import predict
from .commands.prune import prune
from .commands.rank import rank
from .commands.rbf import rbf
from .commands.shrink import shrink
from .messages import printable, warn_of


@click.group(
    commands=[rank, shrink, rbf, predict, export, prune],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, message="netsieve %(version)s")
def netsieve() -> None:
    """Find the columns and neurons that a neural network needs.

    FILE is CSV or TSV (gzipped or not), Parquet, an Excel workbook, a folder of such files, or -
    for standard input. A COLUMN is a name, or a number from 1 (-1 is the last). For several,
    repeat the option or use commas.
    """


def run(arguments: Sequence[str] | None) -> int:
    """Every failure that a user can cause becomes one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with unwinding_on_sigterm(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_of(message)
            netsieve.main(arguments, "netsieve", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted", 130)
    except MemoryError as error:
        is_ours = isinstance(error, NoRoomError)
        return _fail(
            str(error) if is_ours else "there is not enough memory; use fewer rows or columns"
        )
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except (ValueError, TypeError, ImportError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str, status: int = 1) -> int:
    click.echo(f"error: {printable(' '.join(message.splitlines()))}", err=True)
    return status
