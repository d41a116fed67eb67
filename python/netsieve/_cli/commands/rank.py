"""``netsieve rank``."""

from typing import Any

import click

from .. import dialect, options
from ..messages import printable
from ..outputs import write_text


@click.command()
@options.fitting
@options.choosing
@dialect.options
def rank(**given: Any) -> None:
    """List a file's columns, the most needed first."""
    from .. import report, summary
    from ..findings import Wishes, select
    from ..fitting import show, shows_progress, start

    data, request = start(given)
    found = select(data, request, options.gather(Wishes, given), shows_progress(given))
    facts = {key: value for key, value in found.facts.items() if key != "network"}
    if given["report"]:
        write_text(given["report"], report.of_selection(found, facts))
    table = summary.as_text(summary.ranking_table(facts), left=(1, -1))
    advice = f"{summary.verdict(facts)} {summary.price(facts, summary.chosen_performance(facts))}"
    show(given, facts, table, summary.ranking_key(facts), printable(advice))
