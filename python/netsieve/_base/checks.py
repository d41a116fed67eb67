"""Checks of options and plain arrays, with errors that name the argument."""

import difflib
import math
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from .types import Floats

# Costs such as 0.1 + 0.2 must fit a budget of 0.3, and a duplicate's removal a max_drop of 0.
ROUNDING = 1e-9
# Squares of values this large, summed over any table, still fit in a float64.
LARGEST_VALUE = 1e140
_LARGEST_COUNT = 2**31 - 1


def check_count(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not least <= int(value) <= most:
        bound = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {bound}, got {value}")
    return int(value)


def check_number(
    name: str, value: Any, least: float = 0.0, most: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number between the bounds, which ``strict`` excludes."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not (math.isfinite(number) and least <= number <= most) or (
        strict and number in (least, most)
    ):
        low, high = ("above", "below") if strict else ("at least", "at most")
        upper = f" and {high} {most:g}" if math.isfinite(most) else ""
        raise ValueError(f"{name} must be a finite number {low} {least:g}{upper}, got {value!r}")
    return number


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of an error about a mistyped name; empty if nothing is close."""
    spellings = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""


def as_floats(name: str, values: Any) -> Floats:
    """An aligned, row-major float64 array of finite values; a copy only if one is needed."""
    try:
        is_masked = hasattr(values, "filled")  # asking np.ma would import it
        given = values.astype(float).filled(np.nan) if is_masked else np.asarray(values)
        if given.dtype.kind in "cmM":
            raise TypeError(f"its type is {given.dtype}")
        array: Floats = np.require(given, np.float64, ["C", "A"])
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if array.size and not is_moderate(array):
        raise ValueError(f"{name} contains {what_is_wrong(array)}; remove or replace them")
    return array


def is_moderate(array: Floats) -> bool:
    """Whether every value is finite and within the limit. Needs no temporary array."""
    return bool(array.min() >= -LARGEST_VALUE and array.max() <= LARGEST_VALUE)


def what_is_wrong(array: Floats) -> str:
    if np.isnan(array).any():
        return "missing values (NaN)"
    return "infinite values (inf)" if np.isinf(array).any() else f"values past ±{LARGEST_VALUE:g}"


def check_sample_weight(weights: Any, rows: int, name: str = "sample_weight") -> Floats | None:
    """One non-negative weight for each row, not all zero."""
    if weights is None:
        return None
    array = as_floats(name, np.full(rows, weights) if isinstance(weights, Real) else weights)
    if array.shape != (rows,):
        raise ValueError(f"{name} has shape {array.shape}, but there are {rows} rows")
    if array.min() < 0:
        raise ValueError(f"{name} contains negative values")
    if array.max() == 0:
        raise ValueError(f"{name} is all zero; at least one weight must be above zero")
    return array


def optional_module(name: str, purpose: str) -> Any:
    """Import a package that only ``purpose`` needs."""
    try:
        return import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
