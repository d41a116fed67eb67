"""The rows of a sampled file that no network has seen, judged a batch at a time."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.types import Floats, Indices
from .._data.findings import TableWarning
from .._data.table import Table
from .._validation.answers import Answers
from .._validation.parts import Part
from .._validation.plan import Plan, Split
from .._validation.times import ranks_of, stretches
from .dataset import Dataset
from .predicting import Inputs, columns_for, model_inputs
from .reading import Sheet, plain_errors
from .reading.arrow import Mask
from .reading.tally import Tally

_UNREADABLE = "{!r} holds no number in {rows}, which is left out of the test"
_UNKNOWN = "{!r} has a class that no fitted row has in {rows}, which is left out of the test"
# The judge holds a few numbers for each row and output. Past this many, rows are drawn at random.
_MOST_OUTPUTS = 2_000_000


class _Batch(NamedTuple):
    inputs: Inputs
    y: Any
    rows: Indices  # their numbers in the file
    keys: Any


@dataclass(frozen=True, eq=False)
class Stream:
    data: Dataset
    seed: int

    def widened(
        self,
        plan: Plan,
        split: Split,
        answers: Answers,
        answer: Callable[[Table], dict[str, Floats]],
    ) -> Answers:
        """The answers for the whole file, if its other rows can be told from the fitted ones. Their
        positions are their numbers in the file, plus the size of the sample."""
        data, target = self.data, answers.target
        if data.n_rows == len(data.X) or not (data.keys.are_given or plan.kind == "random"):
            return answers
        share = plan.share if data.keys.are_given else 1.0
        chance = _MOST_OUTPUTS / target.width / (share * data.n_rows)
        batches, outputs = [], []
        with plain_errors(), warnings.catch_warnings(action="ignore", category=TableWarning):
            for batch in self._unseen(split.training, plan.grouping.copies is not None, chance):
                outputs.append(answer(Table.of(pd.DataFrame(batch.inputs))))
                batches.append(batch._replace(inputs={}))
        y = pd.concat([batch.y for batch in batches], ignore_index=True)
        rows = clusters = np.concatenate([batch.rows for batch in batches])
        if data.keys.are_given:
            keys = np.concatenate([batch.keys for batch in batches])
            clusters = pd.factorize(keys)[0] if data.keys.group else stretches(ranks_of(keys))
        weights = None
        if data.multiples is not None and plan.kind != "time":
            # The sample took extra rows of rare classes, which leaves fewer than their share.
            totals = pd.Series(data.multiples).groupby(data.y.to_numpy()).sum()
            weights = np.asarray(y.map(totals / y.value_counts()), np.float64)
        part = Part(Table.of(np.zeros((len(y), 1))), y, weights, rows + len(data.X), clusters)
        joined = {role: np.vstack([own[role] for own in outputs]) for role in outputs[0]}
        return Answers(part, target, joined)

    def _unseen(self, training: Indices, has_copies: bool, chance: float) -> Iterator[_Batch]:
        """With the inputs of the data's model, if there is one."""
        data, rng = self.data, np.random.default_rng(self.seed)
        source, model, y = data.source, data.model, pd.DataFrame(data.y)
        fitted = pd.concat([y, data.read], axis=1).iloc[training]
        copies, is_new = _Copies([column for _, column in fitted.items()]), self._is_new(training)
        # Equal rows that are no copies agree by chance, as in a grid of few values.
        skips_copies = has_copies or len(copies.wholes) == len(fitted)
        texts = {name for name, column in [*y.items(), *data.read.items()] if _is_text(column)}
        wanted = [*fitted, *filter(None, data.keys[:2])]
        wanted += columns_for(model, source.header) if model else ()
        doubts = Tally(source.tally.files)
        for sheet in source.sheets(wanted):
            usable, values = is_new(sheet) & (rng.random(len(sheet)) < chance), {}
            if not usable.any():
                continue
            for name in fitted:
                if name in data.durations:
                    values[name] = sheet.seconds(name)
                elif name not in texts:
                    values[name] = _numbers(sheet, name, usable, doubts)
                else:
                    values[name] = sheet.texts(name) if name in y else sheet.written(name)
            for name in y:
                usable &= ~pd.isna(values[name])
                if data.task == "classification":
                    classes = pd.Index(y[name].unique().astype(values[name].dtype))
                    known = classes.get_indexer(values[name]) >= 0
                    doubts.warn(_UNKNOWN, name, rows=sheet.rows[usable & ~known])
                    usable &= known
            if skips_copies:
                usable &= ~copies.among(list(values.values()))
            if usable.any():
                own = sheet.take(usable)
                inputs = (
                    model_inputs(model, own) if model else {n: values[n][usable] for n in data.X}
                )
                found = pd.DataFrame({name: values[name][usable] for name in y}).astype(y.dtypes)
                labels = found if data.y.ndim == 2 else found[data.y.name]
                yield _Batch(inputs, labels, own.rows, data.keys.of(own))
        source.tally.clear()  # the first pass has said all that
        doubts.say()

    def _is_new(self, training: Indices) -> Callable[[Sheet], Mask]:
        keys = self.data.keys
        seen = pd.Index(pd.unique(keys.of(self.data.sheet)[training]))
        if keys.are_given and not keys.group:
            return lambda sheet: np.array(keys.of(sheet) > seen.max())
        return lambda sheet: np.array(seen.get_indexer(keys.of(sheet)) < 0)


class _Copies:
    """Tells which rows equal one of these. The first few columns rule out most."""

    _FIRST = 3

    def __init__(self, columns: list[Any]) -> None:
        self.starts = pd.Index(pd.unique(_row_hashes(columns[: self._FIRST])))
        self.wholes = pd.Index(pd.unique(_row_hashes(columns)))

    def among(self, columns: list[Any]) -> Mask:
        found: Mask = self.starts.get_indexer(_row_hashes(columns[: self._FIRST])) >= 0
        found[found] = self.wholes.get_indexer(_row_hashes([c[found] for c in columns])) >= 0
        return found


def _row_hashes(columns: list[Any]) -> Any:
    """The same for exact copies, whether the columns are arrays or Series, of whichever types."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if isinstance(column, pd.Series):
            if column.dtype == "category":
                is_coded = pd.api.types.is_numeric_dtype(column.cat.categories)
                column = column.astype("Int64" if is_coded else object)
            is_text = not pd.api.types.is_numeric_dtype(column)
            column = column.to_numpy(object if is_text else np.float64, na_value=np.nan)
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(column)
    return hashes


def _is_text(column: Any) -> bool:
    return isinstance(column.dropna().iloc[0], str)


def _numbers(sheet: Sheet, name: str, usable: Mask, doubts: Tally) -> Any:
    """A stray cell that the sample did not hold must not undo the whole fit, so its row is struck
    from ``usable``."""
    numbers = sheet.try_numbers(name)
    if numbers.odd.any():
        doubts.warn(_UNREADABLE, name, rows=sheet.rows[numbers.odd])
        usable &= ~numbers.odd
    return sheet.accept(name, numbers._replace(odd=np.zeros(len(sheet), bool)))
