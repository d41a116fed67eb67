"""What a shrinking found, and the same as the plain facts that the JSON, text and page show."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats
from .._data.inputs import Inputs
from .._data.targets import Labels
from .._model.effects import output_labels
from .._model.model import Model
from .._relevance.path import EliminationPath
from .._relevance.ranking import Relevance
from .errors import Facts, Predictions, classification_errors, regression_errors


class Tested(NamedTuple):
    """A network on rows that it was not fitted on."""

    model: Model
    performance: float
    predictions: Predictions


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    full: Tested
    small: Tested
    sample: Any  # a table of the kept columns, over which the effects are drawn
    inputs: Inputs
    path: EliminationPath
    performances: Mapping[int, float]  # at each of the path's sizes
    kept: list[str]
    relevance: Relevance
    frequencies: Floats  # for each input, the share of the folds' networks that keep it
    learned: bool
    max_drop: float
    loss_interval: tuple[float, float]
    drop_measure: str  # in which max_drop and loss_interval count
    reasons: Mapping[str, str]  # sentences that qualify the verdict, by their codes


def network_facts(tested: Tested, targets: list[str] | None = None) -> Facts:
    model, target = tested.model, tested.model.target
    facts = {
        "inputs": len(model.encoding.columns),
        "hidden_layer_sizes": list(model.hidden_layer_sizes),
        "parameters": model.n_parameters,
        "performance": tested.performance,
    }
    if isinstance(target, Labels):
        return facts | classification_errors(tested.predictions, target.classes)
    return facts | regression_errors(tested.predictions, targets or list(output_labels(model)))


def selection_facts(found: Findings, targets: list[str] | None = None) -> Facts:
    path = found.path
    has_costs = found.inputs.costs is not None
    return {
        "learned": found.learned,
        "inputs": _ranked(found),
        "sizes": [
            {
                "size": size,
                "inputs": path.names(size),
                "performance": found.performances[size],
                "cost": path.cost(size) if has_costs else None,
            }
            for size in sorted(path.sizes.tolist())
        ],
        "kept": found.kept,
        "max_drop": found.max_drop,
        "loss_interval": [end if np.isfinite(end) else None for end in found.loss_interval],
        "drop_measure": found.drop_measure,
        "reasons": dict(found.reasons),
        "full_network": network_facts(found.full, targets),
        "network": network_facts(found.small, targets),
    }


def _ranked(found: Findings) -> list[Facts]:
    """The kept inputs first, and then by how long they survive. Sorting by relevance would put
    both of two duplicates at the end."""
    path, relevance, inputs = found.path, found.relevance, found.inputs
    survival = Counter(name for size in path.sizes.tolist() for name in path.names(size))
    removal = {path.input_names[index]: step for step, index in enumerate(path.order.tolist())}
    stand_ins, errors = path.stand_ins(len(found.kept)), relevance.stderr
    columns = found.full.model.encoding.names
    entries: list[Facts] = []
    for index, name in enumerate(relevance.names):
        stand_in = stand_ins.get(name)
        entries.append(
            {
                "name": name,
                "relevance": float(relevance.scores[index]),
                "stderr": None if errors is None else float(errors[index]),
                "kept": stand_in is None,
                "mandatory": index in inputs.mandatory,
                "frequency": float(found.frequencies[index]),
                "columns": [columns[column] for column in inputs.columns[index]],
                "stand_ins": list(stand_in.inputs) if stand_in else [],
                "stand_in_r2": stand_in and stand_in.r2,
            }
        )

    def need(entry: Facts) -> tuple[float, ...]:
        name = entry["name"]
        return entry["kept"], survival[name], removal.get(name, np.inf), entry["relevance"]

    return sorted(entries, key=need, reverse=True)
