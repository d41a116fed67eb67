"""The options that say how a file is to be read, and how a model remembers them."""

import codecs
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import click
from click.core import ParameterSource

from .._base.runtime import MOST_THREADS
from .options import gather, together

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_MOST_SKIPPED = 2**31 - 1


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
    quotes: bool | None = None
    sheet: str | None = None
    is_mark_given: bool = False  # for this file, and not just remembered by a model

    @cached_property
    def gaps(self) -> frozenset[str]:
        """``missing``, as cells are compared with it."""
        from .._data.cells import tidy

        return frozenset(tidy(text).lower() for text in self.missing)


def dialect_of(given: dict[str, Any]) -> Dialect:
    decimal, thousands = given["decimal"], given["thousands"]
    if thousands is not None and thousands == decimal:
        raise click.UsageError("--decimal and --thousands must differ")
    implied = {",": ".", ".": ",", None: None}[thousands]
    mark = decimal or implied
    return gather(Dialect, given | {"decimal": mark, "is_mark_given": bool(mark)})


def remembering(network: Any, dialect: Dialect) -> Any:
    """The network, with the options that its file was read by."""
    from .._model.model import Model
    from .._model.series.model import SeriesModel
    from .._network import network_of
    from .._network.ends import ends_of
    from .._network.quantized import quantized_network_of
    from .._network.series import series_network_of

    usual = asdict(Dialect())
    reading = {
        key: list(value) if key == "missing" else value
        for key, value in asdict(dialect).items()
        if key in _IS_VALID and value != usual[key]
    }
    model = replace(ends_of(network), reading=reading)
    if isinstance(model, SeriesModel):
        return series_network_of(model)
    return network_of(model) if isinstance(model, Model) else quantized_network_of(model)


def dialects_for(given: dict[str, Any], reading: dict[str, Any]) -> Iterator[tuple[Dialect, str]]:
    """The ways to read a file for a model, to be tried in turn, each with the flags that it takes
    from the model's ``reading``. The user's own options always hold.

    The file may be like the model's first or not. ``--skip`` waits until it is needed, since it
    would drop rows from a file with no title and no header."""
    own, context = dialect_of(given), click.get_current_context()
    typed = {k for k in _IS_VALID if context.get_parameter_source(k) == ParameterSource.COMMANDLINE}
    typed |= {"decimal", "thousands"} if own.decimal else set()
    stored = {k: v for k, v in _checked(reading).items() if k == "missing" or k not in typed}
    for keys in dict.fromkeys(
        (tuple(k for k in stored if k != "skip"), tuple(stored), tuple({"missing"} & set(stored)))
    ):
        taken = {key: stored[key] for key in keys}
        missing = (*taken.get("missing", ()), *own.missing)
        yield replace(replace(own, **taken), missing=missing), _as_flags(taken)


def _is_delimiter(mark: object) -> bool:
    return isinstance(mark, str) and len(mark) == 1 and mark not in '"\r\n\0'


def _is_encoding(name: Any) -> bool:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, TypeError, ValueError):
        return False
    return True


_IS_VALID: dict[str, Callable[[Any], bool]] = {
    "delimiter": _is_delimiter,
    "decimal": lambda mark: mark in (".", ","),
    "thousands": lambda mark: mark in (".", ","),
    "encoding": _is_encoding,
    "header": lambda flag: isinstance(flag, bool),
    "skip": lambda count: type(count) is int and 0 <= count <= _MOST_SKIPPED,
    "missing": lambda texts: isinstance(texts, list) and all(isinstance(t, str) for t in texts),
    "quotes": lambda flag: isinstance(flag, bool),
    "sheet": lambda name: isinstance(name, str),
}


def _checked(reading: dict[str, Any]) -> dict[str, Any]:
    """A saved model may have been edited."""
    for key, value in reading.items():
        if key not in _IS_VALID or not _IS_VALID[key](value):
            raise ValueError(f"the model is damaged: its reading option {key!r} is {value!r:.40}")
    if "thousands" in reading and {reading["thousands"], reading.get("decimal")} != {".", ","}:
        raise ValueError("the model is damaged: its decimal and thousands marks do not differ")
    return reading


def _as_flags(reading: dict[str, Any]) -> str:
    words = []
    for key, value in reading.items():
        if isinstance(value, bool):
            words.append(f"--{'no-' * (not value)}{key}")
        else:
            for item in value if isinstance(value, list) else [value]:
                words += [f"--{key}", str(item)]
    return shlex.join(words)


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    mark = text and _NAMED_DELIMITERS.get(text, text)
    if mark is not None and not _is_delimiter(mark):
        raise click.BadParameter("give one character, or the word tab or space")
    return mark


def _encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    if not _is_encoding(name):
        raise click.BadParameter(f"{name!r} is unknown; try cp1252 or utf-16")
    return name


options = together(
    click.option("--delimiter", callback=_delimiter, help="A character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--thousands", type=click.Choice([".", ","]), help="The mark between thousands."),
    click.option("--encoding", default="utf-8", callback=_encoding, help="The text's encoding."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--quotes/--no-quotes", default=None, help='Whether " encloses a cell.'),
    click.option(
        "--skip",
        type=click.IntRange(0, _MOST_SKIPPED),
        metavar="COUNT",
        default=0,
        help="Lines to skip at the top.",
    ),
    click.option("--missing", multiple=True, help="Another spelling of a gap, such as -999."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number."),
    click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="By default every core."),
    click.option("--quiet", is_flag=True, help="No notes or progress bars; warnings remain."),
)
