"""Matrix products that leave BLAS asleep. Its threads spin for a while after a call, on the cores
that the work after it needs."""

import numpy as np

from .. import _core
from .types import Floats, Runtime

_ALONE = Runtime(1)


def product(left: Floats, right: Floats, runtime: Runtime = _ALONE) -> Floats:
    """``left @ right`` for two matrices."""
    left, right = (np.require(own, np.float64, "A") for own in (left, right))
    return _core.product(left, right, runtime)
