"""Our warnings: one base class, at the user's own line, and once for each call."""

import inspect
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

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
        outer = _said.get()
        token = _said.set(set() if outer is None else outer)
        try:
            return function(*args, **kwargs)
        finally:
            _said.reset(token)

    return wrapper
