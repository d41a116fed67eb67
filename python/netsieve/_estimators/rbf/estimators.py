"""Radial basis function networks, with their neurons chosen by the search."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._base.checks import check_choice, check_count, check_flag
from ..._base.pickling import public
from ..._base.runtime import generator_for, progress, runtime_for
from ..._base.types import Data, Floats, Layer, RandomState, Runtime
from ..._search.path import SearchPath
from ..._search.request import is_auto
from ..._search.strategies import Strategy
from ..._search.units import Selection
from ..base import FitsOneNetwork, NetworkClassifier, NetworkRegressor, Outcome, Prepared
from ..growing import (
    bounded_by_folds,
    path_in_raw_units,
    request_of,
    search_rows,
    uncentered,
    warn_if_cut_short,
)
from .candidates import blendable, candidate_centers, check_candidates
from .finish import Freedom, finish_classifier, finish_regressor
from .folds import forward_shape
from .shape import Fitting, Shape
from .sketch import output_sketch
from .widths import InputUnits, given_reach, learned_reach

_MOST_FEATURES = 4096
# The criteria that need every candidate's value on every row get rows for this many values.
_MOST_STORED = 2**24
_PARAMETERS = """

    A neuron gives ``exp(-Σ gamma·(x - center)²)``. By default the fit learns a gamma for each
    input, searches among the candidates for the best centres, and then moves centres and widths by
    gradient as far as held-out rows bear out. All outputs share the neurons.

    Parameters
    ----------
    n_neurons : int or "auto"
        "auto" lets the criterion choose, up to ``max_neurons``. A search stops short of the
        number at the candidates' numerical rank.
    max_neurons : int
        A fit that is still improving there gives a ``ConvergenceWarning``.
    strategy : {"forward", "backward", "sffs", "swap"}, PTA or Swap
    criterion : {"evidence", "loo", "validation", "sse"}
        What the search minimises; see ``select_columns``.
    gamma : "auto", "shared", float or array of shape (columns,)
        "auto" learns one value for each input, and "shared" one for all.
    alpha : float or "auto"
        The ridge on the output weights; see ``select_columns``.
    candidates : {"blends", "rows", "kmeans", "random"} or table
        The centres to choose from: weighted means of three neighbouring rows, training rows,
        k-means centres, uniform points within the inputs' ranges, or the rows of a table with X's
        columns. With "rows", the network and its exports can hold training rows.
    max_candidates : int
        The most candidates that are drawn; a table is taken whole. The limit is 20,000.
    scaling : {"standard", "range"} or None
        The inputs that gamma acts on: standardised, mapped to [-1, 1], or as they are.
    fit_intercept : bool
    refine : bool or "auto"
        Whether centres and widths move after the search ("shared" widths never do). "auto"
        moves them unless ``gamma`` is numeric or ``candidates`` is a table. A regressor's
        refinement also keeps it from overshooting in the gaps between the rows.
    max_iter : int
        The most L-BFGS iterations of each refinement.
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
    network_ : RBFNetwork
    n_neurons_ : int
    centers_ : ndarray of shape (neurons, features)
        In X's units. Each category of a column is a feature, as is the flag for a column's gaps.
    gamma_ : ndarray of shape (features,)
        For the inputs after ``scaling``.
    alpha_ : float
    path_ : SearchPath
        The search, before any refinement. Its subsets number the candidates, and with
        ``candidates="rows"`` X's rows.
    n_iter_ : int
        The iterations of the main refinement on all rows.
    """


def _forward_layer(reach: Floats, fitting: Fitting, data: Data) -> Layer:
    return forward_shape(reach, data, fitting.request.size, fitting.request.ridge, fitting).layer


class _RBF(FitsOneNetwork):
    network_: Any

    def __init__(
        self,
        n_neurons: int | str = "auto",
        *,
        max_neurons: int = 50,
        strategy: Strategy = "sffs",
        criterion: str = "evidence",
        gamma: Any = "auto",
        alpha: float | str = "auto",
        candidates: Any = "blends",
        max_candidates: int = 2000,
        scaling: str | None = "standard",
        fit_intercept: bool = True,
        refine: bool | str = "auto",
        max_iter: int = 100,
        validation_fraction: float = 0.2,
        extrapolate: bool = False,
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
        self.max_iter = max_iter
        self.validation_fraction = validation_fraction
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, prepared: Prepared, validation_data: Any) -> Outcome:
        rng = generator_for(self.random_state)
        fitting = Fitting(request_of(self, rng), rng, runtime_for(self.n_jobs))
        freedom = self._freedom()
        check_candidates(self.candidates, self.max_candidates)
        if prepared.encoding.width > _MOST_FEATURES:
            raise ValueError(
                f"X gives {prepared.encoding.width} features, and an RBF network's limit is "
                f"{_MOST_FEATURES}; select inputs first"
            )
        if not (isinstance(self.candidates, str) and self.candidates == "rows"):
            prepared = prepared._replace(data=prepared.data.compact())  # no path will name a row
        if not fitting.request.intercept:
            prepared = uncentered(prepared)
        held = prepared.validation(validation_data)
        scaling = InputUnits.of(self.scaling, prepared.encoding, prepared.data)
        with progress(fitting.runtime, self.verbose, "fitting", None, "step") as runtime:
            sketch = output_sketch(prepared.data, rng, runtime)
            fitting = replace(fitting, runtime=runtime, sketch=sketch)
            reach = self._reach(prepared, scaling, fitting)
            grown = partial(_forward_layer, reach, fitting)
            request = bounded_by_folds(
                fitting.request, prepared, grown, rng, Runtime(runtime.threads)
            )
            shape, complete, path = self._search(
                prepared, held, reach, replace(fitting, request=request)
            )
            data, encoding = prepared.data, prepared.encoding
            if data.link == "identity":
                done = finish_regressor(shape, complete, data, held, encoding, freedom, fitting)
            else:
                done = finish_classifier(shape, data, held, freedom, fitting)
        warn_if_cut_short(path, fitting.request)
        return Outcome(
            {
                "network_": prepared.network((done.shape.layer, done.output), done.posterior),
                "n_neurons_": len(done.shape.centers),
                "centers_": done.shape.centers * scaling.scales + scaling.offsets,
                "gamma_": (done.shape.reach / scaling.units) ** 2,
                "alpha_": done.shape.ridge,
                "path_": path,
                "n_iter_": done.iterations,
            }
        )

    def _freedom(self) -> Freedom:
        learned = isinstance(self.gamma, str)
        if learned:
            check_choice("gamma", self.gamma, ("auto", "shared"))
        auto = learned and isinstance(self.candidates, str)
        centers = auto if is_auto(self.refine) else check_flag("refine", self.refine)
        widths = centers and not (learned and self.gamma == "shared")
        return Freedom(widths, centers, check_count("max_iter", self.max_iter))

    def _reach(self, prepared: Prepared, scaling: InputUnits, fitting: Fitting) -> Floats:
        if isinstance(self.gamma, str):
            shared = self.gamma == "shared"
            reach = learned_reach(prepared.data, scaling, fitting, shared=shared)
            blends = isinstance(self.candidates, str) and self.candidates in ("blends", "kmeans")
            return blendable(reach, prepared.data, fitting, shared=shared) if blends else reach
        return given_reach(self.gamma, prepared.encoding, scaling)

    def _search(
        self, prepared: Prepared, held: Data | None, reach: Floats, fitting: Fitting
    ) -> tuple[Shape, Selection | None, SearchPath]:
        """The chosen neurons, their fit if it saw every row, and the path."""
        request, data = fitting.request, prepared.data
        centers, numbers = candidate_centers(
            self.candidates, self.max_candidates, prepared.encoding, data, reach, fitting
        )
        if not request.free_size and request.size > len(centers):
            raise ValueError(
                f"n_neurons is {request.size}, but there are only {len(centers)} candidates "
                f"(n_samples = {len(data.targets)}); lower it, or raise max_candidates"
            )
        stores = request.criterion in ("loo", "validation")
        rows = max(_MOST_STORED // len(centers), len(centers)) if stores else len(data.targets)
        fitted, held = search_rows(data, held, request, self.validation_fraction, rows, fitting.rng)
        shape, found = fitting.select(Shape(reach, centers), fitted, request, held)
        path = path_in_raw_units(found.path, request, prepared, fitted, numbers)
        return shape, found if fitted is data else None, path

    def input_gradients(self, X: Any) -> Floats:
        """The predictions' slopes in X's columns; see ``RBFNetwork.input_gradients``."""
        check_is_fitted(self)
        slopes: Floats = self.network_.input_gradients(X, n_jobs=self.n_jobs)
        return slopes


@public
class RBFRegressor(_RBF, NetworkRegressor):
    __doc__ = "A small network of Gaussian neurons for one or several targets." + _PARAMETERS

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Values of shape (rows,) or (rows, outputs). With ``return_std``, also the standard
        deviation of a new observation about each, which grows with the distance from the data."""
        check_is_fitted(self)
        return self.network_.predict(X, return_std=return_std, n_jobs=self.n_jobs)


@public
class RBFClassifier(_RBF, NetworkClassifier):
    __doc__ = (
        """A small network of Gaussian neurons for two or more classes.

    The neurons are fitted to the classes' indicators by least squares. The output layer is a
    logistic regression, with the ridge that gives held-out rows the best probabilities."""
        + _PARAMETERS
    )
