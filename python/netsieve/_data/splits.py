"""Choosing rows: to hold out, or as a sample."""

import math

import numpy as np

from .._base.types import Data, Indices


def hold_out(data: Data, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Rows to fit and rows to validate, with the target spread alike over both. Each class keeps
    a row to fit, and rows of no weight are in neither."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    rows = rng.permutation(rows)
    if data.link == "identity":
        strata = [rows[np.argsort(data.targets[rows, 0], kind="stable")]]
    else:
        classes = data.targets[rows] @ np.arange(1, data.targets.shape[1] + 1)
        strata = [rows[classes == label] for label in np.unique(classes)]
    picks = []
    for members in strata:
        # One random row from each of equal runs of the members.
        count = min(math.ceil(share * len(members)), len(members) - 1)
        edges = np.arange(count + 1) * len(members) // max(count, 1)
        picks.append(members[rng.integers(edges[:-1], edges[1:])])
    held = np.sort(np.concatenate(picks))
    if data.link == "identity" and len(held) and not np.ptp(data.targets[held], axis=0).any():
        # Performance needs a target that varies, and most rows may share one value.
        others = rows[(data.targets[rows] != data.targets[held[0]]).any(axis=1)]
        held = np.union1d(held, others[: min(len(others) // 2, 1)])
    is_fitted = np.zeros(len(data.targets), bool)
    is_fitted[rows], is_fitted[held] = True, False
    return np.flatnonzero(is_fitted), held


def sample_rows(data: Data, most: int, rng: np.random.Generator) -> Indices:
    """The rows that have weight, in order; a random ``most`` of them if there are more."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def sample(data: Data, most: int, rng: np.random.Generator) -> Data:
    rows = sample_rows(data, most, rng)
    return data if len(rows) == len(data.targets) else data.rows(rows)
