"""Steps that read a column's cells as a network does, for a ``OneHotEncoder`` or an imputer.

The encoder alone takes None, NaN and ``pandas.NA`` for three categories, and knows nothing of
letter case. The steps hold only callables of NumPy and Python, so that they unpickle without
netsieve. Each carries a note of what it does, which lets ``as_network`` read it back.
"""

import re
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from ..._base.types import Floats
from ..._data.columns import CategoricalColumn
from ..feature_map import has_text, texts_of
from ..patterns import patterns_of

_NOTE = "reads_cells"
_WITH_TYPE = "{0.__class__.__name__}={0}"
_GAP = r"NoneType=None|NAType=<NA>|NaTType=NaT|float\d*=nan|\w+Scalar=(?:None|nan)"


def category_steps(column: CategoricalColumn) -> list[Any]:
    """From one column to the ``labels_of`` its cells' categories. They take the cells one by one,
    since Arrow hands NumPy some category for each gap."""
    labels, patterns = labels_of(column), patterns_of(column)
    groups = [_GAP, *(rf"\w+=(?:{pattern})" for pattern in patterns.values()), "(?s:.*)"]
    match = re.compile("|".join(f"({group})" for group in groups)).fullmatch
    found = [
        None,
        labels[column.spellings.get(None, -1)],
        *(labels[c] for c in patterns),
        labels[-1],
    ]
    each = _WITH_TYPE.format, match, attrgetter("lastindex"), found.__getitem__
    aliases = {text: column.categories[code] for text, code in column.aliases}
    note = {"as_text": has_text(column), "exact": column.exact, "aliases": aliases}
    return [
        _step(partial(np.fromiter, dtype=object), note),
        *(_step(np.vectorize(function)) for function in each),
        _step(partial(np.expand_dims, axis=1)),
    ]


def labels_of(column: CategoricalColumn) -> list[Any]:
    """What the steps give for each category, and then for any other cell."""
    if has_text(column):
        return [*("" if text is None else f"={text}" for text in texts_of(column)), "?"]
    numbers = [np.nan if x is None else float(x) for x in column.categories]
    return [*numbers, min(set(np.arange(column.width + 1) + 0.5) - set(numbers))]


def gap_code_steps(codes: tuple[float, ...]) -> list[Any]:
    """From floats to the same with NaN for each code."""
    masks = [_step(partial(np.ma.masked_values, value=code, rtol=1e-7, atol=0)) for code in codes]
    fill = _step(partial(np.ma.filled, fill_value=np.nan), {"gap_codes": codes})
    return [step for mask in masks for step in (mask, fill)]


def curve_step(corners: Floats) -> Any:
    """A curve, for numbers whose bounds are at 0 and 1. Those stay, and so does a gap's flag."""
    x, y = (corners - corners[0, 0]) / np.ptp(corners[0])
    return _step(partial(np.interp, xp=x, fp=y), {"corners": corners.tolist()})


def note_of(step: Any) -> dict[str, Any] | None:
    note: dict[str, Any] | None = (step.inv_kw_args or {}).get(_NOTE)
    return note


def cell_of(label: str) -> str | None:
    """The text category that has this label."""
    return label[1:] if label else None


def _step(function: Callable[..., Any], note: dict[str, Any] | None = None) -> Any:
    return FunctionTransformer(function, inv_kw_args={_NOTE: note or {}})
