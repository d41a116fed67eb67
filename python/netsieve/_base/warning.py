"""Our warnings: one base class, at the user's own line, and once for each call."""

import inspect
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from .pickling import public

_Arguments = ParamSpec("_Arguments")
_Outcome = TypeVar("_Outcome")
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


@public
class NetsieveWarning(UserWarning):
    """The base of every warning that netsieve gives."""


def warn_user(warning: str | NetsieveWarning) -> None:
    if (said := _said.get()) is not None:
        if str(warning) in said:
            return
        said.add(str(warning))
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("netsieve."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, NetsieveWarning, stacklevel=level)


def warns_once(function: Callable[_Arguments, _Outcome]) -> Callable[_Arguments, _Outcome]:
    """For a public call that may meet the same doubt in several folds or inner fits."""

    @wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Outcome:
        return sharing_warnings(function)(*args, **kwargs)

    return wrapper


def sharing_warnings(function: Callable[..., _Outcome]) -> Callable[..., _Outcome]:
    """The function, which on any thread repeats no warning of the present call."""
    said = _said.get()
    return partial(_having_said, set() if said is None else said, function)


def _having_said(
    said: set[str], function: Callable[..., _Outcome], /, *args: Any, **kwargs: Any
) -> _Outcome:
    token = _said.set(said)
    try:
        return function(*args, **kwargs)
    finally:
        _said.reset(token)
