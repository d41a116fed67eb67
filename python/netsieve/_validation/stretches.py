"""The hold-out and the folds of signals over time. Each is made of whole stretches."""

import numpy as np
from numpy.typing import NDArray

from .._base.types import Data, Indices
from .splits import FOLDS, hold_out
from .times import STRETCHES


def held_rows(data: Data, share: float, rng: np.random.Generator) -> tuple[NDArray[np.bool_], str]:
    """Which rows judge, and what a figure from them holds for. The rows are in order, and
    ``data.clusters`` numbers their runs.

    Of many runs the last are held out, or a stratified draw if either side would then lack a class.
    Of a few, each gives its later rows; but if the classes come one by one, each class does.
    """
    assert data.clusters is not None
    runs, sizes = np.unique(data.clusters, return_inverse=True, return_counts=True)[1:]
    if len(sizes) < FOLDS:
        places = np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs]
        is_held = places >= (1 - share) * sizes[runs]
        if data.link == "identity":
            return is_held, "later rows"
        classes = np.unique(data.targets, axis=0, return_inverse=True)[1].ravel()
        if np.ptp(classes[is_held]) and (
            data.link == "multilabel" or np.isin(classes, classes[~is_held]).all()
        ):
            return is_held, "later rows"
        for own in (np.flatnonzero(classes == at) for at in range(classes.max() + 1)):
            is_held[own] = np.arange(len(own)) >= (1 - share) * len(own)
        return is_held, "the later rows of each class"
    is_held = runs > np.abs(sizes.cumsum()[:-1] - (1 - share) * len(runs)).argmin()
    if data.link != "identity" and not all(
        np.ptp(data.targets[side], axis=0).all() for side in (is_held, ~is_held)
    ):
        drawn = np.isin(np.arange(len(runs)), hold_out(data, share, rng)[1])
        is_held = drawn if drawn.any() else is_held
    return is_held, "new runs"


def stretches_of(count: int) -> Indices:
    """For so many rows in order, each one's stretch."""
    return np.arange(count) * STRETCHES // count


def folds_of(count: int) -> Indices:
    """Likewise each one's fold: an early stretch and a late one."""
    return stretches_of(count) % FOLDS
