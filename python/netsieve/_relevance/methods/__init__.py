"""The relevance methods by name."""

from typing import Any

from ..._base.checks import check_choice
from ..partial import PartialRetraining
from ..problem import Method
from .curvature import ARD, OBS, OCD
from .full import FullRetraining
from .missing import KNNSubstitution, LinearSubstitution, NetworkSubstitution, ParzenSubstitution
from .modification import AverageSubstitution, ConstantSubstitution, Permutation, Translation
from .structure import AbsoluteDerivative, WeightAnalysis

_METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        PartialRetraining,
        LinearSubstitution,
        AverageSubstitution,
        ConstantSubstitution,
        KNNSubstitution,
        ParzenSubstitution,
        NetworkSubstitution,
        Translation,
        Permutation,
        OBS,
        OCD,
        AbsoluteDerivative,
        WeightAnalysis,
        ARD,
        FullRetraining,
    )
}


def as_method(method: Any) -> Method:
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        raise TypeError(f"method must be a name or an instance; write {method.__name__}()")
    return _METHODS[check_choice("method", method, _METHODS)]()
