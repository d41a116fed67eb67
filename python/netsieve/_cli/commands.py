"""The commands, and how their failures reach the user."""

import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import duckdb

from .._core import __version__
from .._files import write_atomically
from .._runtime import runtime_for
from .._storage import load
from . import options, report, summary
from .dataset import Dataset, Request, find_all, load_dataset
from .findings import Facts, Wishes, fit_rbf, select, warn_of_drop
from .messages import printable, warn
from .outputs import check_outputs
from .predicting import predictions
from .reading import read_sheet

_FORMATS = {".onnx": "onnx", ".c": "c", ".h": "c"}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="netsieve %(version)s")
def netsieve() -> None:
    """Find the columns and neurons that a neural network needs.

    FILE is CSV, TSV, either of them gzipped, Parquet, or - for standard input. A COLUMN is a name,
    or a number from 1 (-1 is the last). For several, repeat the option or use commas.
    """


@netsieve.command()
@options.fitting
@options.choosing
@options.reading
def rank(**given: Any) -> None:
    """List a file's columns, the most needed first."""
    data, request = _start(given)
    found = select(data, request, options.gather(Wishes, given), _shows_progress(given))
    facts = {key: value for key, value in found.facts.items() if key != "network"}
    if given["report"]:
        _write(given["report"], report.of_selection(found, facts))
    table = summary.as_text(summary.ranking_table(facts), left=(1, -1))
    advice = f"{summary.verdict(facts)} {summary.price(facts, summary.chosen_performance(facts))}"
    _show(given, facts, table, summary.ranking_key(facts), printable(advice))


@netsieve.command()
@options.fitting
@options.saving
@options.choosing
@options.reading
def shrink(**given: Any) -> None:
    """Train a network with only the columns and units that it needs."""
    data, request = _start(given)
    found = select(data, request, options.gather(Wishes, given), _shows_progress(given))
    facts = found.facts
    warn_of_drop(facts)
    _save(found.result.network, given["out"])
    if given["report"]:
        _write(given["report"], report.of_selection(found, facts))
    advice = f"{summary.verdict(facts)} {summary.price(facts, facts['network']['performance'])}"
    _show(given, facts, summary.as_text(summary.networks_table(facts), (0,)), printable(advice))


@netsieve.command()
@options.fitting
@options.saving
@click.option(
    "--neurons", type=click.IntRange(1), help="Use this many; by default, the best number."
)
@click.option("--max-neurons", type=click.IntRange(1), default=50, help="The most to consider.")
@click.option(
    "--strategy",
    type=click.Choice(["forward", "sffs", "swap"]),
    default="sffs",
    help="How to search, from the quickest to the most thorough.",
)
@options.reading
def rbf(neurons: int | None, max_neurons: int, strategy: str, **given: Any) -> None:
    """Fit a radial basis function network with few neurons."""
    data, request = _start(given)
    sizes = {"n_neurons": neurons or "auto", "max_neurons": max(max_neurons, neurons or 1)}
    model, facts = fit_rbf(data, request, _shows_progress(given), strategy=strategy, **sizes)
    _save(model.network_, given["out"])
    if given["report"]:
        _write(given["report"], report.of_rbf(model, facts))
    _show(given, facts, summary.as_text(summary.networks_table(facts), (0,)))


@netsieve.command()
@options.model
@options.file
@click.option("--out", metavar="FILE", help="Write here instead of to standard output.")
@options.columns("--include", "Copy this column, such as an id, to the output.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@options.reading
def predict(model: str, file: str, out: str | None, probabilities: bool, **given: Any) -> None:
    """Write a saved network's predictions for a file, as CSV."""
    out = None if out == "-" else out
    check_outputs({"--out": out}, model, file)
    network, threads = load(model), given["threads"]
    if probabilities and network.classes is None:
        raise ValueError("--probabilities needs a classifier, but this model predicts numbers")
    names = network.input_names
    sheet = read_sheet(file, options.dialect_of(given), names, runtime_for(threads).threads)
    copied = find_all(sheet, given["include"], "--include")
    text = predictions(network, sheet, copied, probabilities=probabilities, threads=threads)
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        _write(out, text)


@netsieve.command()
@options.model
@click.option("--out", metavar="FILE", help="Write here. Without it, C goes to standard output.")
@click.option(
    "--format", "kind", type=click.Choice(["onnx", "c"]), help="By default, as --out ends."
)
@click.option("--name", default="netsieve", help="What the C file's symbols start with.")
def export(model: str, out: str | None, kind: str | None, name: str) -> None:
    """Turn a saved network into ONNX, or into one C file."""
    kind = kind or _FORMATS.get(Path(out or "").suffix.lower())
    if kind is None or (kind == "onnx" and out is None):
        raise click.UsageError("give --out a file that ends in .onnx or .c, or pass --format c")
    check_outputs({"--out": out}, model)
    network = load(model)
    if out is None:
        click.echo(network.to_c(name=name), nl=False)
        return
    if kind == "onnx":
        network.to_onnx(out)
    else:
        network.to_c(out, name=name)
    _tell(f"wrote {out}")


def run(arguments: Sequence[str] | None) -> int:
    """Every failure that a user can cause becomes one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            netsieve.main(arguments, "netsieve", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted", 130)
    except (MemoryError, duckdb.OutOfMemoryException):
        return _fail("there is not enough memory; use fewer rows or columns")
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except (ValueError, TypeError, ImportError, duckdb.Error) as error:
        return _fail(str(error))
    except RuntimeError as error:
        if not isinstance(error.__cause__, KeyboardInterrupt):  # as DuckDB reports Ctrl-C
            raise
        return _fail("interrupted", 130)
    return 0


def _fail(message: str, status: int = 1) -> int:
    click.echo(f"error: {printable(' '.join(message.splitlines()))}", err=True)
    return status


def _start(given: dict[str, Any]) -> tuple[Dataset, Request]:
    request = options.gather(Request, given)
    if sum(map(bool, (request.time_ordered, request.time_column, request.split_by))) > 1:
        raise click.UsageError("give only one of --time-ordered, --time-column and --split-by")
    if request.date_format and not request.time_column:
        raise click.UsageError("--date-format describes --time-column, which is not given")
    check_outputs({"--out": given.get("out"), "--report": given["report"]}, request.file)
    return load_dataset(request, options.dialect_of(given)), request


def _shows_progress(given: dict[str, Any]) -> bool:
    return sys.stderr.isatty() and not given["quiet"]


def _save(network: Any, path: str | None) -> None:
    if path is None:
        _tell("the network was not saved; --out saves it")
    else:
        network.save(path)
        _tell(f"wrote {path}")


def _write(path: str, text: str) -> None:
    write_atomically(path, text.encode(errors="replace"))
    _tell(f"wrote {path}")


def _tell(text: str) -> None:
    if not click.get_current_context().params.get("quiet"):
        click.echo(printable(text), err=True)


def _show(given: dict[str, Any], facts: Facts, table: str, *paragraphs: str) -> None:
    if given["as_json"]:
        click.echo(json.dumps(facts, indent=2, allow_nan=False))
    else:
        subject = printable(summary.subject(facts))
        click.echo("\n\n".join([subject, table, summary.method(facts), *paragraphs]))
