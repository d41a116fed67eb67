"""``netsieve predict``."""

from typing import Any

import click

from .. import dialect, options
from ..outputs import check_outputs, write_text


@click.command()
@options.model
@options.file
@click.option("--out", metavar="FILE", help="Write here instead of to standard output.")
@options.columns("--include", "Copy this column, such as an id, to the output.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@dialect.options
def predict(model: str, file: str, out: str | None, probabilities: bool, **given: Any) -> None:
    """Write a saved network's predictions for a file, as CSV."""
    from ..._base.runtime import runtime_for
    from ..._network import load
    from ..predicting import predictions
    from ..reading import find_all, plain_errors, read_sheet

    out = None if out == "-" else out
    check_outputs({"--out": out}, model, file)
    network, threads = load(model), given["threads"]
    if probabilities and network.classes is None:
        raise ValueError("--probabilities needs a classifier, but this model predicts numbers")
    names = network.input_names
    with plain_errors():
        sheet = read_sheet(file, dialect.dialect_of(given), names, runtime_for(threads).threads)
        copied = find_all(sheet, given["include"], "--include")
        text = predictions(network, sheet, copied, probabilities=probabilities, threads=threads)
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_text(out, text)
