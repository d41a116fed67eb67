"""Measurements on the test rows. The JSON, the text and the report all show these facts."""

from dataclasses import replace
from typing import Any

from .._model.model import model_of
from .._network import Network
from .._report.errors import Facts, errors_of
from .._report.findings import Findings, Tested, network_facts, selection_facts
from .._shrinking.result import ShrinkResult, findings_of
from .._shrinking.scoring import score_of
from .dataset import Dataset
from .messages import said, warn
from .request import Request
from .selection import Constraints
from .testing import Score, measure


def about(data: Dataset, request: Request) -> Facts:
    return {
        "file": request.file,
        "rows": data.n_rows,
        "sampled_rows": len(data.X),
        "split": data.split.kind,
        "seed": request.seed,
        "targets": data.targets,
        "task": data.task,
        "measure": "R²" if data.task == "regression" else "log-loss ratio",
        "left_out": data.left_out,
        "notes": said("note"),
        "warnings": said("warning"),
    }


def of_selection(
    result: ShrinkResult, deployed: Any, data: Dataset, request: Request, wanted: Constraints
) -> tuple[Findings, Facts]:
    """The result as the test rows see it. ``deployed`` is its network, or that in integers."""
    (X, y), networks = data.test, (result.full_network, deployed)
    scores = measure(data, networks, request.threads)
    own = findings_of(result)
    if not own.learned or scores[0].performance <= 0:
        warn("nothing was learned: the full model has not beaten the mean on new rows")
    found = replace(
        own,
        tested={
            "full_network": tested(result.full_network, result.full_network, scores[0], data),
            "network": tested(result.network, deployed, scores[1], data),
        },
        learned=result.learned and scores[0].performance > 0,
        reasons={code: text for code, text in own.reasons.items() if code != "seen_rows"},
    )
    if wanted.model:
        warn("if --model was fitted on this file, the test rows are not new to it, and flatter it")
    facts = selection_facts(found, data.targets) | about(data, request)
    facts |= {"test_rows": scores[0].rows, "budget": wanted.budget}
    for key, network, score in zip(("full_network", "network"), networks, scores, strict=True):
        facts[key] |= _over_all_rows(score, data)
        if wanted.scoring:
            facts[key]["scores"] = {wanted.scoring: score_of(network, wanted.scoring, X, y)}
    return found, facts


def of_rbf(network: Network, data: Dataset, request: Request) -> tuple[Tested, Facts]:
    [score] = measure(data, [network], request.threads)
    found = tested(network, network, score, data)
    return found, about(data, request) | {
        "test_rows": score.rows,
        "inputs": [{"name": name} for name in network.input_names],
        "neurons": network.hidden_layer_sizes[0],
        "network": network_facts(found, data.targets) | _over_all_rows(score, data),
    }


def tested(network: Network, deployed: Any, score: Score, data: Dataset) -> Tested:
    (X, y), model = data.test, model_of(network)
    if network.classes is None:
        outputs = model.target.encode(deployed.predict(X))
    else:
        outputs = deployed.predict_proba(X)[:, -model.target.width :]
    errors = errors_of(model.target, y, outputs, data.test_weights, data.split.test)
    for entry in errors.figures.get("worst_errors", ()):
        rows, files = data.sheet.tally.locate(data.sheet.rows[[entry["row"]]])
        entry |= {"row": int(rows[0])} | ({"file": files[0]} if files else {})
    return Tested(model, score.performance, errors)


def _over_all_rows(score: Score, data: Dataset) -> Facts:
    """The figures that a stream gives. The others come from the test rows in memory."""
    if score.mean_absolute_errors is None:
        return {"accuracy": score.accuracy}
    return {"mean_absolute_error": dict(zip(data.targets, score.mean_absolute_errors, strict=True))}
