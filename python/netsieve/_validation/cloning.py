"""Fitting a copy of the user's estimator, with the rows' weights and groups."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._base.runtime import draw_seed
from .._base.types import Floats, Indices


def fitted_clone(
    estimator: Any,
    X: Any,
    y: Any,
    weights: Floats | None,
    clusters: Indices | None,
    rng: np.random.Generator,
) -> Any:
    """Seeded where the user left it unseeded. The clusters go to a splitter inside that takes
    groups, and to an estimator of ours."""
    estimator = clone(estimator)
    unset = (name for name, value in estimator.get_params().items() if value is None)
    estimator.set_params(**{n: draw_seed(rng) for n in unset if n.endswith("random_state")})
    metadata: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
    if argument_for("groups", estimator):
        metadata["groups"] = np.arange(len(y)) if clusters is None else clusters
    is_routed = False
    with suppress(NotImplementedError):  # as AdaBoost says of routing
        is_routed = get_config()["enable_metadata_routing"] and set(metadata) == set(
            get_routing_for_object(estimator).consumes("fit", metadata)
        )
    if not is_routed:
        if clusters is not None and argument_for("cv_groups", estimator):
            metadata["cv_groups"] = clusters
        metadata = {argument_for(name, estimator): values for name, values in metadata.items()}
        if "" in metadata:
            raise TypeError(f"the rows have weights, which {estimator!r} does not take")
    with config_context(enable_metadata_routing=is_routed):
        return estimator.fit(X, y, **metadata)


def can_be_refitted(estimator: Any, n_columns: int) -> bool:
    """Whether a copy forgets all that it was fitted to, and takes a table of this width."""
    if not isinstance(estimator, BaseEstimator) or not hasattr(estimator, "fit"):
        return False
    parts = [estimator, *estimator.get_params().values()]
    if any(isinstance(x, FrozenEstimator) or (isinstance(x, str) and x == "prefit") for x in parts):
        return False
    return bool(getattr(estimator, "n_features_in_", n_columns) == n_columns)


def argument_for(name: str, estimator: Any) -> str:
    """The argument of ``fit`` that takes "sample_weight", "groups" or "cv_groups" to where it is
    used, with routing off; or ""."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (inner := argument_for(name, last)) and f"{step}__{inner}"
    splitter = getattr(estimator, "cv", None)
    if name == "groups" and get_routing_for_object(splitter).consumes("split", ["groups"]):
        return name
    if has_fit_parameter(estimator, name):
        return name
    # These hand on what they do not know.
    if hasattr(estimator, "regressor"):
        return argument_for(name, estimator.regressor)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return argument_for(name, estimator.estimator)
    takes_any = any(has_fit_parameter(estimator, n) for n in ("fit_params", "params", "kwargs"))
    return name if name == "sample_weight" and takes_any else ""
