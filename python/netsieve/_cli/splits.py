"""Which rows fit the network, which choose its size, and which test it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .._base.types import Data, Floats, Indices
from .._data.cells import folded, listed
from .._data.targets import Labels, Values
from .._validation.copies import find_copies
from .._validation.splits import hold_out
from .messages import note, warn
from .reading import Sheet
from .reading.arrow import Mask, as_numpy
from .request import Request

_VALIDATION_SHARE = 0.2
_LEAST_TEST_ROWS = 2
_FEW_TEST_ROWS = 30


class Split(NamedTuple):
    """Positions among the rows in memory."""

    training: Indices
    test: Indices
    cv: list[tuple[Indices, Indices]] | None  # positions among the training rows
    ranks: Indices | None  # each row's group or rank in time; None for a random split
    kind: str  # "random", "time" or "group"
    is_test: Callable[[Sheet], Mask]  # for any rows of the file, copies aside
    columns: list[str]  # those that ``is_test`` reads
    keeps_copies_apart: bool  # not in a grid of few values, where rows agree by chance


def split_rows(
    sheet: Sheet, X: Any, y: Any, request: Request, time: str | None, group: str | None, task: str
) -> Split:
    rng, share = np.random.default_rng(request.seed), request.test_size
    target = (Labels if task == "classification" else Values).fit(y)
    codes = [X[name] if X[name].dtype == np.float64 else pd.factorize(X[name])[0] for name in X]
    data = Data(np.column_stack(codes).astype(np.float64), target.encode(y), None, target.link)
    found = find_copies(data, np.arange(len(codes) + 1))
    copies, cv, ranks = np.arange(len(y)) if found is None else pd.factorize(found)[0], None, None
    if group or time or request.time_ordered:
        keys = _keys(sheet, time, group, request.date_format, strict=True)
        ranks, values = pd.factorize(keys, sort=not group)
        if len(values) < 3:
            raise ValueError(f"{group or time!r} needs at least 3 different values to split by")
        ranks = rng.permutation(len(values))[ranks] if group else ranks
        training, test = _last_share(ranks, share, spared=2)
        cv = [_last_share(ranks[training], _VALIDATION_SHARE, spared=1)]
        kind = "group" if group else "time"
        test = _without_copies(copies, training, test)
        if task == "classification":
            test = _with_known_classes(y, training, test)
        seen = pd.Index(pd.unique(keys[training]))

        def is_test(other: Sheet) -> Mask:
            found = _keys(other, time, group, request.date_format, strict=False)
            return np.array(seen.get_indexer(found) < 0 if group else found > seen.max())
    else:
        kind, (training, test) = "random", _at_random(data, copies, share, rng)
        fitted = sheet.rows[training]

        def is_test(other: Sheet) -> Mask:
            start, end = np.searchsorted(fitted, other.rows[[0, -1]] + (0, 1))
            return ~np.isin(other.rows, fitted[start:end])

    _check_sizes(y, training, test)
    hashes = row_hashes([column for _, column in [*X.items(), *pd.DataFrame(y).items()]])
    is_grid = copies.max() + 1 == len(copies) and pd.Index(hashes).has_duplicates
    columns = [name for name in (time, group) if name]
    return Split(training, test, cv, ranks, kind, is_test, columns, not is_grid)


def row_hashes(columns: list[Any]) -> Any:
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


def _at_random(
    data: Data, copies: Indices, share: float, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """One row of each set of copies is drawn, and takes the others with it. A set that would make
    up most of the test is not drawn."""
    _, first, sizes = np.unique(copies, return_index=True, return_counts=True)
    if count := len(copies) - len(first):
        note(f"{count:,} row(s) are an exact copy of another, and stay on its side of each split")
    drawn = first[sizes <= max(1, share * len(copies) / 2)]
    drawn = drawn if len(drawn) > 1 else first
    is_test = np.isin(copies, copies[drawn[hold_out(data.rows(drawn), share, rng)[1]]])
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _last_share(ranks: Indices, share: float, spared: int) -> tuple[Indices, Indices]:
    """Cut between two ranks, as near to the share as can be, with ``spared`` ranks before it."""
    values, counts = np.unique(ranks, return_counts=True)
    from_here = counts[::-1].cumsum()[::-1]
    cut = values[spared + np.abs(from_here[spared:] - share * len(ranks)).argmin()]
    return np.flatnonzero(ranks < cut), np.flatnonzero(ranks >= cut)


def _keys(
    sheet: Sheet, time: str | None, group: str | None, date_format: str | None, *, strict: bool
) -> Any:
    """Each row's group, or its time."""
    if group:
        cells, codes = sheet.distinct(group)
        # A workbook, or a Parquet column with gaps, may hold the id 7 as 7.0.
        return np.array([folded(cell or "").removesuffix(".0") for cell in cells], object)[codes]
    if not time:
        return sheet.rows
    times = _times(sheet, time, date_format)
    if strict and np.isnan(times).any():
        first = int(np.isnan(times).argmax())
        place, text = f"{time!r} in {sheet.place(first)}", sheet.texts(time)[first]
        if text is None:
            raise ValueError(f"{place} is empty, but --time-column needs a time in every row")
        raise ValueError(
            f"{place} is {text!r}, not in the form {date_format or '2024-01-31'}; name its form "
            "with --date-format, such as %d/%m/%Y or %m/%d/%Y"
        )
    return times


def _times(sheet: Sheet, name: str, date_format: str | None) -> Floats:
    """Numbers as they are, and dates in microseconds; NaN for anything else."""
    cells = sheet.columns[name]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        stamps = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return as_numpy(stamps, np.float64, np.nan)
    numbers = sheet.try_numbers(name)
    if date_format is None and numbers.odd.sum() <= np.isfinite(numbers.values).sum():
        return numbers.values if numbers.odd.any() else sheet.accept(name, numbers)
    texts = pd.Series(sheet.texts(name), dtype=object)
    try:
        times = pd.to_datetime(texts, format=date_format or "ISO8601", errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise ValueError(f"--date-format cannot be used: {error}") from None
    return np.where(times.isna(), np.nan, times.dt.as_unit("us").array.asi8)


def _without_copies(copies: Indices, training: Indices, test: Indices) -> Indices:
    is_copy = np.isin(copies[test], copies[training])
    if is_copy.any():
        note(f"{is_copy.sum():,} test row(s) are an exact copy of a fitted row, and are not scored")
    scored: Indices = test[~is_copy]
    return scored


def _with_known_classes(y: Any, training: Indices, test: Indices) -> Indices:
    known = y.iloc[test].isin(y.iloc[training]).to_numpy()
    if not known.all():
        warn(
            f"{(~known).sum():,} test row(s) are not scored, because their classes occur in no "
            f"other row: {listed(map(str, y.iloc[test[~known]].unique()))}"
        )
    scored: Indices = test[known]
    return scored


def _check_sizes(y: Any, training: Indices, test: Indices) -> None:
    if len(test) < _LEAST_TEST_ROWS or len(training) < 10:
        raise ValueError(
            f"the split leaves {len(training)} row(s) to fit and {len(test)} to test, which is too "
            "few; change --test-size"
        )
    if np.any(y.iloc[test].nunique() < 2) or np.any(y.iloc[training].nunique() < 2):
        raise ValueError(
            "the target is the same in all test rows or in all the others; change --test-size, "
            "or split the rows another way"
        )
    if len(test) < _FEW_TEST_ROWS:
        warn(f"there are only {len(test)} test rows, so the figures are rough")
