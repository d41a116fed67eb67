from collections.abc import Sequence
from typing import TypeAlias

from ._rbf.shape import Refinement, Shape
from ._search.path import RawPath
from ._search.request import Request
from ._types import Data, Floats, Layer, Runtime

_Design: TypeAlias = tuple[Floats, Floats, Floats | None]
_Fitted: TypeAlias = tuple[RawPath, list[int], Floats, Floats, Floats, Floats]

def select_columns(
    training: _Design, validation: _Design | None, request: Request, runtime: Runtime
) -> RawPath: ...
def select_units(
    layer: Layer, training: Data, validation: Data | None, request: Request, runtime: Runtime
) -> _Fitted: ...
def grow_units(
    supply: tuple[str, float, int, int],
    training: Data,
    validation: Data | None,
    request: Request,
    runtime: Runtime,
) -> tuple[RawPath, Floats, Floats]: ...
def refine(
    tasks: Sequence[tuple[Shape, Data, Data | None]], settings: Refinement, runtime: Runtime
) -> list[tuple[tuple[Floats, Floats, float], list[float], int]]: ...
def fit_logits(
    tasks: Sequence[tuple[Layer, Data, Data | None, list[float]]], intercept: bool, runtime: Runtime
) -> list[tuple[Floats, Floats, list[float]]]: ...
def kmeans(points: Floats, weights: Floats | None, start: Floats, runtime: Runtime) -> Floats: ...
