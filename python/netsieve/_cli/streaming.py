"""The test rows of a file that was sampled, read a batch at a time as the sample was."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .reading import Sheet, Source
from .reading.arrow import Mask
from .reading.tally import Tally
from .splits import Split, row_hashes

_UNREADABLE = "{!r} holds no number in {rows}, which is left out of the test"
_UNKNOWN = "{!r} has a class that no fitted row has in {rows}, which is left out of the test"


def unseen_rows(
    source: Source, X: Any, y: Any, split: Split, *, classify: bool
) -> Iterator[tuple[Any, Any]]:
    """X and y of each row that the split does not give to fitting, and that is no copy of a fitted
    row. ``X`` and ``y`` are the sample's."""
    targets = pd.DataFrame(y.iloc[split.training])
    hashes = pd.Index(pd.unique(row_hashes(X.iloc[split.training], targets)))
    texts = {name for name, column in [*X.items(), *targets.items()] if _is_text(column)}
    classes = {k: v.unique() for k, v in targets.items() if classify}
    warnings = Tally(source.tally.files)
    for sheet in source.sheets([*X, *targets, *split.columns]):
        sheet = sheet.take(split.is_test(sheet))
        usable, inputs, outputs = np.ones(len(sheet), bool), {}, {}
        for name in X:
            inputs[name] = (
                sheet.written(name) if name in texts else _numbers(sheet, name, usable, warnings)
            )
        for name in targets:
            values = sheet.texts(name) if name in texts else _numbers(sheet, name, usable, warnings)
            outputs[name] = values
            usable &= ~pd.isna(values)
            if name in classes:
                known = pd.Index(classes[name].astype(values.dtype)).get_indexer(values) >= 0
                warnings.warn(_UNKNOWN, name, rows=sheet.rows[usable & ~known])
                usable &= known
        if split.keeps_copies_apart:
            usable &= hashes.get_indexer(row_hashes(_frame(inputs), _frame(outputs))) < 0
        if usable.any():
            found = _frame(outputs, usable).astype(targets.dtypes)
            yield _frame(inputs, usable), found if y.ndim == 2 else found[y.name]
    source.tally.clear()  # the first pass has said all that
    warnings.say()


def _is_text(column: Any) -> bool:
    return isinstance(column.dropna().iloc[0], str)


def _numbers(sheet: Sheet, name: str, usable: Mask, warnings: Tally) -> Any:
    """A stray cell that the sample did not hold must not undo the whole fit."""
    numbers = sheet.try_numbers(name)
    warnings.warn(_UNREADABLE, name, rows=sheet.rows[numbers.odd])
    usable &= ~numbers.odd
    return sheet.accept(name, numbers._replace(odd=np.zeros(len(sheet), bool)))


def _frame(columns: dict[str, Any], rows: Any = slice(None)) -> Any:
    series = {name: pd.Series(v[rows], dtype=v.dtype, copy=False) for name, v in columns.items()}
    return pd.DataFrame(series, copy=False)
