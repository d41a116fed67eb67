"""Input selection as a scikit-learn transformer."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.pickling import public
from .._base.types import RandomState
from .._data.table import Table
from .._estimators.base import Estimator, set_fitted
from .stability import select_repeatedly
from .start import Options, Rows


@public
class InputSelector(SelectorMixin, Estimator):
    """Keep the columns that a neural network needs.

    Parameters
    ----------
    estimator : estimator, optional
        Cloned and fitted; anything that ``as_network`` accepts once it is. By default one of
        our MLPs.
    n_features_to_select : int, float or "auto"
        A count or a share of the inputs. "auto" keeps the fewest within ``max_drop``.
    task, max_drop, cv, groups, keep, costs, budget, step, floating
        As in ``shrink``. ``groups`` are groups of columns.
    n_networks : int
        Select with this many networks, each with its own first weights and validation rows, and
        take the choice that agrees most with the others. They run through joblib, so
        ``joblib.parallel_config(backend="dask")`` sends them to a cluster.
    random_state, n_jobs, verbose
        As in scikit-learn, but ``n_jobs=None`` uses every core.

    Attributes
    ----------
    support_ : ndarray of bool
    n_features_ : int
        The number of inputs kept; a group is one.
    path_ : EliminationPath
        ``path_.stand_ins(n_features_)`` tells what stands in for each dropped input.
    stability_ : Stability
        How often each input was kept.
    """

    support_: NDArray[np.bool_]

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | str = "auto",
        task: str = "auto",
        max_drop: float = 0.01,
        cv: Any = None,
        groups: Any = None,
        keep: Any = None,
        costs: Any = None,
        budget: float | None = None,
        step: float | str = "auto",
        floating: bool = False,
        n_networks: int = 1,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.max_drop = max_drop
        self.cv = cv
        self.groups = groups
        self.keep = keep
        self.costs = costs
        self.budget = budget
        self.step = step
        self.floating = floating
        self.n_networks = n_networks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_data: Any = None,
        cv_groups: Any = None,
    ) -> Self:
        """Choose the columns. ``validation_data`` and ``cv_groups`` are as in ``shrink``."""
        table = Table.of(X)
        if self.estimator is not None and not hasattr(self.estimator, "fit"):
            raise TypeError("estimator must be one to fit; give a fitted network to shrink instead")
        shared = {f.name: getattr(self, f.name) for f in fields(Options) if f.name != "model"}
        options = Options(model=None if self.estimator is None else clone(self.estimator), **shared)
        stability, path, size = select_repeatedly(
            Rows(table.source, y, sample_weight, validation_data, cv_groups),
            options,
            self.n_features_to_select,
            self.n_networks,
            self.random_state,
        )
        set_fitted(
            self,
            table,
            support_=np.isin(np.arange(table.n_columns), path.subset(size)),
            n_features_=size,
            path_=path,
            stability_=stability,
            _takes_gaps_=table.is_frame,
        )
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns. A polars frame that holds more than numbers stays one, since an
        array of objects would lose its types."""
        if type(X).__module__.startswith("polars") and not all(
            kind.is_numeric() for kind in X.dtypes
        ):
            chosen = self.get_support(indices=True).tolist()
            return validate_data(self, X, reset=False, skip_check_array=True)[:, chosen]
        return super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        # ``transform`` reads this tag, and must pass the gaps that ``fit`` took.
        tags.input_tags.allow_nan = getattr(self, "_takes_gaps_", False)
        return tags
