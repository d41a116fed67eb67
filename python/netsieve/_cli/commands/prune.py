"""``netsieve prune``."""

import json
import sys
from dataclasses import fields
from typing import Any

import click

from .. import dialect, options
from ..messages import printable, said

_PARTS = ("units", "heads", "channels", "layers")


@click.command()
@click.argument("model")
@click.option(
    "--data",
    metavar="FILE",
    required=True,
    help="Examples: lines of text, a table of texts or pairs, a folder of images, or a .npz file.",
)
@click.option(
    "--out", metavar="PATH", required=True, help="A folder, or a file that ends in .onnx."
)
@click.option("--speedup", type=click.FloatRange(1), help="How many times as fast it is to be.")
@click.option(
    "--keep",
    type=click.FloatRange(0, 1, min_open=True),
    help="Instead: the share of the units that stays.",
)
@click.option(
    "--measure",
    type=click.Choice(["time", "flops", "parameters"]),
    default="time",
    help="What --speedup divides.",
)
@click.option("--int8", is_flag=True, help="Also round the weights of an ONNX file's products.")
@click.option("--part", "parts", type=click.Choice(_PARTS), multiple=True, help="Prune only these.")
@click.option("--block", "blocks", multiple=True, metavar="NAME", help="Prune only this block.")
@click.option("--multiple-of", type=click.IntRange(1), help="Make each width a multiple of this.")
@click.option(
    "--uniform/--no-uniform",
    default=None,
    help="One width for all blocks, or any. By default, what from_pretrained can load.",
)
@options.columns("--text", "The column of text, or two for pairs.")
@click.option("--examples", type=click.IntRange(1), help="How many of them to use.")
@click.option("--processor", metavar="NAME", help="Take the tokenizer or processor from here.")
@click.option("--trust-remote-code", is_flag=True, help="Let the model run code of its own.")
@click.option(
    "--external-data", is_flag=True, help="Write the weights to OUT.data, as is done past 2 GB."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@dialect.options
def prune(as_json: bool, **given: Any) -> None:
    """Make a model quicker, without labels or fine-tuning.

    MODEL is a Hugging Face name or folder, or an ONNX file.
    """
    if (given["speedup"] is None) == (given["keep"] is None):
        raise click.UsageError("give either --speedup or --keep")
    from ..pretrained.job import Job

    chosen = {name: given[name] for name in ("speedup", "keep", "measure", "multiple_of")} | {
        "parts": given["parts"] or None,
        "blocks": given["blocks"] or None,
        "uniform": "auto" if given["uniform"] is None else given["uniform"],
        "n_jobs": given["threads"],
        "verbose": sys.stderr.isatty() and not given["quiet"],
    }
    result = options.gather(Job, given | {"reading": given, "options": chosen}).run()
    if not as_json:
        click.echo("\n".join(map(printable, str(result).split("\n"))))
        return
    facts = {field.name: getattr(result, field.name) for field in fields(result)}
    facts = {
        name: own for name, own in facts.items() if name not in ("model", "score", "full_score")
    }
    facts["blocks"] = {
        name: {"full_width": block.full_width, "width": block.width}
        for name, block in result.blocks.items()
    }
    click.echo(json.dumps(facts | {"warnings": said("warning")}, indent=2))
