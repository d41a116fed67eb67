"""Trends that the outermost rows bear out, and made rows that teach a network to carry them on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.products import product
from .._base.types import Data, Floats, Indices
from .evidence import linear_fit

MOST_ROWS = 2000
_OUTER_SHARE, _FEWEST_OUTER_ROWS = 0.25, 5
# So many rows are made for each real one. They weigh less the further out they lie.
_MADE_SHARE, _FEWEST_MADE = 0.05, 16


class Trends(NamedTuple):
    goes_on: NDArray[np.bool_]  # (features, 2): at the low end, and at the high end
    slopes: Floats  # (features, outputs): of a linear fit to all rows
    changes: Floats  # (features, 2, outputs): what the outermost rows add to those
    outer: Indices  # (features, 2, rows): those rows

    @classmethod
    def of(cls, features: Floats, targets: Floats) -> "Trends":
        """A feature's trend is its slope alone or beside the others, whichever is steeper, since a
        network may lean on any of several that move together. The residuals' slope among the
        outermost rows is how much it changes there. With two standard errors taken off, half must
        be left."""
        width, count = features.shape[1], int(_OUTER_SHARE * len(features))
        changes = np.zeros((width, 2, targets.shape[1]))
        ends = np.zeros((width, 2, count), np.intp)
        found = cls(np.zeros((width, 2), bool), changes[:, 0].copy(), changes, ends)
        if count < _FEWEST_OUTER_ROWS:
            return found
        chosen, partial, residuals = linear_fit(features, targets)
        x, found.slopes[chosen] = features[:, chosen] - features[:, chosen].mean(axis=0), partial
        alone = product(x.T, targets) / (x**2).sum(axis=0).clip(1e-150)[:, None]
        slopes = np.where(np.abs(alone) > np.abs(partial), alone, partial)
        order = np.argsort(np.ascontiguousarray(x.T)).T
        for end, rows in enumerate((order[:count], order[-count:])):
            outer = np.take_along_axis(x, rows, axis=0)
            varies = np.ptp(outer, axis=0) > 0
            outer -= outer.mean(axis=0)
            spread = np.where(varies, (outer**2).sum(axis=0), 1.0)[:, None]
            r = residuals[rows]  # (rows, features, outputs)
            change, error = (
                np.einsum("rf,rfo->fo", outer, r) / spread,
                r.std(axis=0) / np.sqrt(spread),
            )
            left = np.abs(slopes) + change * np.sign(slopes) - 2 * error
            found.goes_on[chosen, end] = varies & (left > np.abs(slopes) / 2).any(axis=1)
            changes[chosen, end], ends[chosen, end] = change * (np.abs(change) > 2 * error), rows.T
        return found


def with_trend_rows(data: Data, limits: Floats) -> Data:
    """The rows, and among them made ones beyond the ends at which a trend goes on. Nothing else
    would tell a network what to do there. ``limits`` holds the (2, features) ends to which features
    are clipped, with NaN for one that is not.

    A made row starts from an outermost one. It moves along one feature, and takes along those that
    go with it, as later rows of a series would.
    """
    if data.link != "identity" or np.isnan(limits).all():
        return data
    some, rng = data.sample(MOST_ROWS), np.random.default_rng(0)
    trends, x = Trends.of(some.features, some.targets), some.features
    edges = np.array([x.min(axis=0), x.max(axis=0)])
    goes_on = trends.goes_on & (np.abs(limits - edges) > np.ptp(edges, axis=0) / 4).T
    if not goes_on.any():
        return data
    count = max(round(_MADE_SHARE * len(data.targets)), _FEWEST_MADE)
    own, ends = rng.permutation(np.resize(np.argwhere(goes_on), (count, 2))).T
    bases = trends.outer[own, ends, rng.integers(trends.outer.shape[2], size=count)]
    wanted = edges[ends, own] + rng.random(count) * (limits - edges)[ends, own]
    moving = np.flatnonzero(goes_on.any(axis=1))
    centred, places = x[:, moving] - x[:, moving].mean(axis=0), np.searchsorted(moving, own)
    covariance = product(centred.T, centred) / (len(x) - 1)
    along = (covariance / covariance.diagonal()[:, None])[places]
    features, everyone = x[bases], np.arange(count)
    moved = features[:, moving] + along * (wanted - features[everyone, own])[:, None]
    steps = moved.clip(*limits[:, moving]) - features[:, moving]
    features[:, moving] += steps
    gains = (
        product(steps, trends.slopes[moving])
        + steps[everyone, places, None] * trends.changes[own, ends]
    )
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    distances = steps[everyone, places] ** 2 / covariance.diagonal()[places]
    at = everyone * len(data.targets) // count
    return Data(
        np.insert(data.features, at, features, axis=0),
        np.insert(data.targets, at, some.targets[bases] + gains, axis=0),
        np.insert(weights, at, weights.mean() / (1 + distances)),
        data.link,
    )
