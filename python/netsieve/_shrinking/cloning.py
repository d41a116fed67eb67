"""Fitting a copy of the user's unfitted estimator."""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._base.runtime import draw_seed
from .split import Part


def fitted_clone(estimator: Any, part: Part, cv_groups: Any, rng: np.random.Generator) -> Any:
    """Seeded where the user left it unseeded, and fitted to the rows in their own order."""
    estimator, part = clone(estimator), part.take(np.argsort(part.positions))
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**{name: draw_seed(rng) for name in unseeded})
    metadata: dict[str, Any] = {} if part.weights is None else {"sample_weight": part.weights}
    if cv_groups is not None and groups_argument(estimator):
        metadata["groups"] = np.asarray(cv_groups)[part.positions]
    is_routed = get_config()["enable_metadata_routing"] and set(metadata) == set(
        get_routing_for_object(estimator).consumes("fit", metadata)
    )
    if not is_routed:
        names = {"sample_weight": _weight_argument, "groups": groups_argument}
        metadata = {names[name](estimator): values for name, values in metadata.items()}
    with config_context(enable_metadata_routing=is_routed):
        return estimator.fit(part.table.source, part.y, **metadata)


def groups_argument(estimator: Any) -> str:
    """The argument of ``fit`` that takes the rows' groups to a splitter inside, or ""."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return groups_argument(last) and f"{name}__{groups_argument(last)}"
    if hasattr(estimator, "regressor"):
        return groups_argument(estimator.regressor)
    splitter = getattr(estimator, "cv", None)
    return "groups" if get_routing_for_object(splitter).consumes("split", ["groups"]) else ""


def _weight_argument(estimator: Any) -> str:
    """The argument of ``fit`` that takes the weights to the last estimator inside."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    inner = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
    return "sample_weight" if inner is None else _weight_argument(inner)
