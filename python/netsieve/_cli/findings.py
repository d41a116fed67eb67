"""Measurements on the test rows. The JSON, the text and the report all show these facts."""

import warnings
from dataclasses import replace
from typing import Any

from .._model.model import model_of
from .._network import Network
from .._relevance.ranking import input_relevance
from .._report.errors import Facts, Predictions
from .._report.findings import Findings, Tested, network_facts, selection_facts
from .._shrinking.result import ShrinkResult, findings_of
from .._shrinking.scoring import score_of
from .dataset import Dataset
from .messages import said, warn
from .request import Request
from .selection import Constraints, groups_of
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
    (X, y), path, threads = data.test, result.path, request.threads
    weights, networks = data.test_weights, (result.full_network, deployed)
    scores = measure(data, networks, threads)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the network has not beaten")  # the headline says so
        relevance = input_relevance(
            result.full_network,
            *data.training,
            validation_data=(X, y, weights),
            groups=groups_of(data, wanted.group),
            sample_weight=data.weights,
            random_state=request.seed,
            n_jobs=threads,
        )
    own = findings_of(result)
    if not own.learned or scores[0].performance <= 0:
        warn("nothing was learned: the full model has not beaten the mean on new rows")
    found = replace(
        own,
        full=tested(result.full_network, result.full_network, scores[0], data, threads),
        small=tested(result.network, deployed, scores[1], data, threads),
        sample=X,
        performances={
            size: path.network(size).performance(X, y, sample_weight=weights, n_jobs=threads)
            for size in path.sizes.tolist()
        },
        relevance=relevance,
        learned=result.learned and scores[0].performance > 0,
        reasons={code: text for code, text in own.reasons.items() if code != "seen_rows"},
    )
    if wanted.model:
        warn("if --model was fitted on this file, the test rows are not new to it, and flatter it")
    facts = about(data, request) | selection_facts(found, data.targets)
    facts |= {"test_rows": scores[0].rows, "budget": wanted.budget}
    for key, network, score in zip(("full_network", "network"), networks, scores, strict=True):
        facts[key] |= _over_all_rows(score, data)
        if wanted.scoring:
            facts[key]["scores"] = {wanted.scoring: score_of(network, wanted.scoring, X, y)}
    return found, facts


def of_rbf(network: Network, data: Dataset, request: Request) -> tuple[Tested, Facts]:
    [score] = measure(data, [network], request.threads)
    found = tested(network, network, score, data, request.threads)
    return found, about(data, request) | {
        "test_rows": score.rows,
        "inputs": [{"name": name} for name in network.input_names],
        "neurons": network.hidden_layer_sizes[0],
        "network": network_facts(found, data.targets) | _over_all_rows(score, data),
    }


def tested(
    network: Network, deployed: Any, score: Score, data: Dataset, threads: int | None
) -> Tested:
    X, y = data.test
    shares = None if network.classes is None else deployed.predict_proba(X, n_jobs=threads)
    rows, files = data.sheet.tally.locate(data.sheet.rows[data.split.test])
    predicted = deployed.predict(X, n_jobs=threads)
    predictions = Predictions(rows, y.to_numpy(), predicted, shares, files)
    return Tested(model_of(network), score.performance, predictions)


def _over_all_rows(score: Score, data: Dataset) -> Facts:
    """The figures that a stream gives. The others come from the test rows in memory."""
    if score.mean_absolute_errors is None:
        return {"accuracy": score.accuracy}
    return {"mean_absolute_error": dict(zip(data.targets, score.mean_absolute_errors, strict=True))}
