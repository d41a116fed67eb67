"""Warnings of columns that give the target away, and of test rows that are not new."""

from typing import Any

import numpy as np
import pandas as pd

from .._search.columns import select_columns
from .messages import warn
from .reading.spelling import listed
from .splits import Split

_SAMPLED_ROWS = 3000
_MOST_PARTS = 4
_EXACT = 1e-4  # the share of the target's variance that rounding may leave
_MANY_COPIES = 0.05


def warn_of_leaks(X: Any, y: Any, split: Split, *, classify: bool) -> None:
    sample = np.random.default_rng(0).permutation(split.training)[:_SAMPLED_ROWS]
    inputs = X.iloc[sample]
    for name, target in pd.DataFrame(y).iloc[sample].items():
        if classify:
            culprits = [column for column in X if _separates(inputs[column], target)]
        else:
            numbers = inputs.select_dtypes(np.float64)
            culprits = _same_order(numbers, target) or _parts(numbers, target)
        if culprits:
            warn(
                f"{name!r} follows almost exactly from {listed(culprits)}; use --ignore for any "
                "column that is not known before the target is"
            )
    rows = pd.util.hash_pandas_object(pd.concat([X, y], axis=1), index=False).to_numpy()
    copies = np.isin(rows[split.test], rows[split.training]).mean()
    if copies > _MANY_COPIES:
        warn(
            f"{copies:.0%} of the test rows have an exact copy among the others; if they are "
            "repeated records, the figures are too good"
        )


def _same_order(numbers: Any, target: Any) -> list[str]:
    """The columns that are the target in other units, or on another scale."""
    ranks, wanted = numbers.rank().fillna((len(numbers) + 1) / 2), target.rank().to_numpy()
    rising, falling = (
        ((ranks.T - r) ** 2).mean(axis=1) for r in (wanted, len(wanted) + 1 - wanted)
    )
    return list(numbers.columns[np.minimum(rising, falling) < 2 * _EXACT * wanted.var()])


def _parts(numbers: Any, target: Any) -> list[str]:
    """The fewest columns of which the target is a weighted sum, if a few will do."""
    if numbers.empty or len(numbers) < 10 * _MOST_PARTS:
        return []
    filled = numbers.fillna(numbers.median()).fillna(0).to_numpy()
    path = select_columns(filled, target.to_numpy(), min(_MOST_PARTS, filled.shape[1]), n_jobs=1)
    exact = [k for k in path.sizes if path.sse(k) < _EXACT * len(target) * target.var()]
    return list(numbers.columns[path.subset(exact[0])]) if exact else []


def _separates(column: Any, labels: Any) -> bool:
    """Whether the class can be read off the column, by its category or by thresholds."""
    classes = labels.groupby(column.to_numpy(), dropna=False).agg(["nunique", "first"])
    # With few rows outside the largest class, that can be chance.
    if classes["nunique"].max() > 1 or len(labels) - labels.value_counts().max() < 10:
        return False
    if column.dtype != np.float64:
        return len(classes) < len(labels) / 5
    changes = np.count_nonzero(np.diff(pd.factorize(classes["first"])[0]))
    return bool(changes < labels.nunique())
