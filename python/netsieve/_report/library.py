"""The report of a result in Python, whose rows are those that judged it."""

import os

from .._base.files import write_atomically
from .._model.effects import output_labels
from .findings import Findings, selection_facts
from .sections import selection_page


def write_report(
    path: str | os.PathLike[str], found: Findings, fitted: int, judged: int, argument: str
) -> None:
    """``argument`` is the one that holds the judged rows."""
    model = found.full.model
    is_regression = model.target.link == "identity"
    targets = list(output_labels(model) if is_regression else model.target.names or ["y"])
    facts = selection_facts(found, targets) | {
        "targets": targets,
        "task": "regression" if is_regression else "classification",
        "rows": fitted + judged,
        "test_rows": judged,
        "split": "held out",
        "measure": found.drop_measure,
    }
    numbering = f"Rows are counted from 0, in {argument}."
    html = selection_page(f"What {', '.join(targets)} needs", found, facts, numbering)
    write_atomically(path, html.encode(errors="replace"))
