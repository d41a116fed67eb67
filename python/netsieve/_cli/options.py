"""The options that several commands share."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

_T = TypeVar("_T")
_Command = TypeVar("_Command", bound=Callable[..., Any])


def gather(kind: type[_T], given: dict[str, Any]) -> _T:
    """The dataclass whose fields are named after options. A command may lack some."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: given[name] for name in names & given.keys()})


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _finite(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("give a finite number")
    return value


def columns(flag: str, text: str, **more: Any) -> Callable[[_Command], _Command]:
    return click.option(flag, multiple=True, metavar="COLUMN", help=text, **more)


def _number(flag: str, kind: click.FloatRange, text: str, **more: Any) -> Any:
    return click.option(flag, type=kind, callback=_finite, metavar="NUMBER", help=text, **more)


file = click.argument("file", type=click.Path(exists=True, allow_dash=True))
model = click.argument("model", type=click.Path(exists=True, dir_okay=False))

fitting = together(
    file,
    columns("--target", "What to predict.", required=True),
    click.option(
        "--task",
        type=click.Choice(["auto", "regression", "classification"]),
        default="auto",
        help="auto classifies text and two-valued targets.",
    ),
    click.option(
        "--labels",
        type=click.Choice(["exact", "ignore-case"]),
        help="Whether Yes and yes are two classes, or one. With exact, NA is one too.",
    ),
    columns("--ignore", "Leave this column out."),
    columns("--keep", "Never drop this column."),
    columns("--categorical", "Read this column as categories."),
    _number(
        "--test-size",
        click.FloatRange(0, 1, min_open=True, max_open=True),
        "The share of rows kept for the test.",
        default=0.2,
    ),
    click.option("--time-ordered", is_flag=True, help="Test on the file's last rows."),
    click.option("--time-column", metavar="COLUMN", help="Test on the latest rows by this column."),
    click.option("--date-format", help="The time column's form, such as %d/%m/%Y."),
    click.option("--split-by", metavar="COLUMN", help="Test on unseen values of this column."),
    click.option(
        "--max-rows",
        type=click.IntRange(100),
        help="Fit on a sample of at most this many rows. By default, 10 million cells' worth.",
    ),
    click.option("--extrapolate", is_flag=True, help="Do not clip inputs to their usual range."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The random seed."),
    click.option("--report", metavar="FILE", help="Also write an HTML report."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)

choosing = together(
    _number("--max-drop", click.FloatRange(0), "The performance that may be lost.", default=0.01),
    click.option("--group", multiple=True, metavar="NAME=A,B", help="Columns that go together."),
    click.option("--cost", multiple=True, metavar="COLUMN=N", help="An input's cost, if not 1."),
    _number("--budget", click.FloatRange(0, min_open=True), "The most the kept inputs may cost."),
    click.option(
        "--model",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False),
        help="Start from this saved network or ONNX model.",
    ),
    click.option("--unseen", is_flag=True, help="--model was fitted on no row of this file."),
    click.option(
        "--scoring", metavar="NAME", help="A scikit-learn scorer, for --max-drop's units."
    ),
    click.option(
        "--loss",
        type=click.Choice(["squared_error", "absolute_error"]),
        default="squared_error",
        help="What a regression minimises.",
    ),
    click.option(
        "--target-transform",
        type=click.Choice(["log", "log1p"]),
        help="Fit this function of the target.",
    ),
)

DTYPES = ("float64", "float32", "int16", "int8")
significance = click.option("--significance", is_flag=True, help="Add a p-value for each input.")
processor = click.option(
    "--processor",
    type=click.Choice(["cortex-m0", "cortex-m4f"]),
    default="cortex-m0",
    help="The one whose flash is counted.",
)


def _steps(_context: click.Context, _option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "free":
        return text and "free"
    if not text.isdecimal() or not int(text):
        raise click.BadParameter("give a number of steps, or the word free")
    return int(text)


def horizon(text: str) -> Callable[[_Command], _Command]:
    return click.option("--horizon", callback=_steps, metavar="N|free", help=text)


series = together(
    click.option(
        "--lags",
        multiple=True,
        metavar="[COLUMN=]N",
        help="Model signals over time: offer each at lags 0 to N, or at a list such as 0,2,8.",
    ),
    click.option(
        "--target-lags", metavar="N", help="Offer the target at lags 1 to N, or at a list."
    ),
    horizon("The steps for which the network runs on its own predictions; 1 by default."),
    click.option("--runs", metavar="COLUMN", help="The column that names separate recordings."),
)
