"""A few mixes of many outputs, on which the neurons' widths and centres are learned.

Those stages minimise a sum of squares over the outputs, ``tr(YᵀAY)`` for some matrix A. With
``E[P·Pᵀ] = I``, the mixes ``Y·P`` give that sum without bias. Half of P spans the outputs' main
directions, so that smooth outputs, which have a low rank, lose next to nothing. The other half
mixes what is left at random.
"""

import math

import numpy as np

from ..._base.products import product
from ..._base.types import Data, Floats, Runtime
from ..._validation.splits import sample

_MIXES = 24
_MOST_ROWS = 2000
_POWER_ITERATIONS = 2


def output_sketch(data: Data, rng: np.random.Generator, runtime: Runtime) -> Floats | None:
    """P, of shape (outputs, mixes); None if the outputs are no more than the mixes."""
    outputs, half = data.targets.shape[1], _MIXES // 2
    if outputs <= _MIXES:
        return None
    some = sample(data, _MOST_ROWS, rng)
    rows = some.targets if some.weights is None else some.targets * np.sqrt(some.weights)[:, None]
    basis = rng.standard_normal((outputs, half))
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(product(rows.T, product(rows, basis, runtime), runtime))[0]
    rest = rng.choice([-1.0, 1.0], (outputs, half)) / math.sqrt(half)
    return np.hstack([basis, rest - product(basis, product(basis.T, rest))])
