"""From a file and the user's options to inputs, targets and splits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._base.runtime import runtime_for
from .._base.types import Floats
from .._data.cells import listed
from .._network.ends import HasEnds
from .columns import LeftOut, read_input
from .dialect import Dialect
from .doubts import warn_of_doubts
from .messages import note
from .predicting import model_inputs
from .reading import Sheet, Source, plain_errors
from .request import Request
from .splits import Split, split_rows
from .streaming import Stream
from .targets import labelled_rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows in memory: all that have a target, or a sample of them."""

    X: Any
    y: Any  # a Series, or a frame for several targets
    targets: list[str]
    task: str
    split: Split
    left_out: dict[str, str]  # the reason for each column that is no input
    sheet: Sheet
    stream: Stream
    n_rows: int  # in the whole file
    # How many of the file's rows each stands for, if rare classes have more than their share.
    multiples: Floats | None
    model: HasEnds | None = None  # whose columns X holds, if not the file's own

    @property
    def training(self) -> tuple[Any, Any]:
        return self.X.iloc[self.split.training], self.y.iloc[self.split.training]

    @property
    def test(self) -> tuple[Any, Any]:
        return self.X.iloc[self.split.test], self.y.iloc[self.split.test]

    @property
    def cv_groups(self) -> Any:
        """The training rows' groups, if the split goes by groups."""
        split = self.split
        return (
            split.ranks[split.training]
            if split.ranks is not None and split.kind == "group"
            else None
        )

    @property
    def weights(self) -> Floats | None:
        """The training rows' ``sample_weight``."""
        return self._weights_of(self.split.training)

    @property
    def test_weights(self) -> Floats | None:
        return self._weights_of(self.split.test)

    def test_batches(self) -> Iterator[tuple[Any, Any]]:
        """X, as a frame or a dict of columns, and y of every test row in the file."""
        if self.n_rows == len(self.X):
            yield self.test
        else:
            with plain_errors():
                yield from self.stream.unseen_rows(self.model)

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

    def _weights_of(self, rows: Any) -> Floats | None:
        return None if self.multiples is None else self.multiples[rows] / self.multiples.mean()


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
    X = _inputs(sheet, targets, left_out, kept, declared)
    _check_last_row(sheet, X, y)
    split = split_rows(sheet, X, y, request, time, group, task)
    classify, is_random = task == "classification", split.kind == "random"
    stream = Stream(source, X, y, split, classify)
    dataset = Dataset(X, y, targets, task, split, left_out, sheet, stream, n_rows, multiples)
    dataset.inputs(request.keep, "--keep")
    warn_of_doubts(sheet, X, y, [*kept, *declared], classify=classify, is_random=is_random)
    return dataset


def _inputs(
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
    if not columns:
        raise ValueError("no column is left to be an input")
    X = pd.DataFrame(columns)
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
    return X


def _check_last_row(sheet: Sheet, X: Any, y: Any) -> None:
    """A row of totals need not be labelled as one."""
    numbers = pd.concat([X, y], axis=1).select_dtypes(np.float64)
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    is_sum = np.isclose(last, above.sum(), rtol=1e-3, atol=0) & (last.abs() > above.abs().max())
    if is_sum.sum() > max(1, last.count() / 2):
        raise ValueError(
            f"{sheet.place(len(sheet) - 1)} holds the sums of the rows above; remove it"
        )
