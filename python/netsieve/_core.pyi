from ._core_methods import *  # noqa: F403
from ._core_search import *  # noqa: F403
from ._types import Data, Floats, Layers, Runtime

__version__: str

def instruction_set() -> str: ...
def predict(layers: Layers, features: Floats, link: str, runtime: Runtime) -> Floats: ...
def performance(
    layers: Layers, data: Data, columns: list[int] | None, runtime: Runtime
) -> tuple[float, float]: ...
