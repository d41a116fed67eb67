"""The steps that the fitting commands share."""

import json
import sys
from typing import Any

import click

from . import dialect, options, summary
from .dataset import Dataset, Request, load_dataset
from .findings import Facts
from .messages import printable, tell
from .outputs import check_outputs


def start(given: dict[str, Any]) -> tuple[Dataset, Request]:
    request = options.gather(Request, given)
    if sum(map(bool, (request.time_ordered, request.time_column, request.split_by))) > 1:
        raise click.UsageError("give only one of --time-ordered, --time-column and --split-by")
    if request.date_format and not request.time_column:
        raise click.UsageError("--date-format describes --time-column, which is not given")
    check_outputs({"--out": given.get("out"), "--report": given["report"]}, request.file)
    return load_dataset(request, dialect.dialect_of(given)), request


def shows_progress(given: dict[str, Any]) -> bool:
    return sys.stderr.isatty() and not given["quiet"]


def save(network: Any, path: str | None) -> None:
    if path is None:
        tell("the network was not saved; --out saves it")
    else:
        network.save(path)
        tell(f"wrote {path}")


def show(given: dict[str, Any], facts: Facts, table: str, *paragraphs: str) -> None:
    if given["as_json"]:
        click.echo(json.dumps(facts, indent=2, allow_nan=False))
    else:
        subject = printable(summary.subject(facts))
        click.echo("\n\n".join([subject, table, summary.method(facts), *paragraphs]))
