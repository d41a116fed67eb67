"""What the user asks of ``prune_model``, checked."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .._base.checks import check_choice, check_count, check_number
from .gauges import MEASURES
from .parts import PARTS


@dataclass(frozen=True)
class Request:
    keep: float | Mapping[str, int] | None
    max_drop: float | None
    speedup: float | None
    measure: str
    score: Callable[[Any], float] | None
    parts: Collection[str]
    names: Collection[str] | None
    multiple_of: int | None
    uniform: bool | str
    refine: bool | str

    def __post_init__(self) -> None:
        if sum(size is not None for size in (self.keep, self.max_drop, self.speedup)) != 1:
            raise ValueError("give either keep, or speedup, or max_drop with score")
        if self.speedup is not None:
            check_number("speedup", self.speedup, 1.0)
        elif self.max_drop is not None:
            check_number("max_drop", self.max_drop)
            if self.score is None:
                raise ValueError("max_drop needs score, a function of a model")
        elif isinstance(self.keep, Mapping):
            if self.uniform is True and len(set(self.keep.values())) > 1:
                raise ValueError("uniform=True gives every block one width, but keep gives several")
        elif check_number("keep", self.keep, 0.0, 1.0) == 0:
            raise ValueError("keep is the share of the units that stays, and must be above 0")
        if self.score is not None and not callable(self.score):
            raise TypeError(f"score must be a function of a model, got {self.score!r}")
        if self.names == [] or self.keep == {}:
            raise ValueError("blocks and keep must name at least one block")
        check_choice("measure", self.measure, MEASURES)
        for part in self.parts or [""]:
            check_choice("each of parts", part, PARTS)
        if self.multiple_of is not None:
            check_count("multiple_of", self.multiple_of)
        for name, value in (("uniform", self.uniform), ("refine", self.refine)):
            if not isinstance(value, bool) and value != "auto":
                raise ValueError(f"{name} must be True, False or 'auto', got {value!r}")

    @property
    def sizes(self) -> Mapping[str, int] | None:
        return self.keep if isinstance(self.keep, Mapping) else None

    @property
    def share(self) -> float | None:
        return None if self.keep is None or isinstance(self.keep, Mapping) else float(self.keep)
