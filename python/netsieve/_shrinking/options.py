"""The arguments that ``shrink``, its estimators and ``InputSelector`` share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base.checks import check_choice, check_count, check_flag, check_number
from .._data.inputs import Inputs
from .._data.targets import TRANSFORMS, is_classification
from .._estimators.training import check_loss
from .._model.fixed.model import WEIGHT_LIMITS
from .._model.model import Model
from .._teachers.black_box import classifies
from .._validation.parts import Encodes
from .._validation.scoring import checked_scorer, is_for_classes
from .._validation.splits import FOLDS


class SizeLimit(NamedTuple):
    """A hard limit on the small network. ``text`` names it in messages."""

    fits: Callable[[Model], bool]
    text: str


@dataclass(frozen=True, kw_only=True)
class Options:
    """As ``shrink`` documents them."""

    model: Any = None
    task: str = "auto"
    max_drop: float = 0.01
    max_parameters: int | None = None
    scoring: Any = None
    loss: str = "squared_error"
    target_transform: str | None = None
    extrapolate: bool = False
    cv: Any = None
    groups: Any = None
    keep: Any = None
    costs: Any = None
    budget: float | None = None
    step: float | str = "auto"
    floating: bool = False
    dtype: str = "float64"
    test_size: float = 1 / FOLDS
    n_jobs: int | None = None
    verbose: int = 0

    def __post_init__(self) -> None:
        check_choice("task", self.task, ("auto", "regression", "classification"))
        check_number("max_drop", self.max_drop)
        check_loss(self.loss)
        check_choice("dtype", self.dtype, ("float64", "float32", *WEIGHT_LIMITS))
        if self.scoring is not None:
            checked_scorer(self.scoring)
        check_flag("extrapolate", self.extrapolate)
        if self.max_parameters is not None:
            check_count("max_parameters", self.max_parameters)
        if self.target_transform is not None:
            check_choice("target_transform", self.target_transform, TRANSFORMS)

    def classifies(self, y: Any) -> bool:
        is_implied = self.task == "auto" and self.scores_classes
        task = "classification" if is_implied else self.task
        return is_classification(y, task) if self.model is None else classifies(self.model, y, task)

    @property
    def scores_classes(self) -> bool:
        return self.scoring is not None and is_for_classes(self.scoring)

    def inputs_of(self, model: Encodes) -> Inputs:
        return Inputs.of(model.encoding, self.groups, self.keep, self.costs)
