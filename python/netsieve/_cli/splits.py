"""Which rows fit the network, which choose its size, and which test it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.types import Data, Indices
from .._data.splits import hold_out
from .._data.targets import Labels, Values
from .messages import warn
from .reading import Sheet
from .reading.spelling import listed

_VALIDATION_SHARE = 0.2
_LEAST_TEST_ROWS = 2
_FEW_TEST_ROWS = 30


class Split(NamedTuple):
    training: Indices
    test: Indices
    cv: list[tuple[Indices, Indices]] | None  # positions among the training rows
    kind: str  # "random", "time" or "group"


def split_rows(
    sheet: Sheet,
    y: Any,
    *,
    classify: bool,
    share: float,
    seed: int,
    in_order: bool,
    time: str | None,
    date_format: str | None,
    group: str | None,
) -> Split:
    rng = np.random.default_rng(seed)
    if not (in_order or time or group):
        target = (Labels if classify else Values).fit(y)
        data = Data(np.empty((len(y), 0)), target.encode(y), None, target.link)
        split = Split(*hold_out(data, share, rng), None, "random")
    else:
        if group:
            codes, groups = pd.factorize(sheet.texts(group), use_na_sentinel=False)
            ranks = rng.permutation(len(groups))[codes]
        else:
            ranks = _time_ranks(sheet, time, date_format) if time else np.arange(len(y))
        if ranks.max() < 2:
            raise ValueError(f"{group or time!r} needs at least 3 different values to split by")
        training, test = _last_share(ranks, share, spared=2)
        cv = [_last_share(ranks[training], _VALIDATION_SHARE, spared=1)]
        if classify:
            test = _with_known_classes(y, training, test)
        split = Split(training, test, cv, "group" if group else "time")
    if len(split.test) < _LEAST_TEST_ROWS or len(split.training) < 10:
        raise ValueError(
            f"the split leaves {len(split.training)} row(s) to fit and {len(split.test)} to test, "
            "which is too few; change --test-size"
        )
    if np.any(y.iloc[split.test].nunique() < 2) or np.any(y.iloc[split.training].nunique() < 2):
        raise ValueError(
            "the target is the same in all test rows or in all the others; change --test-size, "
            "or split the rows another way"
        )
    if len(split.test) < _FEW_TEST_ROWS:
        warn(f"there are only {len(split.test)} test rows, so the figures are rough")
    return split


def _last_share(ranks: Indices, share: float, spared: int) -> tuple[Indices, Indices]:
    """Cut between two ranks, as near to the share as can be, with ``spared`` ranks before it."""
    values, counts = np.unique(ranks, return_counts=True)
    from_here = counts[::-1].cumsum()[::-1]
    cut = values[spared + np.abs(from_here[spared:] - share * len(ranks)).argmin()]
    return np.flatnonzero(ranks < cut), np.flatnonzero(ranks >= cut)


def _time_ranks(sheet: Sheet, name: str, date_format: str | None) -> Indices:
    numbers, texts = sheet.try_numbers(name), pd.Series(sheet.texts(name), dtype=object)
    if date_format is None and not numbers.odd.any():
        times = pd.Series(sheet.accept(name, numbers))
    else:
        times = pd.to_datetime(texts, format=date_format or "ISO8601", errors="coerce", utc=True)
    if times.isna().any():
        first = int(times.isna().argmax())
        place = f"row {sheet.rows[first] + 1} of {name!r}"
        if texts[first] is None:
            raise ValueError(f"{place} is empty, but --time-column needs a time in every row")
        raise ValueError(
            f"{place} has {texts[first]!r}, not in the form {date_format or '2024-01-31'}; "
            "name its form with --date-format, such as %d/%m/%Y or %m/%d/%Y"
        )
    ranks: Indices = pd.factorize(times, sort=True)[0]
    return ranks


def _with_known_classes(y: Any, training: Indices, test: Indices) -> Indices:
    known = y.iloc[test].isin(y.iloc[training]).to_numpy()
    if not known.all():
        warn(
            f"{(~known).sum():,} test row(s) are not scored, because their classes occur in no "
            f"other row: {listed(map(str, y.iloc[test[~known]].unique()))}"
        )
    scored: Indices = test[known]
    return scored
