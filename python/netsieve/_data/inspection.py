"""Columns that give the target away."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import LARGEST_VALUE
from .._base.types import Floats, Indices
from . import leaks
from .cells import Category, listed
from .findings import Finding
from .rows import check_same_rows
from .table import Table
from .targets import as_labels, as_values, target_names

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 3000, 500_000, 200  # of the sample
_MOST_TARGETS = 10


def find_leaks(X: Any, y: Any, *, classify: bool, among: Container[str]) -> list[Finding]:
    """Only the user can tell a leak from a law of nature, so such columns stay."""
    table = Table.of(X)
    check_same_rows(table, y)
    size = min(max(_MOST_CELLS // table.n_columns, _FEWEST_ROWS), _MOST_ROWS, table.n_rows)
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, size, replace=False))
    sample = table if size == table.n_rows else table.take(rows)
    numbers, categories = dict[str, NDArray[Any]](), dict[str, NDArray[Any]]()
    for position, name in enumerate(table.labels):
        if name in among:
            values = sample.values(position)
            is_coded = sample.is_declared_categorical(position) or values.dtype == object
            (categories if is_coded else numbers)[name] = values
    matrix = np.array([*numbers.values()], np.float64).reshape(-1, size).T
    matrix[np.abs(matrix) > LARGEST_VALUE] = np.nan  # the fit refuses these by name
    return [*_of_targets(y, rows, list(numbers), matrix, categories, classify)]


def _of_targets(
    y: Any,
    rows: Indices,
    names: list[str],
    matrix: Floats,
    categories: dict[str, NDArray[Any]],
    classify: bool,
) -> Iterator[Finding]:
    gaps = np.isnan(matrix)
    for column in np.flatnonzero(gaps.any(axis=0)):
        present = matrix[~gaps[:, column], column]
        # A gap can give a class away, so there it is a value of its own.
        fill = 0 if not len(present) else LARGEST_VALUE if classify else np.median(present)
        matrix[gaps[:, column], column] = fill
    is_one = classify and np.asarray(y).shape[1:] in ((), (1,))
    targets = as_labels(y)[:, None] if is_one else as_values(y)
    labels = target_names(y) or ["y"] * targets.shape[1]
    for name, target in zip(labels[:_MOST_TARGETS], targets.T, strict=False):
        if classify:
            classes = _numbered(target[rows])
            culprits = [names[at] for at in leaks.separating_numbers(matrix, classes)]
            for label, cells in categories.items():
                culprits += [label] * leaks.separating_codes(_numbered(cells), classes)
        else:
            found = leaks.same_order(matrix, target[rows]) or leaks.parts_of_sum(
                matrix, target[rows]
            )
            culprits = [names[at] for at in found]
        if culprits:
            text = f"{name!r} follows almost exactly from {listed(culprits)}"
            remedy = "that is a leak if such a column is not known before the target is"
            yield Finding("leak", tuple(culprits), text, remedy)


def _numbered(cells: NDArray[Any]) -> Indices:
    seen: dict[Category, int] = {}
    items = (None if cell != cell else cell for cell in cells.tolist())
    return np.array([seen.setdefault(item, len(seen)) for item in items], np.intp)
