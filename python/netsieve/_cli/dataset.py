"""From a file and the user's options to inputs and targets."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.cells import listed
from .._data.findings import TableWarning
from .._data.inspection import find_leaks
from .._data.kinds import MOST_CODES
from .._data.rows import fit_rows
from .._data.table import Table
from .._network.ends import HasEnds
from .columns import LeftOut, read_input
from .dialect import Dialect
from .keys import Keys
from .messages import note, warn_of
from .predicting import model_inputs
from .reading import Sheet, Source, plain_errors
from .request import Request
from .targets import labelled_rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows in memory: all that have a target, or a sample of them."""

    X: Any
    read: Any  # the file's own inputs, which X holds too unless there is a ``model``
    y: Any  # a Series, or a frame for several targets
    targets: list[str]
    task: str
    durations: list[str]  # the inputs that count seconds
    keys: Keys
    cv_groups: Any
    left_out: dict[str, str]  # the reason for each column that is no input
    sheet: Sheet
    source: Source
    n_rows: int  # in the whole file
    # How many of the file's rows each stands for, if rare classes have more than their share.
    multiples: Floats | None
    model: HasEnds | None = None  # whose columns X holds, if not the file's own

    @property
    def table(self) -> Table:
        """X for the library, which is to leave out no more columns."""
        X = self.X.copy(deep=False)
        for name in () if self.model else self.durations:
            X[name] = pd.to_timedelta(X[name], unit="s")
        return Table.of(X).keeping(list(X))

    @property
    def weights(self) -> Floats | None:
        return None if self.multiples is None else self.multiples / self.multiples.mean()

    def place(self, position: int) -> dict[str, Any]:
        """A judged row's number, and its file if there are several."""
        count = len(self.X)
        number = self.sheet.rows[position] if position < count else position - count
        rows, files = self.sheet.tally.locate(np.array([number]))
        return {"row": int(rows[0])} | ({"file": files[0]} if files else {})

    def inputs(self, keys: tuple[str, ...], option: str) -> list[str]:
        """The inputs that an option names."""
        names = self.sheet.header.find_all(keys, option)
        for name in names:
            if name not in self.X:
                why = self.left_out.get(name, "the target")
                raise ValueError(f"{option} names {name!r}, which is no input ({why})")
        return names

    @plain_errors()
    def read_for(self, network: HasEnds) -> "Dataset":
        """With the network's own columns as the inputs, read as it takes them."""
        inputs = model_inputs(network, self.sheet)
        self.sheet.tally.say()
        X = pd.DataFrame({k: pd.Series(v, dtype=v.dtype) for k, v in inputs.items()})
        return replace(self, X=X, model=network)


@plain_errors()
def load_dataset(request: Request, dialect: Dialect) -> Dataset:
    source = Source(request.file, runtime_for(request.threads).threads)
    try:
        return _load(source, request, dialect)
    finally:
        source.tally.say()  # what was skipped may explain an error


