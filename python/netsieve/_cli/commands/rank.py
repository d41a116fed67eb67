"""``netsieve rank``."""

from typing import Any

import click

from .. import dialect, options
from ..outputs import write_text


@click.command()
@options.fitting
@options.choosing
@options.significance
@dialect.options
def rank(**given: Any) -> None:
    """List a file's columns, the most needed first."""
    from ..._report import sections, tables, verdict
    from ..._shrinking.result import findings_of
    from .. import findings, fitting, selection

    data, request = fitting.start(given)
    wanted = options.gather(selection.Constraints, given)
    data, teacher = selection.with_teacher(data, wanted.model)
    verbose = fitting.shows_progress(given)
    result = selection.select(data, teacher, request, wanted, prune=False, verbose=verbose)
    found = findings_of(result)
    tests = selection.tests_of(data, request, wanted) if given["significance"] else None
    facts = findings.of_selection(found, data, request, wanted, tests)
    del facts["network"]
    if given["report"]:
        page = sections.selection_page(
            fitting.title_of(request), found, facts, fitting.ROW_NUMBERS, tests
        )
        write_text(given["report"], page)
    answer = [verdict.headline(facts), *verdict.details(facts)]
    fitting.show(given, facts, tables.ranking_table(facts), tables.ranking_key(facts), answer)
