"""``netsieve export``."""

from pathlib import Path

import click

from .. import options
from ..messages import tell
from ..outputs import check_outputs

_FORMATS = {".onnx": "onnx", ".c": "c", ".h": "c"}


@click.command()
@options.model
@click.option("--out", metavar="FILE", help="Write here. Without it, C goes to standard output.")
@click.option(
    "--format", "kind", type=click.Choice(["onnx", "c"]), help="By default, as --out ends."
)
@click.option("--name", default="netsieve", help="What the C file's symbols start with.")
def export(model: str, out: str | None, kind: str | None, name: str) -> None:
    """Turn a saved network into ONNX, or into one C file."""
    from ..._network import load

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
    tell(f"wrote {out}")
