"""``netsieve rbf``."""

from typing import Any

import click

from .. import dialect, options
from ..outputs import write_text


@click.command()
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
@dialect.options
def rbf(neurons: int | None, max_neurons: int, strategy: str, **given: Any) -> None:
    """Fit a radial basis function network with few neurons."""
    from .. import report, summary
    from ..findings import fit_rbf
    from ..fitting import save, show, shows_progress, start

    data, request = start(given)
    sizes = {"n_neurons": neurons or "auto", "max_neurons": max(max_neurons, neurons or 1)}
    model, facts = fit_rbf(data, request, shows_progress(given), strategy=strategy, **sizes)
    save(model.network_, given["out"])
    if given["report"]:
        write_text(given["report"], report.of_rbf(model, facts))
    show(given, facts, summary.as_text(summary.networks_table(facts), (0,)))
