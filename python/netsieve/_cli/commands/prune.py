"""``netsieve prune``."""

import json
import sys

import click

from ..._base.runtime import MOST_THREADS
from .. import options
from ..messages import printable, said, tell
from ..outputs import check_outputs


@click.command()
@options.model
@click.option(
    "--data",
    metavar="FILE",
    required=True,
    help="Calibration data: a .npz file with an array for each of the model's inputs.",
)
@click.option(
    "--keep",
    type=click.FloatRange(0, 1, min_open=True),
    required=True,
    help="The share of the units that stays.",
)
@click.option("--out", metavar="FILE", required=True, help="Write the smaller ONNX model here.")
@click.option("--block", "blocks", multiple=True, metavar="NAME", help="Prune only this block.")
@click.option("--uniform", is_flag=True, help="Give every block one width.")
@click.option(
    "--external-data", is_flag=True, help="Write the weights to OUT.data, as is done past 2 GB."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="By default every core.")
@click.option("--quiet", is_flag=True, help="No notes or progress bars; warnings remain.")
def prune(
    model: str,
    data: str,
    keep: float,
    out: str,
    blocks: tuple[str, ...],
    uniform: bool,
    external_data: bool,
    as_json: bool,
    threads: int | None,
    quiet: bool,
) -> None:
    """Remove units from an ONNX model, and repair it without fine-tuning."""
    from ..._formats.onnx.files import load_onnx

    check_outputs({"--out": out}, model, data)
    full = load_onnx(model)
    from ..._blocks.onnx.files import external_files, needs_external_data, read_batches, write_model
    from ..._blocks.prune import prune_model

    data_path = f"{out}.data" if external_data or needs_external_data(full) else None
    outputs = {"--out": out, "The weights' file": data_path}
    check_outputs(outputs, model, data, *external_files(model))
    result = prune_model(
        full,
        read_batches(data, full),
        keep=keep,
        blocks=blocks or None,
        uniform=uniform,
        n_jobs=threads,
        verbose=sys.stderr.isatty() and not quiet,
    )
    write_model(result.model, out, data_path)
    if as_json:
        facts = {
            "blocks": {
                name: {"full_width": block.full_width, "width": block.width}
                for name, block in result.blocks.items()
            },
            "skipped": result.skipped,
            "n_parameters": result.n_parameters,
            "full_n_parameters": result.full_n_parameters,
            "error": result.error,
            "warnings": said("warning"),
        }
        click.echo(json.dumps(facts, indent=2))
    else:
        click.echo("\n".join(map(printable, str(result).split("\n"))))
    tell(f"wrote {out}" + (f" and {data_path}" if data_path else ""))
