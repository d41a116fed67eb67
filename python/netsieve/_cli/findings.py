"""Fit, then measure on the test rows. The JSON, the text and the report all show these facts."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._estimators.rbf.estimators import RBFClassifier, RBFRegressor
from .._network.network import Network
from .._relevance.partial import PartialRetraining
from .._relevance.path import EliminationPath
from .._relevance.ranking import Relevance, input_relevance
from .._shrinking.result import ShrinkResult
from .._shrinking.shrink import shrink
from .dataset import Dataset, Request
from .messages import note, said, warn

Facts = dict[str, Any]
# A fall this much past --max-drop is more than a test set's usual noise.
_NOTABLE_DROP = 0.02
# Without it, a unit that is nearly dead on a few fitted rows can run wild on the test rows.
_RIDGE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The options that steer the choice of inputs."""

    group: tuple[str, ...]
    cost: tuple[str, ...]
    budget: float | None
    max_drop: float


@dataclass(frozen=True, eq=False)
class Selection:
    result: ShrinkResult
    relevance: Relevance
    facts: Facts


def select(data: Dataset, request: Request, wishes: Wishes, verbose: bool) -> Selection:
    groups = _groups(data, wishes.group)
    common: dict[str, Any] = {
        "groups": groups,
        "random_state": request.seed,
        "n_jobs": request.threads,
        "verbose": verbose,
    }
    kept = data.inputs(request.keep, "--keep")
    result = shrink(
        *data.training,
        task=data.task,
        max_drop=wishes.max_drop,
        cv=data.split.cv,
        keep=kept,
        costs=_costs(data, wishes.cost, groups) or None,
        budget=wishes.budget,
        **common,
    )
    relevance = input_relevance(
        result.full_network,
        *data.training,
        method=PartialRetraining(ridge=_RIDGE),
        validation_data=data.test,
        **common,
    )
    path, (X, y) = result.path, data.test
    sizes = [
        {
            "size": size,
            "inputs": path.names(size),
            "performance": path.network(size).performance(X, y, n_jobs=request.threads),
            "cost": path.cost(size) if wishes.cost else None,
        }
        for size in sorted(path.sizes.tolist())
    ]
    facts = _about(data, request) | {
        "inputs": _ranked(result, relevance, groups),
        "sizes": sizes,
        "kept": result.names,
        "max_drop": wishes.max_drop,
        "budget": wishes.budget,
        "full_network": _measured(result.full_network, data, request.threads),
        "network": _measured(result.network, data, request.threads),
    }
    return Selection(result, relevance, facts)


def warn_of_drop(facts: Facts) -> None:
    drop = facts["full_network"]["performance"] - facts["network"]["performance"]
    if facts["budget"] is None and drop > facts["max_drop"] + _NOTABLE_DROP:
        warn(
            f"the small network loses {drop:.3f} on the test rows, though it stayed within "
            "--max-drop on the rows that chose it; more rows would make the choice safer"
        )


def fit_rbf(data: Dataset, request: Request, verbose: bool, **options: Any) -> tuple[Any, Facts]:
    kind = RBFClassifier if data.task == "classification" else RBFRegressor
    model = kind(random_state=request.seed, n_jobs=request.threads, verbose=verbose, **options)
    network = model.fit(*data.training).network_
    facts = _about(data, request) | {
        "inputs": [{"name": name} for name in network.input_names],
        "neurons": model.n_neurons_,
        "network": _measured(network, data, request.threads),
    }
    if options["n_neurons"] == "auto" and model.n_neurons_ >= 0.95 * model.max_neurons:
        note(f"nearly all {model.max_neurons} allowed neurons are used; --max-neurons allows more")
    return model, facts


def _about(data: Dataset, request: Request) -> Facts:
    return {
        "file": request.file,
        "rows": len(data.X),
        "test_rows": len(data.split.test),
        "split": data.split.kind,
        "seed": request.seed,
        "targets": data.targets,
        "task": data.task,
        "left_out": data.left_out,
        "notes": said("note"),
        "warnings": said("warning"),
    }


def _ranked(
    result: ShrinkResult, relevance: Relevance, groups: dict[str, list[str]]
) -> list[Facts]:
    """The kept inputs first, and then by how long they survive. Sorting by relevance would put
    both of two duplicates at the end."""
    path: EliminationPath = result.path
    survival = Counter(name for size in path.sizes.tolist() for name in path.names(size))
    removal = {path.input_names[index]: step for step, index in enumerate(path.order.tolist())}
    stand_ins, errors = result.stand_ins, relevance.stderr
    entries: list[Facts] = []
    for index, name in enumerate(relevance.names):
        stand_in = stand_ins.get(name)
        entries.append(
            {
                "name": name,
                "relevance": float(relevance.scores[index]),
                "stderr": None if errors is None else float(errors[index]),
                "kept": stand_in is None,
                "columns": groups.get(name, [name]),
                "stand_ins": list(stand_in.inputs) if stand_in else [],
                "stand_in_r2": stand_in and stand_in.r2,
            }
        )

    def need(entry: Facts) -> tuple[float, ...]:
        name = entry["name"]
        return entry["kept"], survival[name], removal.get(name, np.inf), entry["relevance"]

    return sorted(entries, key=need, reverse=True)


def _measured(network: Network, data: Dataset, threads: int | None) -> Facts:
    X, y = data.test
    predicted = network.predict(X, n_jobs=threads)
    facts: Facts = {
        "inputs": len(network.input_names),
        "hidden_layer_sizes": list(network.hidden_layer_sizes),
        "parameters": network.n_parameters,
        "performance": network.performance(X, y, n_jobs=threads),
    }
    if data.task == "classification":
        return facts | {"accuracy": float(np.mean(predicted == y.to_numpy()))}
    errors = np.abs(predicted - y.to_numpy()).reshape(len(X), -1).mean(axis=0)
    return facts | {"mean_absolute_error": dict(zip(data.targets, errors.tolist(), strict=True))}


def _groups(data: Dataset, given: tuple[str, ...]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in given:
        name, sign, columns = text.partition("=")
        if not (name and sign and columns):
            raise ValueError(f"--group takes NAME=COLUMN,COLUMN,..., but got {text!r}")
        groups.setdefault(name, []).extend(data.inputs((columns,), "--group"))
    return groups


def _costs(data: Dataset, given: tuple[str, ...], groups: dict[str, list[str]]) -> dict[str, float]:
    costs: dict[str, float] = {}
    for text in given:
        key, _, number = text.rpartition("=")
        try:
            cost = float(number)
        except ValueError:
            cost = 0.0
        if not key or not 0 < cost < np.inf:
            raise ValueError(f"--cost takes COLUMN=NUMBER, above zero, but got {text!r}")
        costs |= dict.fromkeys([key] if key in groups else data.inputs((key,), "--cost"), cost)
    return costs
