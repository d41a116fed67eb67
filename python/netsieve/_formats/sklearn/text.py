"""Steps that spell any cell as text, so that a ``OneHotEncoder`` matches as a network does.

The encoder alone takes None, NaN and ``pandas.NA`` for three categories, and an interval for
something other than its text. The steps hold only callables of NumPy and Python, so that they
unpickle without netsieve or pandas.
"""

import re
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

_WITH_TYPE = "{0.__class__.__name__}={0!s}"
_GAP_OR_TYPE = re.compile(r"\A(NoneType=None|NAType=<NA>|NaTType=NaT|float\d*=nan)\Z|\A\w+")


def text_steps() -> list[Any]:
    """They give "" for a gap, and "=" and its text for any other cell."""
    functions = _WITH_TYPE.format, partial(_GAP_OR_TYPE.sub, "")
    return [FunctionTransformer(np.vectorize(f), feature_names_out="one-to-one") for f in functions]


def is_text_step(step: Any) -> bool:
    function = getattr(step.func, "pyfunc", None)
    owner = getattr(getattr(function, "func", function), "__self__", None)
    return isinstance(owner, str | re.Pattern) and owner in (_WITH_TYPE, _GAP_OR_TYPE)


def cell_of(spelling: str) -> str | None:
    """The cell from which the steps make this spelling."""
    return spelling[1:] if spelling else None
