"""What a result keeps for its report."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.pickling import part
from .._base.types import Floats
from .._data.targets import Labels
from .._model.series.recurrent import Recurrent
from .judging import Trial
from .ladder import Ladder

_DRAWN_ROWS = 2000
_CORRELATED_LAGS = 40
_MOST_CURVES = 6


class Trace(NamedTuple):
    """The first judged rows in y's own units, or as the classes' indices. It is never pickled."""

    measured: Floats
    predicted: Floats


@part
@dataclass(frozen=True, eq=False)
class SeriesEvidence:
    """Summaries of the judged rows, and no row."""

    notes: tuple[str, ...]
    measure: str
    max_drop: float
    dtype: str
    n_rows: int
    n_judged: int
    offered: dict[str, list[int]]
    relevance: dict[str, dict[int, float]]  # by signal and lag
    # The root mean squared error of each output, or the share of wrong classes; 0 is a free run.
    errors: dict[int, Floats]
    # Of the first output's residuals with their own past, and with that of the kept signals.
    correlations: dict[str, Floats]

    @classmethod
    def of(cls, ladder: Ladder, small: Recurrent, notes: list[str]) -> "SeriesEvidence":
        trial, rows, dtype = ladder.trial, ladder.trial.rows, ladder.trial.options.dtype
        names, offered, relevance = (
            rows.blank.channel_names,
            dict[str, set[int]](),
            dict[str, dict[int, float]](),
        )
        for channel, lag in rows.terms:
            offered.setdefault(names[channel], set()).add(lag)
        for (channel, lag), value in zip(
            small.terms, ladder.relevance(small).tolist(), strict=True
        ):
            own = relevance.setdefault(names[channel], {})
            own[lag] = own.get(lag, 0.0) + value
        longest = int(np.diff(rows.judged.starts).max())
        horizons = {*(4**power for power in range(longest.bit_length() // 2)), trial.horizon or 1}
        errors = {
            h: _error(replace(trial, horizon=h or None), small, dtype)
            for h in (*sorted(horizons), 0)
        }
        return cls(
            notes=tuple(notes),
            measure=ladder.judge.measure,
            max_drop=ladder.max_drop,
            dtype=dtype,
            n_rows=rows.n_rows,
            n_judged=len(trial.scored),
            offered={name: sorted(lags) for name, lags in offered.items()},
            relevance=relevance,
            errors=errors,
            correlations=_correlations(trial, small, dtype),
        )


def trace_of(trial: Trial, outputs: Floats) -> Trace:
    measured, predicted = (
        _shown(trial, own)[:_DRAWN_ROWS] for own in (trial.data.targets, outputs)
    )
    lacks = np.isnan(trial.rows.judged.measured[trial.scored[:_DRAWN_ROWS], : measured.shape[1]])
    return Trace(np.where(lacks, np.nan, measured), np.where(lacks, np.nan, predicted))


def _shown(trial: Trial, outputs: Floats) -> Floats:
    target = trial.rows.blank.target
    if isinstance(target, Labels) and not target.is_multilabel:
        return target.chosen(target.probabilities(outputs))[:, None].astype(np.float64)
    return np.asarray(target.decode(outputs), np.float64).reshape(outputs.shape)


def _error(trial: Trial, network: Recurrent, dtype: str) -> Floats:
    misses = _shown(trial, trial.outputs(network, dtype)) - _shown(trial, trial.data.targets)
    judged = trial.rows.judged
    weights = (judged.weights[:, None] * ~np.isnan(judged.measured))[
        trial.scored, : misses.shape[1]
    ]
    if trial.data.link != "identity":
        return np.asarray(np.average(misses != 0, 0, weights))
    return np.asarray(np.sqrt(np.average(misses**2, 0, weights)))


def _correlations(trial: Trial, network: Recurrent, dtype: str) -> dict[str, Floats]:
    """No pair of rows is from two segments."""
    blank, judged = trial.rows.blank, trial.rows.judged
    residuals, ages = np.full(len(judged.weights), np.nan), judged.ages
    residuals[trial.scored] = (judged.measured[trial.scored] - trial.outputs(network, dtype))[:, 0]
    signals, sources = blank.signals(judged.signals, judged.starts), {"": residuals}
    for channel in np.unique(network.channels[network.channels < signals.shape[1]]):
        sources.setdefault(blank.channel_names[channel], signals[:, channel])

    def correlation(values: Floats, lag: int) -> float:
        rows = np.flatnonzero((ages >= lag) & ~np.isnan(residuals))
        a, b = residuals[rows], values[rows - lag]
        a, b = a[~np.isnan(b)], b[~np.isnan(b)]
        if len(a) < 3 or not (np.ptp(a) and np.ptp(b)):
            return np.nan
        return float(np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std()))

    lags = range(_CORRELATED_LAGS + 1)
    return {
        name: np.array([correlation(own, lag) for lag in lags])
        for name, own in list(sources.items())[:_MOST_CURVES]
    }
