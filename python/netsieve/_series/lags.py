"""The terms that the user offers."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from .._base.checks import check_count
from .._data.inputs import MOST_FEATURES, find_column
from .._model.series.model import MOST_LAG, SeriesModel
from .._model.series.recurrent import Term


def offered_terms(blank: SeriesModel, lags: Any, target_lags: Any) -> list[Term]:
    """A column that a dict of lags leaves out is offered at lag 0."""
    names, columns = blank.encoding.names, blank.channels.columns.tolist()
    if isinstance(lags, Mapping):
        own = {
            find_column("lags", key, names): _lags(f"lags[{key!r}]", x, 0)
            for key, x in lags.items()
        }
    else:
        own = dict.fromkeys(columns, _lags("lags", lags, 0))
    by_channel = [own.get(column, [0]) for column in columns]
    by_channel += [_lags("target_lags", target_lags, 1)] * blank.target.width
    if not 0 < (count := sum(map(len, by_channel))) <= MOST_FEATURES:
        raise ValueError(
            f"lags and target_lags offer {count:,} lagged signals, but there must be from 1 to "
            f"{MOST_FEATURES:,}; a list such as [0, 1, 2, 4, 8, 16] covers a long past with few"
        )
    return [(channel, lag) for channel, each in enumerate(by_channel) for lag in each]


def _lags(name: str, given: Any, least: int) -> list[int]:
    if isinstance(given, Integral) or not isinstance(given, Iterable) or isinstance(given, str):
        return list(range(least, check_count(name, given, 0, MOST_LAG) + 1))
    return sorted({check_count(f"each of {name}", lag, least, MOST_LAG) for lag in given})
