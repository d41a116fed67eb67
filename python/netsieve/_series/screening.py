"""The few terms worth simulating, out of many. They are picked one step ahead, on a sample of rows,
so the whole lagged matrix is never built."""

import numpy as np

from .. import _core
from .._base.runtime import draw_seed
from .._base.types import Data, Floats, Indices, Moments, Runtime
from .._estimators.training import Trainer
from .._model.series.channels import held
from .._model.series.recording import Recording
from .._model.series.recurrent import Term
from .._teachers.ensemble import HIDDEN_LAYER_SIZES, usable_features
from .._teachers.screening import sparse_features, standardized
from .._validation.stretches import folds_of

# Up to so many terms need no screening, and no more than the second number pass it.
_FEW_TERMS, _MOST_TERMS = 24, 40
_SAMPLED_ROWS, _SAMPLED_VALUES = 8000, 16_000_000
_STANDARD_ERRORS = 2.0
_RIDGE = 1e-3


def screened(
    terms: list[Term],
    rows: Recording,
    wanted: list[int],
    rng: np.random.Generator,
    runtime: Runtime,
) -> list[Term]:
    """Those that a line or a square needs, and those that a network needs for what is left. The
    nearest lags of their channels fill them up. Each ``wanted`` channel has at least one."""
    if len(terms) <= _FEW_TERMS:
        return terms
    data, (channels, lags) = _lagged(terms, rows, rng), np.array(terms).T
    straight = sparse_features(data)
    prior = np.zeros((len(straight), data.targets.shape[1]))
    weights, bias = _core.least_squares(data.columns(straight), prior, 0.0, runtime)
    left = data.targets - np.einsum("ij,jk->ik", data.features[:, straight], weights) - bias
    curved = _needed_by_a_network(
        data._replace(targets=standardized(left, data.weights)), rng, runtime
    )
    chosen = [*dict.fromkeys([*straight.tolist(), *curved.tolist()])][:_MOST_TERMS]
    # The outputs' own past is what gives a network its dynamics.
    for channel in (*wanted, *range(rows.signals.shape[1], channels.max() + 1)):
        if channel not in channels[chosen] and (own := np.flatnonzero(channels == channel)).size:
            chosen.append(int(own[0]))
    apart = np.where(
        channels[:, None] == channels[chosen], np.abs(lags[:, None] - lags[chosen]), np.inf
    ).min(axis=1)
    nearest = np.argsort(apart, kind="stable")[: max(_FEW_TERMS, len(chosen))]
    return [terms[at] for at in np.sort(nearest) if np.isfinite(apart[at])]


def _lagged(terms: list[Term], rows: Recording, rng: np.random.Generator) -> Data:
    """Classes are regressed as zeros and ones, and a gap in y holds its last measurement."""
    scored, most = np.flatnonzero(rows.weights), min(_SAMPLED_ROWS, _SAMPLED_VALUES // len(terms))
    chosen = np.sort(rng.choice(scored, min(most, len(scored)), replace=False))
    measured, (channels, lags) = held(rows.measured, rows.starts), np.array(terms).T
    features: Floats = np.hstack([rows.signals, measured])[chosen[:, None] - lags, channels]
    return Data(np.ascontiguousarray(features), measured[chosen], rows.weights[chosen], "identity")


def _needed_by_a_network(data: Data, rng: np.random.Generator, runtime: Runtime) -> Indices:
    """By partial retraining's scores on held-out stretches, the highest first."""
    usable = usable_features(data, list(np.arange(data.features.shape[1])[:, None]))
    trainer = Trainer.of(data.columns(usable), folds_of(len(data.targets)) == 0)
    if trainer.held is None or not np.ptp(trainer.held.targets, axis=0).any():
        return usable[:0]
    layers = trainer.train(HIDDEN_LAYER_SIZES, "relu", draw_seed(rng), runtime).layers
    goal = layers, trainer.fitted, Moments(*_core.input_moments(trainer.fitted, runtime)), _RIDGE
    everything = list(range(len(usable)))
    baseline, *found = _core.partial_scores(
        goal, everything, [[at] for at in everything], trainer.held, runtime
    )
    scores, errors = np.array(found)
    order = np.argsort(-scores, kind="stable")
    return np.asarray(usable[order[(scores > _STANDARD_ERRORS * errors)[order] & (baseline > 0)]])
