"""Partial retraining."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import _core
from .._base.checks import check_number
from .._base.pickling import public_in
from .._base.types import Data, Floats, Indices, Layers, Moments, as_layers
from .._data.columns import standardization
from .problem import Method, Problem, Scores, Stage

_SAFE_RIDGE = 1e-3
# Plain least squares has failed if it performs this much worse than the safe ridge.
_FAILURE = 0.1
# A fit whose weights have grown less than this is not probed.
_GROWTH = 3
_LOGIT_VARIANCE = 16


@public_in("netsieve.methods")
@dataclass(frozen=True, kw_only=True)
class PartialRetraining(Method):
    """Refit each layer by least squares to the original network's activity, and the output layer
    to the targets (a classifier's to the original logits). The score is the performance lost.

    Parameters
    ----------
    ridge : float or "auto"
        Pulls each layer after the first towards its original weights. It is relative to the
        mean variance of the layer's inputs; 0 is plain least squares. That can give huge weights
        that cancel only on the fitted rows. "auto" takes 0, but 0.001 for a fit that fails on the
        validation rows, and for a returned network that swings between neighbouring rows.
    """

    ridge: float | str = "auto"
    name: ClassVar[str] = "partial_retraining"

    def __post_init__(self) -> None:
        if self.ridge != "auto":
            check_number("ridge", self.ridge)

    def _begin(self, problem: Problem) -> Stage:
        return self._reduce(problem, problem.original, problem.original.features)

    def _begin_scoring(self, problem: Problem) -> Stage:
        return problem.original

    def _score(self, problem: Problem, stage: Stage, groups: list[Indices]) -> Scores:
        kept, positions = stage.features.tolist(), [stage.positions(g).tolist() for g in groups]

        def scored(ridge: float) -> tuple[float, Floats, Floats]:
            baseline, values, stderr = _core.partial_scores(
                _goal(problem, ridge), kept, positions, problem.test, problem.runtime
            )
            return baseline, np.array(values), np.array(stderr)

        baseline, values, stderr = scored(self._first_ridge)
        if self._suspects(problem, values, stderr):
            safe_baseline, safe_values, safe_stderr = scored(_SAFE_RIDGE)
            if safe_baseline - baseline > _FAILURE:
                return Scores(safe_baseline, safe_values, safe_stderr)
            failed = values - safe_values > _FAILURE
            values[failed], stderr[failed] = safe_values[failed], safe_stderr[failed]
        return Scores(baseline, values, stderr)

    def _reduce(self, problem: Problem, stage: Stage, kept: Indices) -> Stage:
        def reduced(ridge: float) -> Stage:
            layers = _core.partial_reduce(_goal(problem, ridge), kept.tolist(), problem.runtime)
            return Stage(kept, as_layers(layers))

        plain = reduced(self._first_ridge)
        if self.ridge != "auto":
            return plain
        has_grown = len(kept) > 0 and _has_large_weights(plain.layers, problem.model.layers)
        performance, stderr = 1.0, 0.0
        if problem.test is not problem.train:
            performance, stderr = _core.performance(
                plain.layers, problem.test, kept.tolist(), problem.runtime
            )
        is_suspect = self._suspects(problem, 1 - performance, stderr)
        if not has_grown and not is_suspect:
            return plain
        safe = reduced(_SAFE_RIDGE)
        if is_suspect and problem.performance(safe) - performance > _FAILURE:
            return safe
        return safe if has_grown and _excess_roughness(problem, plain, safe) > _FAILURE else plain

    @property
    def _first_ridge(self) -> float:
        return 0.0 if isinstance(self.ridge, str) else self.ridge

    def _suspects(self, problem: Problem, errors: Floats | float, stderr: Floats | float) -> bool:
        """Whether a few validation rows carry much of an error."""
        is_uneven = np.any(stderr > np.maximum(_FAILURE / 5, 0.1 * np.abs(errors)))
        return self.ridge == "auto" and problem.test is not problem.train and bool(is_uneven)


def _goal(problem: Problem, ridge: float) -> tuple[Layers, Data, Moments, float]:
    """Always the original network, so that errors do not pile up from step to step."""
    return problem.model.layers, problem.train, problem.moments, ridge


def _has_large_weights(refitted: Layers, original: Layers) -> bool:
    return any(
        np.abs(new.weights).max(initial=0) > _GROWTH * np.abs(old.weights).max(initial=0)
        for new, old in zip(refitted[1:], original[1:], strict=True)
    )


def _excess_roughness(problem: Problem, plain: Stage, safe: Stage) -> float:
    """About the performance that the plain fit would lose to the safe one on new rows."""
    data, columns = problem.train, plain.features.tolist()
    rough, smooth = _core.roughness(
        [plain.layers, safe.layers], data, columns, problem.moments, problem.runtime
    )
    if data.link != "identity":
        return float(np.mean(rough - smooth)) / _LOGIT_VARIANCE
    return float(np.mean((rough - smooth) / standardization(data.targets, data.weights)[1] ** 2))
