"""Problems that are computed, and so need no file."""

from collections.abc import Iterable
from functools import cache
from itertools import product

import numpy as np

from .._base.checks import check_count, check_number
from .._base.runtime import generator_for
from .._base.types import Floats, RandomState

_MOST_ROWS = 10_000_000
_MOST_NOISE = 1e6
_MOST_LINKS = 64
_SHORTENING = 0.85


def rule_plus_exception() -> tuple[Floats, Floats]:
    """All 64 rows of six inputs that are 0 or 1. The target is 1 where the first two are both 1,
    and where the first four are all 0. The last two inputs play no part."""
    X = np.array(list(product([0.0, 1.0], repeat=6)))
    return X, np.where(X[:, :2].all(axis=1) | ~X[:, :4].any(axis=1), 1.0, 0.0)


def friedman(
    n_samples: int = 400, *, noise: float = 1.0, random_state: RandomState = None
) -> tuple[Floats, Floats]:
    """``y = 10·sin(π·x0·x1) + 20·(x2 − ½)² + 10·x3 + 5·x4`` plus normal noise of deviation
    ``noise``. The ten inputs are uniform on [0, 1], x4 equals x3 and x9 equals x8, so four inputs
    are enough."""
    rows = check_count("n_samples", n_samples, 1, _MOST_ROWS)
    deviation, rng = check_number("noise", noise, 0, _MOST_NOISE), generator_for(random_state)
    X = rng.random((rows, 10))
    X[:, [4, 9]] = X[:, [3, 8]]
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return X, y + 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(0, deviation, rows)


def friedman_performance(columns: Iterable[int], *, noise: float = 1.0) -> float:
    """The exact R² of the best possible model of ``friedman`` that sees only these columns."""
    if not isinstance(columns, Iterable):
        raise TypeError(f"columns must list indices from 0 to 9, got {columns!r}")
    seen = {check_count("each of columns", column, 0, 9) for column in columns}
    sine, parabola, line = _sine_variances(), 20 / 9, 15**2 / 12
    explained = sine[len(seen & {0, 1})] + parabola * (2 in seen) + line * bool(seen & {3, 4})
    return explained / (
        sine[2] + parabola + line + check_number("noise", noise, 0, _MOST_NOISE) ** 2
    )


@cache
def _sine_variances() -> tuple[float, float, float]:
    """The variance of 10·sin(π·u·v) that none, one and both of u and v explain. Gauss-Legendre
    quadrature is exact to rounding for so smooth a function."""
    nodes, weights = np.polynomial.legendre.leggauss(32)
    nodes, weights = (nodes + 1) / 2, weights / 2
    values = 10 * np.sin(np.pi * np.outer(nodes, nodes))
    values -= weights @ values @ weights
    return 0.0, float(weights @ (values @ weights) ** 2), float(weights @ values**2 @ weights)


def robot_arm(
    n_samples: int = 1000,
    *,
    n_links: int = 8,
    max_angle: float = np.pi / 2,
    noise: float = 0.05,
    random_state: RandomState = None,
) -> tuple[Floats, Floats]:
    """A simulated arm in the manner of DELVE's kin family: X holds its joints' angles, and y the
    distance from its tip to the point (0.1, 0.1, 0.1).

    The arm is 1 long, each link is 0.85 times as long as the one before, and the joints turn
    about two axes in turn.

    Parameters
    ----------
    n_samples, n_links : int
    max_angle : float
        Angles are uniform on ± this, in radians. Small angles make y nearly linear.
    noise : float
        The deviation of the normal error between each angle in X and the true one.
    random_state
    """
    rows = check_count("n_samples", n_samples, 1, _MOST_ROWS)
    links, rng = check_count("n_links", n_links, 1, _MOST_LINKS), generator_for(random_state)
    limit = check_number("max_angle", max_angle, 0, 1e6, strict=True)
    X = rng.uniform(-limit, limit, (rows, links))
    angles = X + rng.normal(0, check_number("noise", noise, 0, _MOST_NOISE), X.shape)
    lengths = _SHORTENING ** np.arange(links)
    tip = np.zeros((3, rows))
    # From the tip inwards: step along a link's own first axis, then turn with its joint.
    for link in reversed(range(links)):
        tip[0] += lengths[link] / lengths.sum()
        plane = [0, 1 + link % 2]
        turned = (tip[plane[0]] + 1j * tip[plane[1]]) * np.exp(1j * angles[:, link])
        tip[plane] = turned.real, turned.imag
    return X, np.linalg.norm(tip - 0.1, axis=0)
