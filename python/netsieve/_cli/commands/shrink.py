"""``netsieve shrink``."""

from typing import Any

import click

from .. import dialect, options
from ..messages import printable
from ..outputs import write_text


@click.command()
@options.fitting
@options.saving
@options.choosing
@dialect.options
def shrink(**given: Any) -> None:
    """Train a network with only the columns and units that it needs."""
    from .. import report, summary
    from ..findings import Wishes, select, warn_of_drop
    from ..fitting import save, show, shows_progress, start

    data, request = start(given)
    found = select(data, request, options.gather(Wishes, given), shows_progress(given))
    facts = found.facts
    warn_of_drop(facts)
    save(found.result.network, given["out"])
    if given["report"]:
        write_text(given["report"], report.of_selection(found, facts))
    advice = f"{summary.verdict(facts)} {summary.price(facts, facts['network']['performance'])}"
    show(given, facts, summary.as_text(summary.networks_table(facts), (0,)), printable(advice))
