"""The relevance methods by name."""

from typing import Any

from .._checks import check_choice
from .._relevance.partial import PartialRetraining
from .._relevance.problem import Method

_METHODS: dict[str, type[Method]] = {method.name: method for method in (PartialRetraining,)}


def as_method(method: Any) -> Method:
    if isinstance(method, Method):
        return method
    return _METHODS[check_choice("method", method, _METHODS)]()
