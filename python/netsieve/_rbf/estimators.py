"""Radial basis function networks, with their neurons chosen by the search."""

from typing import Any, Self

import numpy as np

from .. import _core
from .._checks import check_choice, check_count, check_number
from .._columns import NumericColumn
from .._estimator import NetworkRegressor, set_fitted
from .._runtime import generator_for, progress, runtime_for
from .._search.path import as_path
from .._search.request import Request, is_auto
from .._search.strategies import Strategy
from .._targets import Values
from .._types import Layer, RandomState
from .candidates import candidate_centers, extent
from .network import Posterior, RBFNetwork


class RBFRegressor(NetworkRegressor):
    """A network of Gaussian neurons ``exp(-gamma·‖x - c‖²)``."""

    def __init__(
        self,
        n_neurons: int | str = "auto",
        *,
        max_neurons: int = 50,
        strategy: Strategy = "sffs",
        criterion: str = "evidence",
        gamma: Any = "auto",
        alpha: float | str = "auto",
        candidates: Any = "rows",
        max_candidates: int = 2000,
        scaling: str | None = "standard",
        fit_intercept: bool = True,
        refine: bool | str = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_neurons = n_neurons
        self.max_neurons = max_neurons
        self.strategy = strategy
        self.criterion = criterion
        self.gamma = gamma
        self.alpha = alpha
        self.candidates = candidates
        self.max_candidates = max_candidates
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the neurons for an array or a DataFrame."""
        table, encoding, target, data = self._prepare(X, y, sample_weight)
        assert isinstance(target, Values)
        rng, runtime = generator_for(self.random_state), runtime_for(self.n_jobs)
        free = is_auto(self.n_neurons)
        size = check_count("n_neurons", self.max_neurons if free else self.n_neurons)
        options = self.strategy, self.criterion, self.alpha, self.fit_intercept
        request = Request.of(size, *options, rng)._replace(free_size=free)
        if not request.intercept:
            target = Values(np.zeros(target.width), target.scale, target.names)
            data = data._replace(targets=target.encode(y))
        offsets, scales = np.zeros(encoding.width), np.ones(encoding.width)
        for column, start in zip(encoding.columns, encoding.starts, strict=False):
            if isinstance(column, NumericColumn):
                offsets[start], scales[start] = column.offset, column.scale
        reach = scales
        if self.scaling is not None:
            check_choice("scaling", self.scaling, ("standard", "range"))
            spans = np.ptp(extent(data), axis=0)
            reach = 2 / np.where(spans > 0, spans, 2) if self.scaling == "range" else scales**0
        gamma = 0.2 / encoding.width if is_auto(self.gamma) else check_number("gamma", self.gamma)
        reach = reach * np.sqrt(gamma)
        most = check_count("max_candidates", self.max_candidates)
        centers = candidate_centers(self.candidates, most, encoding, data, reach, rng, runtime)
        layer = Layer(np.diag(reach), np.zeros(len(reach)), "identity", centers * reach)
        with progress(runtime, self.verbose, "searching", request.steps, "step") as bar:
            path, subset, weights, bias, *posterior = _core.select_units(
                layer, data, None, request, bar
            )
        layers = layer._replace(centers=centers[subset] * reach), Layer(weights, bias)
        set_fitted(
            self,
            table,
            network_=RBFNetwork._assemble(encoding, layers, target, Posterior(*posterior)),
            n_neurons_=len(subset),
            centers_=centers[subset] * scales + offsets,
            path_=as_path(path, request, float(np.mean(target.scale**2)), data.targets.size),
        )
        return self
