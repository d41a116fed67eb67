"""``netsieve shrink``."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from .. import dialect, options
from ..outputs import write_network, write_text


@click.command()
@options.fitting
@click.option(
    "--out", metavar="FILE", help="Save the network: as C for .c, ONNX for .onnx, or else JSON."
)
@options.choosing
@options.series
@options.significance
@click.option("--max-parameters", type=click.IntRange(1), help="The most weights and biases.")
@click.option("--max-bytes", type=click.IntRange(1), help="The most flash that its C may take.")
@click.option(
    "--dtype",
    type=click.Choice(options.DTYPES),
    default="float64",
    help="The arithmetic of the network that is tested and written.",
)
@options.processor
@click.option("--name", default="netsieve", help="What a C file's symbols start with.")
@dialect.options
def shrink(**given: Any) -> None:
    """Train a network with only the columns and units that it needs."""
    from ..._formats.c.footprint import flash_bound
    from ..._model.model import model_of
    from ..._report import sections, tables, verdict
    from ..._shrinking.result import findings_of
    from .. import findings, fitting, selection

    out, dtype = given["out"], given["dtype"]
    suffix, is_integer = Path(out or "").suffix.lower(), dtype.startswith("int")
    if suffix == ".onnx" and is_integer:
        raise click.UsageError(f"{dtype} is for C or JSON; give --out a file that ends in .c")
    if given["lags"] or given["target_lags"]:
        from ..series.shrinking import shrink_file

        return shrink_file(given)
    if given["horizon"] or given["runs"]:
        raise click.UsageError("--horizon and --runs are for signals over time, and need --lags")
    source = click.get_current_context().get_parameter_source("max_drop")
    fills_flash = given["max_bytes"] and source is ParameterSource.DEFAULT
    wanted = options.gather(
        selection.Constraints, given | {"max_drop": 0.0} if fills_flash else given
    )
    data, request = fitting.start(given)
    data, teacher = selection.with_teacher(data, wanted.model)
    verbose = fitting.shows_progress(given)
    result = selection.select(data, teacher, request, wanted, prune=True, verbose=verbose)
    deployed = dialect.remembering(result.quantized or result.network, data.sheet.dialect)
    found = findings_of(result)
    tests = selection.tests_of(data, request, wanted) if given["significance"] else None
    facts = findings.of_selection(found, data, request, wanted, tests)
    if fills_flash:
        facts["reasons"] = {
            "overruled": f"this is the best found within {wanted.max_bytes:,} bytes"
        }
    if wanted.max_bytes or dtype != "float64" or suffix in (".c", ".h"):
        size = flash_bound(model_of(result.network), dtype, wanted.processor)
        facts["network"] |= {"dtype": dtype, "bytes": size}
    write_network(deployed, out, {} if is_integer else {"dtype": dtype}, given["name"])
    if given["report"]:
        page = sections.selection_page(
            fitting.title_of(request), found, facts, fitting.ROW_NUMBERS, tests
        )
        write_text(given["report"], page)
    answer = [verdict.headline(facts), *verdict.details(facts)]
    fitting.show(given, facts, tables.networks_table(facts), answer)
