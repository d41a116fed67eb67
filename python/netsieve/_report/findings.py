"""What a shrinking found, and the same as the plain facts that the JSON, text and page show."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from .._base.types import Floats
from .._model.effects import output_labels
from .._model.model import Model
from .._page.study import FALSE_DISCOVERY_RATE
from .._plots.effects import Curve
from .._relevance.path import EliminationPath
from .._significance.result import Significance
from .errors import Errors, Facts
from .verdict import RATIOS


class Tested(NamedTuple):
    """A network, or the name of a model that is none, on rows that it was not fitted on."""

    model: Model | str
    performance: float
    errors: Errors | None  # None, like the performance NaN, if no rows could measure it


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    small: Model
    full: Model
    tested: Mapping[str, Tested]  # by their keys among the facts
    path: EliminationPath
    kept: list[str]
    relevance: Floats  # for each of the path's inputs
    stderr: Floats
    frequencies: Floats | None  # the share of the repeated eliminations that keep each input
    curves: tuple[Curve, ...]
    learned: bool
    max_drop: float
    loss_interval: tuple[float, float]
    measure: str  # in which the performances, max_drop and loss_interval count
    n_rows: int
    n_judged: int
    split: str
    holds_for: str
    performance_interval: tuple[float, float]
    known: tuple[float, float] | None  # the full and the small network's, for known subjects
    reasons: Mapping[str, str]  # sentences that qualify the verdict, by their codes


def network_facts(tested: Tested, targets: list[str]) -> Facts:
    model = tested.model
    facts: Facts = {"performance": _finite(tested.performance)}
    facts |= tested.errors.figures if tested.errors else {}
    if "worst_errors" in facts:
        facts["mean_absolute_error"] = dict(zip(targets, facts["mean_absolute_error"], strict=True))
        worst = facts["worst_errors"]
        facts["worst_errors"] = [entry | {"target": targets[entry["target"]]} for entry in worst]
    if isinstance(model, str):
        return {"name": model} | facts
    return {
        "inputs": len(model.encoding.columns),
        "hidden_layer_sizes": list(model.hidden_layer_sizes),
        "parameters": model.n_parameters,
    } | facts


def selection_facts(
    found: Findings, targets: list[str] | None = None, significance: Significance | None = None
) -> Facts:
    path, target = found.path, found.full.target
    is_regression = target.link == "identity"
    targets = targets or list(output_labels(found.full) if is_regression else target.names or "y")
    is_measured = not math.isnan(found.tested["network"].performance)
    facts: Facts = {
        "targets": targets,
        "task": "regression" if is_regression else "classification",
        "rows": found.n_rows,
        "test_rows": found.n_judged,
        "split": found.split,
        "holds_for": found.holds_for,
        "measure": found.measure,
        "drop_measure": found.measure,
        "learned": found.learned,
        "inputs": _ranked(found),
        "sizes": [
            {
                "size": size,
                "inputs": path.names(size),
                "performance": path.performance(size) if is_measured else None,
                "cost": None if path._inputs.costs is None else path.cost(size),
            }
            for size in sorted(path.sizes.tolist())
        ],
        "kept": found.kept,
        "performance": _finite(found.tested["network"].performance),
        "performance_interval": list(map(_finite, found.performance_interval)),
        "known_performance": found.known and dict(zip(("full", "small"), found.known, strict=True)),
        "max_drop": found.max_drop,
        "loss_interval": list(map(_finite, found.loss_interval)),
        "reasons": dict(found.reasons),
    }
    for key, tested in found.tested.items():
        scores = (
            {}
            if found.measure in RATIOS
            else {"scores": {found.measure: _finite(tested.performance)}}
        )
        facts[key] = network_facts(tested, targets) | scores
    return facts if significance is None else _with_tests(facts, significance)


def _ranked(found: Findings) -> list[Facts]:
    """The kept inputs first, and then by how long they survive. Sorting by relevance would put
    both of two duplicates at the end."""
    path, inputs, shares = found.path, found.path._inputs, found.frequencies
    survival = Counter(name for size in path.sizes.tolist() for name in path.names(size))
    removal = {path.input_names[index]: step for step, index in enumerate(path.order.tolist())}
    stand_ins, columns = path.stand_ins(len(found.kept)), found.full.encoding.names
    entries: list[Facts] = []
    for index, name in enumerate(path.input_names):
        stand_in = stand_ins.get(name)
        entries.append(
            {
                "name": name,
                "relevance": float(found.relevance[index]),
                "stderr": _finite(found.stderr[index]),
                "kept": stand_in is None,
                "mandatory": index in inputs.mandatory,
                "frequency": None if shares is None else float(shares[index]),
                "columns": [columns[column] for column in inputs.columns[index]],
                "stand_ins": list(stand_in.inputs) if stand_in else [],
                "stand_in_r2": stand_in and stand_in.r2,
            }
        )

    def need(entry: Facts) -> tuple[float, ...]:
        name = entry["name"]
        return entry["kept"], survival[name], removal.get(name, math.inf), entry["relevance"]

    return sorted(entries, key=need, reverse=True)


def _with_tests(facts: Facts, tests: Significance) -> Facts:
    """The test's own estimate becomes the relevance, so that an input has one figure, which lies
    in its interval."""
    if odd := set(tests.names) ^ {entry["name"] for entry in facts["inputs"]}:
        raise ValueError(
            f"significance must have the same inputs and groups, but only one side has {min(odd)!r}"
        )
    selected = tests.select(FALSE_DISCOVERY_RATE)
    width = 2 * NormalDist().inv_cdf(1 - tests.alpha / 2)
    for entry in facts["inputs"]:
        at = tests.names.index(entry["name"])
        low, high = tests.intervals[at]
        entry["relevance"], entry["stderr"] = float(tests.scores[at]), _finite((high - low) / width)
        entry["interval"] = [_finite(low), _finite(high)]
        entry["p_value"] = float(tests.p_values[at]) if tests.testable[at] else None
        entry["significant"] = entry["name"] in selected
    sets = [{"inputs": list(names), "p_value": _finite(p)} for names, p in tests.stand_ins.items()]
    return facts | {
        "confidence": 1 - tests.alpha,
        "false_discovery_rate": FALSE_DISCOVERY_RATE,
        "stand_in_groups": sets,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
