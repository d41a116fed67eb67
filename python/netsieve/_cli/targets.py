"""The rows to hold in memory, and their targets."""

import unicodedata
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.types import Floats
from .._data.cells import folded, listed
from .._data.targets import is_classification
from .columns import lacks_target, read_target
from .messages import note
from .reading import Reservoir, Sheet, Source
from .request import Request

LEAST_ROWS = 20
# Without --max-rows, a sample has so many cells, but no fewer rows than this.
_SAMPLE_CELLS, _LEAST_SAMPLE = 10_000_000, 5000
_NO_TARGET = "left out {count} row(s) with no target: {rows}"


class Labelled(NamedTuple):
    sheet: Sheet
    y: Any  # a Series, or a frame for several targets
    task: str
    weights: Floats | None  # how many of the file's rows each stands for, if that differs
    n_rows: int  # the file's rows that have a target


def labelled_rows(
    source: Source, names: list[str], columns: list[str], request: Request
) -> Labelled:
    """The rows that have every target in ``names``, or a sample of them."""
    task = request.task
    if task == "auto" and len(names) == 1 and names[0] in source.header.categorical:
        task = "classification"
    size = request.max_rows or max(_SAMPLE_CELLS // len(columns), _LEAST_SAMPLE)
    classes = names[0] if len(names) == 1 and task != "regression" else None
    reservoir = Reservoir(size, request.seed, classes)
    for sheet in source.sheets(columns):
        lacking = np.any([lacks_target(sheet, name) for name in names], axis=0)
        source.tally.warn(_NO_TARGET, rows=sheet.rows[lacking])
        reservoir.add(sheet.take(~lacking))
    _check_count(reservoir.seen)
    sheet, weights = reservoir.draw(keeps_rare=True)
    y = read_targets(sheet, names, task, request.labels)
    if weights is not None and not is_classification(y.dropna().infer_objects(), task):
        sheet, weights = reservoir.draw()
        y = read_targets(sheet, names, task, request.labels)

    lacking = y.isna().any(axis=1).to_numpy()
    source.tally.warn(_NO_TARGET, rows=sheet.rows[lacking])
    source.tally.say()
    if reservoir.seen > size:
        note(
            f"of the {reservoir.seen:,} rows, a random sample of {size:,} is held for fitting "
            "(--max-rows)"
            + ", with extra rows of rare classes, weighted down"
            * (weights is not None)
        )
    y = y[~lacking].reset_index(drop=True).infer_objects()
    _check_count(len(y))
    for name in names:
        y[name] = checked_target(
            y[name], request.labels, may_be_classes=task == "auto" and len(names) == 1
        )
    y = y if len(names) > 1 else y[names[0]]
    return Labelled(
        sheet.take(~lacking),
        y,
        "classification" if is_classification(y, task) else "regression",
        None if weights is None else weights[~lacking],
        reservoir.seen - int(lacking.sum()),
    )


def _check_count(rows: int) -> None:
    if rows < LEAST_ROWS:
        raise ValueError(f"only {rows} row(s) have a target, and {LEAST_ROWS} are needed")


def read_targets(sheet: Sheet, names: list[str], task: str, labels: str | None) -> Any:
    y = pd.DataFrame({name: read_target(sheet, name, task, labels) for name in names})
    if len(names) == 1:
        return y
    if all(y[name].dropna().isin([0, 1]).all() for name in names):
        return y.astype(np.float64)
    if task == "classification" or (y.dtypes != np.float64).any():
        raise ValueError(
            "several targets must all be numbers, or all 0 or 1; classify others one at a time"
        )
    return y


def checked_target(y: Any, spelling: str | None, *, may_be_classes: bool) -> Any:
    distinct = y.nunique()
    if distinct == 1:
        raise ValueError(f"the target {y.name!r} is the same in every row")
    if y.dtype != np.float64:
        if distinct > len(y) / 2:
            raise ValueError(
                f"the target {y.name!r} has {distinct:,} different labels in {len(y):,} rows, "
                "which is too many for classes"
            )
        y = _one_spelling_each(y, spelling)
        labels = sorted(map(str, y.unique()))
        note(f"{y.name!r} has {len(labels):,} classes: {listed(labels, 12)}")
    elif may_be_classes and distinct <= 10 and (y % 1 == 0).all():
        if distinct == 2 and y.abs().max() < 2**53:
            return y.astype(np.int64)
        note(
            f"{y.name!r} has only {distinct} values, taken as quantities; if they are classes, "
            "pass --task classification"
        )
    return y


def _one_spelling_each(y: Any, labels: str | None) -> Any:
    """Labels that differ only in case or a full stop may be two classes, as AA and Aa are, so the
    user must say. But one that occurs once is a slip of the other."""
    counts, families, merged = y.value_counts(), defaultdict(list), {}
    for label in counts.index if labels != "exact" else ():
        families[folded(unicodedata.normalize("NFKC", str(label))).rstrip(".")].append(label)
    for usual, *others in families.values():
        for label in others:
            if not (labels or counts[label] == 1 < counts[usual]):
                raise ValueError(
                    f"{y.name!r} holds both {usual!r} and {label!r}; pass --labels ignore-case if "
                    "they are one class, or --labels exact if they are two"
                )
            merged[label] = usual
            note(f"read {label!r} in {y.name!r} as {usual!r}")
    return y.replace(merged) if merged else y
