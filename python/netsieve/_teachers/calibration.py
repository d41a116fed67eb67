"""Shifts of a classifier's logits that make its mean probabilities the classes' real shares.

Training with balanced weights, or on resampled rows, adds a constant to each class's logit and
leaves the rest as it should be. So one number for each class undoes it.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from .._base.types import Data, Floats, Layers

_MOST_SHIFT = 15.0
# A mean probability is off if it misses its share by so many standard errors, and by this part.
_STANDARD_ERRORS, _TOLERATED = 3.0, 0.05


def shifted(outputs: Floats, shifts: Floats, link: str) -> Floats:
    """The probabilities whose logits are so much higher."""
    with np.errstate(divide="ignore"):
        if link == "softmax":
            return np.asarray(softmax(np.log(outputs) + shifts, axis=1))
        return np.asarray(expit(logit(outputs) + shifts))


def with_shifts(layers: Layers, shifts: Floats) -> Layers:
    return (*layers[:-1], layers[-1]._replace(bias=layers[-1].bias + shifts))


def shifts_for(outputs: Floats, data: Data, *, are_labels: bool) -> Floats | None:
    """Those that give ``outputs`` the means of the data's targets; None if they have them already.
    Labels could differ from a true model's probabilities by chance, and that is allowed for."""
    weights = np.ones(len(outputs)) if data.weights is None else data.weights
    weights = weights / weights.sum()
    means, shares = (np.einsum("i,ij->j", weights, own) for own in (outputs, data.targets))
    row = np.square(weights).sum()  # one row's part of the whole
    errors = np.sqrt(row * np.maximum(means * (1 - means), shares * (1 - shares)))
    allowed = _TOLERATED * np.minimum(shares, 1 - shares) + row
    if (
        np.abs(means - shares) <= np.maximum(allowed, _STANDARD_ERRORS * errors * are_labels)
    ).all():
        return None
    # A class without rows keeps a little of its probability.
    wanted = (shares + row * means) / (1 + row)
    kept = outputs.clip(1e-300, 1 - 1e-16)
    logits = np.log(kept) if data.link == "softmax" else logit(kept)

    def loss(shifts: Floats) -> tuple[float, Floats]:
        """The log-loss of rows with the wanted shares, up to a constant; and its slopes."""
        moved = logits + shifts
        totals = logsumexp(moved, 1) if data.link == "softmax" else np.logaddexp(0, moved).sum(1)
        found = np.einsum("i,ij->j", weights, shifted(kept, shifts, data.link))
        return float((weights * totals).sum() - (wanted * shifts).sum()), found - wanted

    bounds, options = [(-_MOST_SHIFT, _MOST_SHIFT)] * len(means), {"gtol": 1e-8, "ftol": 1e-14}
    return np.asarray(minimize(loss, 0 * means, jac=True, bounds=bounds, options=options).x)
