"""Opening the pickled results of format version 2, which held a sample of the judged rows."""

from typing import Any

from .._base.legacy import TAG
from .._base.pickling import restored
from .._data.targets import Labels
from .._model.model import model_of
from .._page.effects import curves_of
from .._report.errors import errors_of
from .evidence import Evidence


def without_rows(state: dict[str, Any]) -> dict[str, Any]:
    """A result's state, with such a sample replaced by its summaries."""
    if "sample" not in (state.get("_evidence") or ()):
        return state
    old = restored({name: value for name, value in state["_evidence"].items() if name != TAG})
    small, errors = model_of(state["network"]), {}
    target = small.target
    for role, prefix in (("small", ""), ("full", "full_")):
        if isinstance(target, Labels):
            outputs = old[f"{prefix}probabilities"][:, -target.width :]
        else:
            outputs = target.encode(old[f"{prefix}predicted"])
        errors[role] = errors_of(target, old["actual"], outputs, None, old["rows"])
    notes, scores = old["notes"], old["relevance"]
    evidence = Evidence(
        notes=notes,
        max_drop=old["max_drop"],
        measure=old["measure"],
        split="validation" if old["from_validation"] else "random",
        n_rows=old["n_fitted"] + old["n_judged"],
        n_judged=old["n_judged"],
        teacher=None,
        performances={"small": state["performance"], "full": state["full_performance"]},
        errors=errors,
        relevance=scores.scores,
        stderr=0 * scores.scores if scores.stderr is None else scores.stderr,
        frequencies=old["frequencies"],
        curves=curves_of(small, old["sample"]),
    )
    return state | {"_evidence": evidence}
