"""What in a table would make a model look better than it is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import LARGEST_VALUE
from .._base.types import Floats, Indices
from . import leaks
from .categories import count_cells
from .cells import Category, listed
from .findings import Finding
from .kinds import holds_dates, identifier_kind, is_free_text, is_id_name
from .rows import check_same_rows
from .series import DatesError
from .table import Table
from .targets import as_labels, as_values, target_names

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 3000, 500_000, 200  # of the sample
_MOST_TARGETS = 10
_FEWEST_SUBJECTS = 8  # fewer are treatments or sites, of which new rows bring no new ones
_SUBJECT_NAME = re.compile(
    r"(subject|subj|patient|participant|person|individual|user|customer|speaker|household|animal)"
    r"[\W_]?(id|no|nr|num|number|code|name)?\W?",
    re.IGNORECASE,
)
_TIME_NAME = re.compile(r"(?<![a-z])(time|timestamp|datetime|date|day)(?![a-z])", re.IGNORECASE)
_WORDS = {
    "counter": (
        "{} counts the rows, and tells nothing about new ones",
        "leave it out, unless it is a quantity",
    ),
    "ids": ("{} holds ids or free text, which tell nothing about new rows", "leave it out"),
    "time": (
        "{} holds times, but the rows are split at random, so the figures may be too good for "
        "later rows",
        "sort the rows by time and pass cv=TimeSeriesSplit()",
    ),
    "subjects": (
        "{} names subjects that repeat, but the rows are split at random, so the figures may be "
        "too good for new subjects",
        "pass cv=GroupKFold() with that column as cv_groups",
    ),
}


def inspect_table(X: Any, y: Any, *, classify: bool, split_given: bool = False) -> list[Finding]:
    """Findings of the kinds "counter", "ids", "time", "subjects", "sentinel" and "leak". Times and
    subjects matter only to a random split, so not if a split is given."""
    table = Table.of(X)
    check_same_rows(table, y)
    size = min(max(_MOST_CELLS // table.n_columns, _FEWEST_ROWS), _MOST_ROWS, table.n_rows)
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, size, replace=False))
    sample = table if size == table.n_rows else table.take(rows)

    numbers, categories, kinds = {}, {}, {}
    for position, name in enumerate(table.labels):
        try:
            values = sample.values(position)
        except DatesError:
            kinds[name] = "time"
            continue
        is_declared = sample.is_declared_categorical(position)
        if is_declared or values.dtype == object:
            categories[name] = values
            kinds[name] = _kind_of_categories(name, count_cells(values), is_declared)
        else:
            whole = values if sample is table else table.values(position)
            if whole.dtype != object:
                numbers[name] = whole

    findings: list[Finding] = []
    if numbers:
        matrix = np.array([values[rows] for values in numbers.values()], np.float64).T
        matrix[np.abs(matrix) > LARGEST_VALUE] = np.nan  # the fit refuses these by name
        is_whole = np.nansum(np.abs(matrix - np.round(matrix)), axis=0) == 0
        for at, (name, values) in enumerate(numbers.items()):
            kinds[name] = _kind_of_numbers(name, values, matrix[:, at], is_whole[at])
    else:
        matrix = np.empty((size, 0))

    named = defaultdict(list)
    for name in table.labels:
        named[kinds.get(name)].append(name)
    for kind, (text, remedy) in _WORDS.items():
        if named[kind] and not (split_given and kind in ("time", "subjects")):
            findings.append(
                Finding(kind, tuple(named[kind]), text.format(listed(named[kind])), remedy)
            )
    return [*findings, *_of_targets(y, rows, list(numbers), matrix, categories, classify)]


def _kind_of_categories(name: str, counts: Counter[Category], is_declared: bool) -> str | None:
    if holds_dates(counts):
        return "time"
    if _names_subjects(name) and _FEWEST_SUBJECTS <= len(counts) < 0.9 * counts.total():
        return "subjects"
    return "ids" if not is_declared and len(counts) > 1 and is_free_text(counts) else None


def _kind_of_numbers(name: str, values: NDArray[Any], sample: Floats, is_whole: bool) -> str | None:
    is_timed, is_named = _TIME_NAME.search(name), _names_subjects(name)
    if not (is_whole or is_timed):
        return None
    distinct = len(np.unique(sample))
    if is_timed and distinct >= _FEWEST_SUBJECTS and (np.diff(sample) >= 0).all():
        return "time"
    if not is_whole or not (is_timed or is_named or distinct == len(sample)):
        return None
    kind = identifier_kind(name, values.astype(np.float64))
    if kind == "dates":
        return "time"
    if kind in ("counter", "ids") or not is_named:
        return kind
    return "subjects" if _FEWEST_SUBJECTS <= len(np.unique(values)) < len(values) else None


def _names_subjects(name: str) -> bool:
    return is_id_name(name) or bool(_SUBJECT_NAME.fullmatch(name.strip()))


def _of_targets(
    y: Any,
    rows: Indices,
    names: list[str],
    matrix: Floats,
    categories: dict[str, NDArray[Any]],
    classify: bool,
) -> Iterator[Finding]:
    """Sentinels in the targets, and the columns that give them away."""
    gaps = np.isnan(matrix)
    for column in np.flatnonzero(gaps.any(axis=0)):
        present = matrix[~gaps[:, column], column]
        # A gap can give a class away, so there it is a value of its own.
        fill = 0 if not len(present) else LARGEST_VALUE if classify else np.median(present)
        matrix[gaps[:, column], column] = fill
    is_one = classify and np.shape(y)[1:] in ((), (1,))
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
