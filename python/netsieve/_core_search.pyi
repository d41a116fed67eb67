from typing import TypeAlias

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
def kmeans(points: Floats, weights: Floats | None, start: Floats, runtime: Runtime) -> Floats: ...
