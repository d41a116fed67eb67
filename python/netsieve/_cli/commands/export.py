"""``netsieve export``."""

from pathlib import Path
from typing import Any

import click

from .. import dialect, options
from ..messages import printable, tell
from ..outputs import check_outputs

_FORMATS = {".onnx": "onnx", ".c": "c", ".h": "c"}
_INTEGERS = ("int16", "int8")


@click.command()
@options.model
@click.option("--out", metavar="FILE", help="Write here. Without it, C goes to standard output.")
@click.option(
    "--format", "kind", type=click.Choice(["onnx", "c"]), help="By default, as --out ends."
)
@click.option("--name", default="netsieve", help="What the C file's symbols start with.")
@click.option(
    "--dtype",
    type=click.Choice(options.DTYPES),
    help="The arithmetic; float64 by default. Integers are for C, and need --data.",
)
@click.option(
    "--data",
    metavar="FILE",
    type=click.Path(exists=True, allow_dash=True),
    help="Typical rows, which set the integers' scales and measure the error.",
)
@options.processor
@click.option("--header-file", is_flag=True, help="Write a C header beside the source.")
@click.option("--self-test", is_flag=True, help="Add a C function that checks known answers.")
@dialect.options
def export(model: str, out: str | None, kind: str | None, data: str | None, **given: Any) -> None:
    """Turn a saved network into ONNX, or into C in floating point or integers."""
    from ..._formats.c.write import header_path
    from ..._network import Network, load
    from ..._network.series import SeriesNetwork
    from ..exporting import error_report, export_c, size_report

    kind = kind or _FORMATS.get(Path(out or "").suffix.lower())
    if kind is None or (kind == "onnx" and out is None):
        raise click.UsageError("give --out a file that ends in .onnx or .c, or pass --format c")
    if kind == "onnx" and (given["header_file"] or given["self_test"]):
        raise click.UsageError("--header-file and --self-test are for C")
    outputs = {
        "--out": out,
        "--header-file": str(header_path(out)) if given["header_file"] else None,
    }
    check_outputs(outputs, model, *[data] if data else [])
    network = load(model)
    if isinstance(network, SeriesNetwork):
        return _export_series(network, out, kind, data, given)
    dtype, X = _dtype(network, given["dtype"], kind, data), None
    if data and isinstance(network, Network):
        from ..predicting import read_inputs

        X = read_inputs(data, network, given)

    if kind == "onnx" and isinstance(network, Network):
        report = error_report(network, network, X, dtype)
        network.to_onnx(out, dtype=dtype)
        files = [str(out)]
    else:
        how = {key: given[key] for key in ("name", "processor", "self_test")}
        exported = export_c(network, X, out, dtype, header=given["header_file"], **how)
        report, files = [size_report(exported.footprint, dtype, how["processor"])], exported.files
        if isinstance(network, Network):
            report += error_report(network, exported.network, X, dtype)
        if out is None:
            click.echo(exported.source, nl=False)
    if given["dtype"] or data or not isinstance(network, Network):
        for line in report:
            click.echo(printable(line), err=out is None)
    for file in files:
        tell(f"wrote {file}")


def _export_series(
    network: Any, out: str | None, kind: str, data: str | None, given: dict[str, Any]
) -> None:
    from ..exporting import size_report

    dtype = given["dtype"] or network.dtype
    if data or given["self_test"] or (dtype in _INTEGERS and dtype != network.dtype):
        raise ValueError(
            "a series takes no --data or --self-test, and its rounding is judged where it is "
            "fitted: pass --dtype to netsieve shrink"
        )
    if kind == "onnx":
        network.to_onnx(
            out, dtype=_dtype(network, dtype, kind, None) if dtype in _INTEGERS else dtype
        )
    else:
        source = network.to_c(out, name=given["name"], dtype=dtype, header=given["header_file"])
        click.echo(source if out is None else "", nl=False)
        size = network.footprint(dtype, processor=given["processor"])
        click.echo(size_report(size, dtype, given["processor"]), err=out is None)
    if out:
        tell(f"wrote {out}")


def _dtype(network: Any, asked: str | None, kind: str, data: str | None) -> str:
    own: str | None = getattr(network, "dtype", None)
    dtype = asked or own or "float64"
    if own and (dtype != own or data):
        raise ValueError(
            f"the model is already rounded to {own}, so it takes no --data and no other --dtype; "
            "export the network that it came from"
        )
    if dtype in _INTEGERS and kind == "onnx":
        raise ValueError(f"{dtype} exports to C only; give --out a file that ends in .c")
    if dtype in _INTEGERS and not (own or data):
        raise click.UsageError(f"--dtype {dtype} needs --data, a file of typical rows")
    return dtype
