"""Whether odd cells mean something, which only the target can tell."""

import math

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats


def target_differs(targets: Floats | None, odd: NDArray[np.bool_]) -> bool:
    """Whether the (rows, outputs) targets of the ``odd`` rows differ from the others' beyond doubt.

    As in Bernstein's inequality, their summed deviation must pass three standard errors plus the
    others' largest, so that neither a rare class nor a heavy tail passes by one row's luck.
    """
    if targets is None or odd.all() or not odd.any():
        return False
    others, count = targets[~odd], int(odd.sum())
    center = others[0] + (others - others[0]).mean(axis=0)
    error = targets.std(axis=0) * math.sqrt(count * (1 + count / len(others)))
    chance = 3 * error + np.abs(others - center).max(axis=0)
    return bool((np.abs((targets[odd] - center).sum(axis=0)) > chance).any())
