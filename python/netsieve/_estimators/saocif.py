"""Sequential Approximation with Optimal Coefficients and Interacting Frequencies."""

from typing import Any

from .. import _core
from .._base.checks import check_choice, check_count, check_number
from .._base.pickling import public
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Data, Layer, RandomState
from .._search.path import SearchPath
from .._search.strategies import Strategy
from .._search.units import forward, select_units
from .base import FitsOneNetwork, NetworkRegressor, Outcome, Prepared
from .growing import (
    bounded_by_folds,
    chosen_units,
    path_in_raw_units,
    request_of,
    search_rows,
    uncentered,
    warn_if_cut_short,
)

_MOST_SEARCHED_ROWS = 20_000


@public
class SAOCIFRegressor(FitsOneNetwork, NetworkRegressor):
    """One hidden layer, grown without gradients from fresh random candidates at each step.

    A candidate is judged by the error after all output weights are solved again. The search sees
    at most 20,000 random rows, and the output weights are then fitted to all.

    Parameters
    ----------
    n_neurons : int or "auto"
        "auto" lets the criterion choose, up to ``max_neurons``.
    max_neurons : int
    activation : {"tanh", "sine"}
    n_candidates : int
        The units drawn for each step of the strategy.
    weight_scale : float
        The typical norm of a candidate's weights on the standardised inputs. The norms range
        from a quarter of it to four times it.
    strategy, criterion, alpha, fit_intercept
        As in ``select_columns``. A pruning strategy starts from one draw of candidates.
    validation_fraction : float
        The share of rows that ``criterion="validation"`` holds out, unless ``fit`` is given
        ``validation_data``.
    extrapolate : bool
        By default each numeric input is clipped to its range in training; see
        ``Network.input_ranges``. True takes all values as they are.
    random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.

    Attributes
    ----------
    network_ : Network
    n_neurons_ : int
    path_ : SearchPath
        Its subsets number the candidates in the order that they were drawn.
    alpha_ : float
    """

    path_: SearchPath

    def __init__(
        self,
        n_neurons: int | str = "auto",
        *,
        max_neurons: int = 50,
        activation: str = "tanh",
        n_candidates: int = 200,
        weight_scale: float = 1.0,
        strategy: Strategy = "sffs",
        criterion: str = "evidence",
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        validation_fraction: float = 0.2,
        extrapolate: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_neurons = n_neurons
        self.max_neurons = max_neurons
        self.activation = activation
        self.n_candidates = n_candidates
        self.weight_scale = weight_scale
        self.strategy = strategy
        self.criterion = criterion
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.validation_fraction = validation_fraction
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, prepared: Prepared, validation_data: Any) -> Outcome:
        rng, runtime = generator_for(self.random_state), runtime_for(self.n_jobs)
        asked = request_of(self, rng)
        activation = check_choice("activation", self.activation, ("tanh", "sine"))
        scale = check_number("weight_scale", self.weight_scale, 0, 1e6, strict=True)
        supply = activation, scale, check_count("n_candidates", self.n_candidates), draw_seed(rng)
        prepared = prepared._replace(data=prepared.data.compact())
        if not asked.intercept:
            prepared = uncentered(prepared)

        def grown(fitted: Data) -> Layer:
            own = forward(asked, asked.size)
            return Layer(*_core.grow_units(supply, fitted, None, own, runtime)[1:], activation)

        request = bounded_by_folds(asked, prepared, grown, rng, runtime)
        held, share = prepared.validation(validation_data), self.validation_fraction
        rows = search_rows(prepared.data, held, request, share, _MOST_SEARCHED_ROWS, rng)
        with progress(runtime, self.verbose, "growing", request.steps, "step") as bar:
            raw, weights, bias = _core.grow_units(supply, *rows, request, bar)
        units, refit = Layer(weights, bias, activation), forward(request, len(bias))
        fit = select_units(units, prepared.data, refit._replace(ridge=raw[3]), runtime)
        path = path_in_raw_units(raw, request, prepared, rows[0])
        warn_if_cut_short(path, asked)
        network = prepared.network((chosen_units(units, fit.subset), fit.output))
        return Outcome(
            {"network_": network, "n_neurons_": len(fit.subset), "path_": path, "alpha_": fit.ridge}
        )
