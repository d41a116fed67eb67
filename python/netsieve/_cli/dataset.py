"""From a file and the user's options to inputs, targets and splits."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._base.runtime import runtime_for
from .._data.targets import is_classification
from .columns import LeftOut, read_input, read_target
from .dialect import Dialect
from .leaks import warn_of_leaks
from .messages import note, rows_named
from .reading import Sheet, find_all, plain_errors, read_sheet
from .reading.spelling import listed
from .splits import Split, split_rows

LEAST_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that every fitting command has."""

    file: str
    target: tuple[str, ...]
    task: str
    ignore: tuple[str, ...]
    categorical: tuple[str, ...]
    keep: tuple[str, ...]
    test_size: float
    time_ordered: bool
    time_column: str | None
    date_format: str | None
    split_by: str | None
    seed: int
    threads: int | None


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    y: Any  # a Series, or a frame for several targets
    targets: list[str]
    task: str
    split: Split
    left_out: dict[str, str]  # the reason for each column that is no input
    sheet: Sheet

    @property
    def training(self) -> tuple[Any, Any]:
        return self.X.iloc[self.split.training], self.y.iloc[self.split.training]

    @property
    def test(self) -> tuple[Any, Any]:
        return self.X.iloc[self.split.test], self.y.iloc[self.split.test]

    def inputs(self, keys: tuple[str, ...], option: str) -> list[str]:
        """The inputs that an option names."""
        names = find_all(self.sheet, keys, option)
        for name in names:
            if name not in self.X:
                why = self.left_out.get(name, "the target")
                raise ValueError(f"{option} names {name!r}, which is no input ({why})")
        return names


@plain_errors()
def load_dataset(request: Request, dialect: Dialect) -> Dataset:
    names = [part for key in request.target for part in (key, *key.split(","))]
    expected = [name for name in names if not name.lstrip("-").isdecimal()]
    sheet = read_sheet(request.file, dialect, expected, runtime_for(request.threads).threads)
    targets = find_all(sheet, request.target, "--target")
    sheet, y = _with_targets(sheet, targets, request.task)
    task = "classification" if is_classification(y, request.task) else "regression"

    left_out = dict.fromkeys(find_all(sheet, request.ignore, "--ignore"), "ignored")
    kept = find_all(sheet, request.keep, "--keep")
    declared = find_all(sheet, request.categorical, "--categorical")
    if both := [name for name in targets if name in declared]:
        raise ValueError(f"{both[0]!r} is the target; for classes, pass --task classification")
    time = request.time_column and sheet.find(request.time_column, "--time-column")
    group = request.split_by and sheet.find(request.split_by, "--split-by")
    for name in (time, group):
        if name and name not in (*kept, *declared, *targets):
            left_out[name] = "used to split the rows"
    X = _inputs(sheet, targets, left_out, kept, declared)
    _check_last_row(sheet, X, y)
    split = split_rows(
        sheet,
        y,
        classify=task == "classification",
        share=request.test_size,
        seed=request.seed,
        in_order=request.time_ordered,
        time=time,
        date_format=request.date_format,
        group=group,
    )
    dataset = Dataset(X, y, targets, task, split, left_out, sheet)
    dataset.inputs(request.keep, "--keep")
    warn_of_leaks(X, y, split, classify=task == "classification")
    return dataset


def _with_targets(sheet: Sheet, names: list[str], task: str) -> tuple[Sheet, Any]:
    """The rows that have every target, and those targets."""
    y = pd.DataFrame({name: read_target(sheet, name, task) for name in names})
    if len(names) > 1 and (task == "classification" or (y.dtypes != np.float64).any()):
        raise ValueError("several targets must all be numbers to regress; classify one at a time")
    lacking = y.isna().any(axis=1).to_numpy()
    if lacking.any():
        note(f"left out {lacking.sum():,} row(s) with no target: {rows_named(sheet.rows[lacking])}")
    y = y[~lacking].reset_index(drop=True).infer_objects()
    if len(y) < LEAST_ROWS:
        raise ValueError(f"only {len(y)} row(s) have a target, and {LEAST_ROWS} are needed")
    for name in names:
        distinct = y[name].nunique()
        if distinct == 1:
            raise ValueError(f"the target {name!r} is the same in every row")
        is_number = y[name].dtype == np.float64
        if not is_number and distinct > len(y) / 2:
            raise ValueError(
                f"the target {name!r} has {distinct:,} different labels in {len(y):,} rows, "
                "which is too many for classes"
            )
        if not is_number:
            labels = ", ".join(map(repr, sorted(map(str, y[name].unique()))[:12]))
            note(f"{name!r} has {distinct:,} classes: {labels}{', ...' * (distinct > 12)}")
        if is_number and task == "auto" and distinct <= 10 and (y[name] % 1 == 0).all():
            if distinct == 2 and len(names) == 1 and y[name].abs().max() < 2**53:
                y[name] = y[name].astype(np.int64)
            elif len(names) == 1:
                note(
                    f"{name!r} has only {distinct} values, taken as quantities; if they are "
                    "classes, pass --task classification"
                )
    return sheet.take(~lacking), y if len(names) > 1 else y[names[0]]


def _inputs(
    sheet: Sheet, targets: list[str], left_out: dict[str, str], kept: list[str], declared: list[str]
) -> Any:
    """The usable columns. The others join ``left_out``."""
    columns, unusable = {}, defaultdict(list)
    for name in sheet.columns:
        if name not in targets and name not in left_out:
            column = read_input(sheet, name, categorical=name in declared, kept=name in kept)
            if isinstance(column, LeftOut):
                unusable[column].append(name)
                left_out[name] = column.reason
            else:
                columns[name] = column
    for (reason, remedy), names in unusable.items():
        note(f"left out {listed(names)}: {reason}{f' ({remedy})' * bool(remedy)}")
    if not columns:
        raise ValueError("no column is left to be an input")
    X = pd.DataFrame(columns)
    if texts := [name for name in X if X[name].dtype != np.float64]:
        note(f"read as categories: {listed(texts, 20)}")
    if (gaps := X.isna().sum()).any():
        note(
            f"{gaps.sum():,} gap(s) in {listed(gaps.index[gaps > 0])}; those rows are used, and "
            "the network is told where a value is missing"
        )
    return X


def _check_last_row(sheet: Sheet, X: Any, y: Any) -> None:
    """A row of totals need not be labelled as one."""
    numbers = pd.concat([X, y], axis=1).select_dtypes(np.float64)
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    is_sum = np.isclose(last, above.sum(), rtol=1e-3, atol=0) & (last.abs() > above.abs().max())
    if is_sum.sum() > max(1, last.count() / 2):
        raise ValueError(f"row {sheet.rows[-1] + 1} holds the sums of the rows above; remove it")
