"""Pickles that name no private path, so that modules can move.

A public class pickles under its public name. The private parts inside it are written as plain
dictionaries, tagged with the part's name.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any, TypeVar

from .legacy import TAG, upgraded

_Class = TypeVar("_Class", bound=type)
_PARTS: dict[str, type] = {}


def public_in(module: str) -> Callable[[_Class], _Class]:
    """Give a class the path by which users import it."""

    def rename(cls: _Class) -> _Class:
        cls.__module__ = module
        return cls

    return rename


public = public_in("netsieve")


def part(cls: _Class) -> _Class:
    """Mark a private dataclass or named tuple that a public object holds. Its name and its
    fields' names are kept for good, and a field added later needs a default."""
    _PARTS[cls.__name__] = cls
    return cls


class HoldsParts:
    """The base of a public class with parts among its attributes. Cached values are left out."""

    def __getstate__(self) -> dict[str, Any]:
        cached = (n for n in vars(self) if isinstance(getattr(type(self), n, 0), cached_property))
        return {name: flattened(vars(self)[name]) for name in sorted(vars(self).keys() - cached)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(restored(upgraded(state)))


def flattened(value: Any) -> Any:
    """The value with each part in it as a tagged dictionary."""
    kind = type(value)
    if _PARTS.get(kind.__name__) is kind:
        names = [f.name for f in fields(value) if f.init] if is_dataclass(value) else value._fields
        return {TAG: kind.__name__} | {name: flattened(getattr(value, name)) for name in names}
    return _mapped(flattened, value)


def restored(value: Any) -> Any:
    """The inverse of ``flattened``."""
    if type(value) is dict and TAG in value:
        return _PARTS[value[TAG]](**{k: restored(v) for k, v in value.items() if k != TAG})
    return _mapped(restored, value)


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    return type(value)(map(convert, value)) if type(value) in (list, tuple) else value
