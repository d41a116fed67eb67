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
from .._base.warning import warns_once
from .._data.table import Table
from .._estimators.base import Estimator, set_fitted
from .._validation.parts import Rows
from .notes import warn_of
from .options import Options
from .stability import select_repeatedly


@public
class InputSelector(SelectorMixin, Estimator):
    """Keep the columns that a neural network needs.

    Parameters
    ----------
    estimator : estimator, optional
        The teacher, as ``model`` is in ``shrink``: any estimator, which is cloned and fitted.
    n_features_to_select : int, float or "auto"
        A count or a share of the inputs. "auto" keeps the fewest within ``max_drop``.
    task, max_drop, scoring, loss, target_transform, cv, groups, keep, costs, budget, step, floating
        As in ``shrink``. ``groups`` are groups of columns.
    n_networks : int
        Select with this many networks, each with its own first weights and held-out rows, and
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
        scoring: Any = None,
        loss: str = "squared_error",
        target_transform: str | None = None,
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
        self.scoring = scoring
        self.loss = loss
        self.target_transform = target_transform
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

    @warns_once
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_data: Any = None,
        cv_groups: Any = None,
        groups: Any = None,
    ) -> Self:
        """Choose the columns. ``validation_data`` and ``cv_groups`` are as in ``shrink``, and
        ``groups`` is scikit-learn's name for ``cv_groups``."""
        table = Table.of(X)
        if self.estimator is not None and not hasattr(self.estimator, "fit"):
            raise TypeError("estimator must be one to fit; give a fitted network to shrink instead")
        if groups is not None and cv_groups is not None:
            raise ValueError("groups and cv_groups both give the rows' groups; give one")
        shared = {f.name: vars(self)[f.name] for f in fields(Options) if f.name in vars(self)}
        options = Options(model=None if self.estimator is None else clone(self.estimator), **shared)
        cv_groups = groups if cv_groups is None else cv_groups
        rows = Rows(table, y, sample_weight, validation_data, cv_groups)
        stability, (path, size, notes) = select_repeatedly(
            rows, options, self.n_features_to_select, self.n_networks, self.random_state
        )
        warn_of(notes)
        set_fitted(
            self,
            table,
            support_=np.isin(np.arange(table.n_columns), path.subset(size)),
            n_features_=size,
            path_=path,
            stability_=stability,
        )
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns. A frame whose types no one array can hold stays a frame."""
        is_polars = type(X).__module__.startswith("polars")
        if not is_polars or all(kind.is_numeric() for kind in X.dtypes):
            try:
                return super().transform(X)
            except (TypeError, ValueError):
                if not hasattr(X, "iloc"):
                    raise
        chosen = self.get_support(indices=True).tolist()
        X = validate_data(self, X, reset=False, skip_check_array=True)
        return getattr(X, "iloc", X)[:, chosen]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
