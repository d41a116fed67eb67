"""Sequential Approximation with Optimal Coefficients and Interacting Frequencies."""

from typing import Any, Self

from .. import _core
from .._base.checks import check_choice, check_count, check_number
from .._base.pickling import public
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Layer, RandomState
from .._search.path import SearchPath
from .._search.strategies import Strategy
from .._search.units import forward, select_units
from .base import NetworkRegressor, set_fitted
from .growing import path_in_raw_units, request_of, search_rows, uncentered, warn_if_cut_short

_MOST_SEARCHED_ROWS = 20_000


@public
class SAOCIFRegressor(NetworkRegressor):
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, validation_data: Any = None
    ) -> Self:
        """Grow the layer on an array or a DataFrame. ``criterion="validation"`` watches
        ``validation_data``, an (X, y) or (X, y, sample_weight), if it is given."""
        rng, runtime = generator_for(self.random_state), runtime_for(self.n_jobs)
        request = request_of(self, rng)
        activation = check_choice("activation", self.activation, ("tanh", "sine"))
        scale = check_number("weight_scale", self.weight_scale, 0, 1e6, strict=True)
        supply = activation, scale, check_count("n_candidates", self.n_candidates), draw_seed(rng)
        prepared = self._prepare(X, y, sample_weight)
        if not request.intercept:
            prepared = uncentered(prepared, y)
        held, share = prepared.validation(validation_data), self.validation_fraction
        rows = search_rows(prepared.data, held, request, share, _MOST_SEARCHED_ROWS, rng)
        with progress(runtime, self.verbose, "growing", request.steps, "step") as bar:
            path, weights, bias = _core.grow_units(supply, *rows, request, bar)
        refit = forward(request, len(bias))._replace(ridge=path[3])
        fit = select_units(Layer(weights, bias, activation), prepared.data, refit, runtime)
        layers = Layer(weights[:, fit.subset], bias[fit.subset], activation), fit.output
        set_fitted(
            self,
            prepared.table,
            network_=prepared.network(layers),
            n_neurons_=len(fit.subset),
            path_=path_in_raw_units(path, request, prepared, rows[0]),
            alpha_=fit.ridge,
        )
        warn_if_cut_short(self.path_, request)
        return self
