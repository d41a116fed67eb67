"""The test rows of a file that was sampled, read a batch at a time as the sample was."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._network.ends import HasEnds
from .predicting import Inputs, columns_for, model_inputs
from .reading import Sheet, Source
from .reading.arrow import Mask
from .reading.tally import Tally
from .splits import Split, row_hashes

_UNREADABLE = "{!r} holds no number in {rows}, which is left out of the test"
_UNKNOWN = "{!r} has a class that no fitted row has in {rows}, which is left out of the test"


@dataclass(frozen=True, eq=False)
class Stream:
    source: Source
    X: Any  # the sample's, as the split saw it
    y: Any
    split: Split
    classify: bool

    def unseen_rows(self, model: HasEnds | None) -> Iterator[tuple[Inputs, Any]]:
        """The inputs and y of each row that the split does not give to fitting, and that is no copy
        of a fitted row. The inputs are those of ``model``, if there is one."""
        source, split, y = self.source, self.split, pd.DataFrame(self.y)
        fitted = pd.concat([y, self.X], axis=1).iloc[split.training]
        copies = _Copies([column for _, column in fitted.items()])
        texts = {name for name, column in [*y.items(), *self.X.items()] if _is_text(column)}
        wanted = [*fitted, *split.columns, *(columns_for(model, source.header) if model else ())]
        warnings = Tally(source.tally.files)
        for sheet in source.sheets(wanted):
            usable, values = split.is_test(sheet), {}
            if not usable.any():
                continue
            for name in fitted:
                if name not in texts:
                    values[name] = _numbers(sheet, name, usable, warnings)
                else:
                    values[name] = sheet.texts(name) if name in y else sheet.written(name)
            for name in y:
                usable &= ~pd.isna(values[name])
                if self.classify:
                    classes = pd.Index(fitted[name].unique().astype(values[name].dtype))
                    known = classes.get_indexer(values[name]) >= 0
                    warnings.warn(_UNKNOWN, name, rows=sheet.rows[usable & ~known])
                    usable &= known
            if split.keeps_copies_apart:
                usable &= ~copies.among(list(values.values()))
            if usable.any():
                if model:
                    inputs = model_inputs(model, sheet.take(usable))
                else:
                    inputs = {name: values[name][usable] for name in self.X}
                found = pd.DataFrame({name: values[name][usable] for name in y}).astype(y.dtypes)
                yield inputs, found if self.y.ndim == 2 else found[self.y.name]
        source.tally.clear()  # the first pass has said all that
        warnings.say()


class _Copies:
    """Tells which rows equal one of these. The first few columns rule out most."""

    _FIRST = 3

    def __init__(self, columns: list[Any]) -> None:
        self.starts = pd.Index(pd.unique(row_hashes(columns[: self._FIRST])))
        self.wholes = pd.Index(pd.unique(row_hashes(columns)))

    def among(self, columns: list[Any]) -> Mask:
        found: Mask = self.starts.get_indexer(row_hashes(columns[: self._FIRST])) >= 0
        found[found] = self.wholes.get_indexer(row_hashes([c[found] for c in columns])) >= 0
        return found


def _is_text(column: Any) -> bool:
    return isinstance(column.dropna().iloc[0], str)


def _numbers(sheet: Sheet, name: str, usable: Mask, warnings: Tally) -> Any:
    """A stray cell that the sample did not hold must not undo the whole fit, so its row is struck
    from ``usable``."""
    numbers = sheet.try_numbers(name)
    if numbers.odd.any():
        warnings.warn(_UNREADABLE, name, rows=sheet.rows[numbers.odd])
        usable &= ~numbers.odd
    return sheet.accept(name, numbers._replace(odd=np.zeros(len(sheet), bool)))
