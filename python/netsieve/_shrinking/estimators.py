"""``shrink`` as scikit-learn estimators."""

from typing import Any, ClassVar, Self

from .._base.pickling import public
from .._base.types import RandomState
from .._base.warning import warns_once
from .._data.table import Table
from .._estimators.base import NetworkClassifier, NetworkRegressor, check_labels, set_fitted
from .._network import as_network
from .notes import warn_of
from .result import ShrinkResult
from .shrink import shrink_with

_ATTRIBUTES = """

    The parameters are those of ``shrink``; ``groups`` are groups of columns. Cloning unfits
    ``model``, as a search or a cross-validation does, unless it is in a ``FrozenEstimator``.

    Attributes
    ----------
    result_ : ShrinkResult
    network_ : Network
        The small network, for the full-width table: it ignores the dropped columns.
        ``result_.network`` takes only the kept ones.
    """


class _Shrink:
    _task: ClassVar[str]
    result_: ShrinkResult

    @warns_once
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_data: Any = None,
        cv_groups: Any = None,
    ) -> Self:
        """Shrink. ``validation_data`` and ``cv_groups`` are as in ``shrink``."""
        estimator: Any = self
        table = Table.of(X)
        if self._task == "classification":
            check_labels(y)
        result = shrink_with(
            table,
            y,
            task=self._task,
            sample_weight=sample_weight,
            validation_data=validation_data,
            cv_groups=cv_groups,
            **estimator.get_params(deep=False),
        )
        warn_of(result._notes)
        set_fitted(estimator, table, result_=result, network_=as_network(result))
        return self


@public
class ShrinkRegressor(_Shrink, NetworkRegressor):
    __doc__ = "The smallest network found within ``max_drop``, for numeric targets." + _ATTRIBUTES
    _task = "regression"

    def __init__(
        self,
        model: Any = None,
        *,
        max_drop: float = 0.01,
        max_parameters: int | None = None,
        scoring: Any = None,
        loss: str = "squared_error",
        target_transform: str | None = None,
        extrapolate: bool = False,
        cv: Any = None,
        groups: Any = None,
        keep: Any = None,
        costs: Any = None,
        budget: float | None = None,
        step: float | str = "auto",
        floating: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.max_drop = max_drop
        self.max_parameters = max_parameters
        self.scoring = scoring
        self.loss = loss
        self.target_transform = target_transform
        self.extrapolate = extrapolate
        self.cv = cv
        self.groups = groups
        self.keep = keep
        self.costs = costs
        self.budget = budget
        self.step = step
        self.floating = floating
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


@public
class ShrinkClassifier(_Shrink, NetworkClassifier):
    __doc__ = "The smallest network found within ``max_drop``, for classes." + _ATTRIBUTES
    _task = "classification"

    def __init__(
        self,
        model: Any = None,
        *,
        max_drop: float = 0.01,
        max_parameters: int | None = None,
        scoring: Any = None,
        extrapolate: bool = False,
        cv: Any = None,
        groups: Any = None,
        keep: Any = None,
        costs: Any = None,
        budget: float | None = None,
        step: float | str = "auto",
        floating: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.max_drop = max_drop
        self.max_parameters = max_parameters
        self.scoring = scoring
        self.extrapolate = extrapolate
        self.cv = cv
        self.groups = groups
        self.keep = keep
        self.costs = costs
        self.budget = budget
        self.step = step
        self.floating = floating
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
