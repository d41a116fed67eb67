"""The facts of a fit on a file. The JSON, the text and the report all show these."""

from .._report.errors import Facts
from .._report.findings import Findings, selection_facts
from .._significance.result import Significance
from .dataset import Dataset
from .messages import said, warn
from .request import Request
from .selection import Constraints


def about(data: Dataset, request: Request) -> Facts:
    return {
        "file": request.file,
        "rows": data.n_rows,
        "sampled_rows": len(data.X),
        "seed": request.seed,
        "targets": data.targets,
        "task": data.task,
        "left_out": data.left_out,
        "notes": said("note"),
        "warnings": said("warning"),
    }


def of_selection(
    found: Findings,
    data: Dataset,
    request: Request,
    wanted: Constraints,
    tests: Significance | None = None,
) -> Facts:
    if not found.learned:
        warn("nothing was learned: the full model has not beaten the mean on new rows")
    facts = selection_facts(found, data.targets, tests) | about(data, request)
    if "seen_rows" in facts["reasons"]:
        warn(f"{facts['reasons'].pop('seen_rows')}; if it was fitted on others, pass --unseen")
    for key in found.tested:
        place_worst_errors(facts[key], data)
    return facts | {"budget": wanted.budget}


def place_worst_errors(network: Facts, data: Dataset) -> None:
    for entry in network.get("worst_errors", ()):
        entry |= data.place(entry["row"])
