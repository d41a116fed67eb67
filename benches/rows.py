"""Made tables whose rows are not independent, or only seem not to be."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def medical(seed: int, rows: int = 1300) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
    """Independent people, many of whom agree in all three inputs by chance."""
    rng = np.random.default_rng(seed)
    sex, ward = rng.integers(2, size=rows), rng.integers(3, size=rows)
    age = rng.normal(35, 14, rows).clip(1, 80).round()
    odds = np.exp(0.6 + 2 * (sex - 0.5) - 0.9 * ward - 0.04 * (age - 35))
    age[rng.random(rows) < 0.2] = np.nan
    return pd.DataFrame({"sex": sex, "ward": ward, "age": age}), rng.random(rows) < odds / (
        1 + odds
    )


def visits(
    seed: int, subjects: int = 60, spread: float = 0.05, rows: int = 1200
) -> tuple[pd.DataFrame, NDArray[np.float64], NDArray[np.intp]]:
    """Repeated visits, in a random order, and a target that is each subject's own noise."""
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.arange(rows) % subjects)
    X = rng.normal(size=(subjects, 5))[subject] + spread * rng.normal(size=(rows, 5))
    y = rng.normal(size=subjects)[subject] + 0.1 * rng.normal(size=rows)
    return pd.DataFrame(X, columns=list("abcde")), y, subject


def drifting(seed: int, rows: int = 1500) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Random walks, of which none explains another."""
    walks = np.random.default_rng(seed).normal(size=(rows, 6)).cumsum(axis=0)
    return pd.DataFrame(walks[:, :5], columns=list("abcde")), walks[:, 5]
