"""The options that say how a file is to be read."""

import codecs
from dataclasses import dataclass
from typing import Any

import click

from .._base.runtime import MOST_THREADS
from .options import gather, together

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Dialect:
    """What the user has said about the file. None leaves it to be worked out."""

    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip: int = 0
    missing: tuple[str, ...] = ()


def dialect_of(given: dict[str, Any]) -> Dialect:
    decimal, thousands = given["decimal"], given["thousands"]
    if thousands is not None and thousands == decimal:
        raise click.UsageError("--decimal and --thousands must differ")
    implied = {",": ".", ".": ",", None: None}[thousands]
    return gather(Dialect, given | {"decimal": decimal or implied})


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    mark = text and _NAMED_DELIMITERS.get(text, text)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space")
    return mark


def _encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown; try cp1252 or utf-16") from None
    return name


options = together(
    click.option("--delimiter", callback=_delimiter, help="A character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--thousands", type=click.Choice([".", ","]), help="The mark between thousands."),
    click.option("--encoding", default="utf-8", callback=_encoding, help="The text's encoding."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--skip", type=click.IntRange(0), default=0, help="Lines to skip at the top."),
    click.option("--missing", multiple=True, help="Another spelling of a gap, such as -999."),
    click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="By default every core."),
    click.option("--quiet", is_flag=True, help="No notes or progress bars; warnings remain."),
)
