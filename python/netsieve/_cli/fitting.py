"""The steps that the fitting commands share."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from .._page.page import WORDS, Table
from .._report import verdict
from .._report.errors import Facts
from .._validation.plan import LEAST_ROWS
from . import dialect, options
from .dataset import Dataset, load_dataset
from .messages import printable
from .outputs import check_outputs
from .request import Request

ROW_NUMBERS = "Rows are numbered as a spreadsheet shows the file."
_WIDEST_COLUMN = 40


def start(given: dict[str, Any]) -> tuple[Dataset, Request]:
    request = options.gather(Request, given)
    if sum(map(bool, (request.time_ordered, request.time_column, request.split_by))) > 1:
        raise click.UsageError("give only one of --time-ordered, --time-column and --split-by")
    if request.date_format and not request.time_column:
        raise click.UsageError("--date-format describes --time-column, which is not given")
    check_outputs(
        {"--out": given.get("out"), "--report": given["report"]},
        request.file,
        *filter(None, [given.get("model")]),
    )
    data = load_dataset(request, dialect.dialect_of(given))
    if (left := len(data.X) * (1 - request.test_size)) < LEAST_ROWS:
        raise ValueError(f"only {left:.0f} row(s) are left to fit; lower --test-size")
    return data, request


def shows_progress(given: dict[str, Any]) -> bool:
    return sys.stderr.isatty() and not given["quiet"]


def title_of(request: Request) -> str:
    return "standard input" if request.file == "-" else Path(request.file).name


def show(given: dict[str, Any], facts: Facts, table: Table, *paragraphs: list[str]) -> None:
    if given["as_json"]:
        click.echo(json.dumps(facts, indent=2, allow_nan=False))
        return
    blocks = [[verdict.subject(facts)], aligned(table), verdict.method(facts).split("\n")]
    click.echo("\n\n".join("\n".join(map(printable, b)) for b in (*blocks, *paragraphs)))


def aligned(table: Table) -> list[str]:
    rows = [list(map(printable, row)) for row in table]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    sides = ["<" if header in WORDS else ">" for header in table[0]]
    return ["  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in rows]