def _load(source: Source, request: Request, dialect: Dialect) -> Dataset:
    names = [part for key in request.target for part in (key, *key.split(","))]
    header = source.open(dialect, [name for name in names if not name.lstrip("-").isdecimal()])
    targets = header.find_all(request.target, "--target")
    left_out = dict.fromkeys(header.find_all(request.ignore, "--ignore"), "ignored")
    kept = header.find_all(request.keep, "--keep")
    declared = header.find_all(request.categorical, "--categorical")
    if both := [name for name in targets if name in declared]:
        raise ValueError(f"{both[0]!r} is the target; for classes, pass --task classification")
    time = request.time_column and header.find(request.time_column, "--time-column")
    group = request.split_by and header.find(request.split_by, "--split-by")
    for name in (time, group):
        if name and name not in (*kept, *declared, *targets):
            left_out[name] = "used to split the rows"

    named = {*targets, *kept, *declared, time, group}
    unread = {*header.no_inputs, *left_out} - named
    columns = [name for name in header.names if name not in unread]
    sheet, y, task, multiples, n_rows = labelled_rows(source, targets, columns, request)
    X = usable_inputs(sheet, targets, left_out, kept, declared)
    durations = [name for name in X if X[name].dtype.kind == "m"]
    X = X.assign(**{name: X[name].dt.total_seconds() for name in durations})
    _check_last_row(sheet, X, y)
    classify = task == "classification"
    for reason, useless in _useless_text(X, y, [*kept, *declared], classify).items():
        note(f"left out {listed(useless)}: {reason} (--keep uses it)")
        left_out |= dict.fromkeys(useless, reason)
        X = X.drop(columns=list(useless))
    _describe(sheet, X)
    keys = Keys(time, group, request.time_ordered, request.date_format)
    cv_groups = keys.cv_groups(sheet, {*X, *targets})
    dataset = Dataset(
        X,
        X,
        y,
        targets,
        task,
        durations,
        keys,
        cv_groups,
        left_out,
        sheet,
        source,
        n_rows,
        multiples,
    )
    dataset.inputs(request.keep, "--keep")
    for leak in find_leaks(X, y, classify=classify, among=set(X)):
        warn_of(leak)
    return dataset


def _useless_text(X: Any, y: Any, wanted: list[str], classify: bool) -> dict[str, tuple[str, ...]]:
    """The columns of many values that a fit would leave out, by the reason."""
    if not any(X[name].dtype != np.float64 and X[name].nunique() > MOST_CODES for name in X):
        return {}
    numeric = [name for name in X if X[name].dtype == np.float64]
    table = Table.of(X.assign(**{"": 0.5} if not numeric else {})).keeping([*wanted, *numeric])
    with warnings.catch_warnings(record=True, action="always", category=TableWarning) as caught:
        fit_rows(table, y, None, classify=classify, follows_trends=False)
    found = (own.message.finding for own in caught if isinstance(own.message, TableWarning))
    return {str(own.value): own.columns for own in found if own.kind == "left_out"}


def usable_inputs(
    sheet: Sheet, targets: list[str], left_out: dict[str, str], kept: list[str], declared: list[str]
) -> Any:
    """The usable columns. The others join ``left_out``."""
    columns, unusable = {}, defaultdict(list)
    for name in sheet.header.names:
        if name not in targets and name not in left_out:
            column = read_input(sheet, name, categorical=name in declared, kept=name in kept)
            if isinstance(column, LeftOut):
                unusable[column].append(name)
                left_out[name] = column.reason
            else:
                columns[name] = column
    for (reason, remedy), names in unusable.items():
        note(f"left out {listed(names)}: {reason}{f' ({remedy})' * bool(remedy)}")
    return pd.DataFrame(columns, index=range(len(sheet)))


def _describe(sheet: Sheet, X: Any) -> None:
    if not X.shape[1]:
        raise ValueError("no column is left to be an input")
    if texts := [name for name in X if X[name].dtype != np.float64]:
        note(f"read as categories: {listed(texts, 20)}")
    gaps = X.isna().sum()
    for name in texts:
        gaps[name] = pd.isna(sheet.texts(name)).sum()
    if gaps.any():
        note(
            f"{gaps.sum():,} gap(s) in {listed(gaps.index[gaps > 0])}; those rows are used, and "
            "the network is told where a value is missing"
        )


def _check_last_row(sheet: Sheet, X: Any, y: Any) -> None:
    """A row of totals need not be labelled as one."""
    numbers = pd.concat([X, y], axis=1).select_dtypes(np.float64)
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    is_sum = np.isclose(last, above.sum(), rtol=1e-3, atol=0) & (last.abs() > above.abs().max())
    if is_sum.sum() > max(1, last.count() / 2):
        raise ValueError(
            f"{sheet.place(len(sheet) - 1)} holds the sums of the rows above; remove it"
        )
