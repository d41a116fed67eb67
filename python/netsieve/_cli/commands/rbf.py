"""``netsieve rbf``."""

from typing import Any

import click

from .. import dialect, options
from ..messages import tell
from ..outputs import write_text


@click.command()
@options.fitting
@click.option("--out", metavar="FILE", help="Save the network here, as JSON.")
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
    from ..._estimators.rbf.estimators import RBFClassifier, RBFRegressor
    from ..._report import sections, tables, verdict
    from .. import fitting, radial

    data, request = fitting.start(given)
    estimator = (RBFClassifier if data.task == "classification" else RBFRegressor)(
        n_neurons=neurons or "auto",
        max_neurons=max(max_neurons, neurons or 1),
        strategy=strategy,
        extrapolate=given["extrapolate"],
        random_state=request.seed,
        n_jobs=request.threads,
        verbose=fitting.shows_progress(given),
    )
    model, tested, facts = radial.fit_rbf(estimator, data, request)
    if out := given["out"]:
        dialect.remembering(model.network_, data.sheet.dialect).save(out)
    tell(f"wrote {out}" if out else "the network was not saved; --out saves it")
    if given["report"]:
        title, rows = fitting.title_of(request), data.table
        page = sections.rbf_page(title, tested, model.path_, rows, facts, fitting.ROW_NUMBERS)
        write_text(given["report"], page)
    fitting.show(given, facts, tables.networks_table(facts), [verdict.of_one_network(facts)])
