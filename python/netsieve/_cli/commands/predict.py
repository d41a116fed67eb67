"""``netsieve predict``."""

import gzip
import sys
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from .. import dialect, options
from ..messages import tell
from ..outputs import check_outputs


@click.command()
@options.model
@options.file
@click.option(
    "--out",
    metavar="FILE",
    help="Write here instead of to standard output; as Parquet if it ends in .parquet.",
)
@options.columns("--include", "Copy this column, such as an id, to the output.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--std", is_flag=True, help="Add an RBF regressor's standard deviation.")
@options.horizon("A series' steps between two corrections by the file's target; free by default.")
@click.option("--date-format", help="The form of a series' time column, such as %d/%m/%Y.")
@dialect.options
def predict(
    model: str, file: str, out: str | None, probabilities: bool, std: bool, **given: Any
) -> None:
    """Write a saved network's predictions for a file, as CSV or Parquet."""
    from ..._base.files import atomic_file
    from ..._base.runtime import runtime_for
    from ..._data.findings import TableWarning
    from ..._model.model import model_of
    from ..._network import RBFNetwork, load
    from ..._network.series import SeriesNetwork
    from ..predicting import input_batches
    from ..reading import Source, plain_errors
    from ..writing import Columns, predicted, with_copies, write_csv, write_parquet

    out = None if out == "-" else out
    check_outputs({"--out": out}, model, file)
    network, threads = load(model), runtime_for(given["threads"]).threads
    if (given["horizon"] or given["date_format"]) and not isinstance(network, SeriesNetwork):
        raise ValueError("--horizon and --date-format need a network that was fitted with --lags")
    if probabilities and network.classes is None:
        raise ValueError("--probabilities needs a classifier, but this model predicts numbers")
    if std and not (isinstance(network, RBFNetwork) and model_of(network).posterior):
        raise ValueError(
            "--std needs an RBF regressor as it was fitted, such as netsieve rbf saves"
        )

    def batches(source: Source) -> Iterator[Columns]:
        if isinstance(network, SeriesNetwork):
            from ..series.predicting import simulated

            yield simulated(source, network, given, probabilities)
            return
        for sheet, inputs in input_batches(source, network, given, given["include"]):
            made = predicted(network, inputs, probabilities=probabilities, std=std, threads=threads)
            yield with_copies(sheet, given["include"], made)

    suffix = Path(out or "").suffix.lower()
    write = write_parquet if suffix in (".parquet", ".pq") else write_csv
    with plain_errors(), warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # ours name the rows
        source = Source(file, threads)
        try:
            with nullcontext(sys.stdout.buffer) if out is None else atomic_file(out) as output:
                with (
                    gzip.GzipFile("", "wb", 6, output, 0)
                    if suffix == ".gz"
                    else nullcontext(output) as packed
                ):
                    write(packed, batches(source))
                output.flush()
        finally:
            source.tally.say()  # also if the reader of a pipe has had enough
    if out is not None:
        tell(f"wrote {out}")
