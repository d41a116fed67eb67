"""``rank --significance``."""

import numpy as np
from sklearn.model_selection import KFold

from .._report.errors import Facts
from .._significance.significance import significance
from .dataset import Dataset
from .request import Request
from .selection import Constraints, groups_of

_FALSE_DISCOVERY_RATE = 0.1


def add_significance(facts: Facts, data: Dataset, request: Request, wanted: Constraints) -> None:
    """On all rows, since the test makes its own folds."""
    kind, ranks = data.split.kind, data.split.ranks
    order = np.arange(len(data.X)) if ranks is None else np.argsort(ranks, kind="stable")
    found = significance(
        data.X.iloc[order],
        data.y.iloc[order],
        task=data.task,
        groups=groups_of(data, wanted.group),
        cv=KFold() if kind == "time" else None,
        cv_groups=ranks[order] if ranks is not None and kind == "group" else None,
        sample_weight=None if data.multiples is None else data.multiples[order],
        random_state=request.seed,
        n_jobs=request.threads,
    )
    selected = found.select(_FALSE_DISCOVERY_RATE)
    for entry in facts["inputs"]:
        at = found.names.index(entry["name"])
        entry["p_value"], entry["significant"] = (
            float(found.p_values[at]),
            entry["name"] in selected,
        )
        entry["interval"] = [
            end if np.isfinite(end) else None for end in found.intervals[at].tolist()
        ]
    facts["confidence"] = 1 - found.alpha
    facts["false_discovery_rate"] = _FALSE_DISCOVERY_RATE
    facts["stand_in_groups"] = [
        {"inputs": list(names), "p_value": float(p_value)}
        for names, p_value in found.stand_ins.items()
    ]
