"""Tables in which it is known which inputs matter. The first five do, unless a case says otherwise.

The effects are weak on purpose, so that no test finds them all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tables

ROWS, INPUTS, NEEDED = 500, 10, 5


@dataclass(frozen=True)
class Case:
    X: Any
    y: Any
    needed: Any = None  # booleans, one for each input
    subjects: Any = None
    is_ordered: bool = False

    @property
    def truth(self) -> Any:
        return np.arange(self.X.shape[1]) < NEEDED if self.needed is None else self.needed


def signal(x: Any) -> Any:
    """A line, a wave, a bend, and a product of two inputs that have no effect alone."""
    bend = np.abs(x[:, 2]) - 0.8
    return 0.3 * x[:, 0] + 0.5 * np.sin(2 * x[:, 1]) + 0.5 * bend + 0.4 * x[:, 3] * x[:, 4]


def normal_inputs(rng: Any, correlation: float, rows: int = ROWS, inputs: int = INPUTS) -> Any:
    """A chain, in which each needed input has idle neighbours."""
    places = np.concatenate(
        [2 * np.arange(NEEDED), 2 * np.arange(NEEDED) + 1, np.arange(10, inputs)]
    )
    covariance = correlation ** np.abs(places[:, None] - places)
    return rng.normal(size=(rows, inputs)) @ np.linalg.cholesky(covariance).T


def correlated(rng: Any, correlation: float, rows: int = ROWS, inputs: int = INPUTS) -> Case:
    x = normal_inputs(rng, correlation, rows, inputs)
    return Case(x, signal(x) + rng.normal(size=rows))


def curves(rng: Any, noise: float = 0.2, rows: int = ROWS) -> Case:
    """Three idle inputs are noisy copies of the very curves through which y depends on others."""
    x = normal_inputs(rng, 0.0, rows)
    shapes = np.column_stack([np.sin(2 * x[:, 1]), np.abs(x[:, 2]), x[:, 3] * x[:, 4]])
    x[:, 5:8] = shapes + noise * x[:, 5:8]
    return Case(x, signal(x) + 0.5 * rng.normal(size=rows))


def intricate_curves(rng: Any) -> Case:
    """y is the sum of five curves of several inputs, and each idle input is a noisy copy of one.

    The test's terms are simpler than most of these curves, which strains its assumption.
    """
    x = normal_inputs(rng, 0.0)
    a, b, c, d, e = x[:, :NEEDED].T
    shapes = np.column_stack(
        [np.tanh(a + b + c), np.sin(a * b), np.maximum(c, d), np.abs(d - e), np.cos(b + e)]
    )
    x[:, NEEDED:] = shapes + 0.2 * x[:, NEEDED:]
    return Case(x, shapes.sum(axis=1) + rng.normal(size=ROWS))


def uneven_noise(rng: Any) -> Case:
    """Skewed noise, whose size follows two idle inputs."""
    x = normal_inputs(rng, 0.5)
    size = 0.6 * np.exp(0.5 * x[:, 5]) * (0.5 + np.abs(x[:, 6]))
    return Case(x, signal(x) + size * (rng.exponential(size=ROWS) - 1))


def categories(rng: Any) -> Case:
    """Text columns: one needed, one that follows it, one that follows a needed number, and one
    with many rare values."""
    x, town = normal_inputs(rng, 0.5), rng.integers(4, size=ROWS)
    y = signal(x * (np.arange(INPUTS) > 0)) + 0.25 * np.array([-1, 1, 0, 1])[town]
    frame = pd.DataFrame(x).add_prefix("x")
    frame["x0"] = town
    frame["x5"] = np.where(rng.random(ROWS) < 0.7, town, rng.integers(4, size=ROWS))
    frame["x6"] = np.digitize(x[:, 1] + 0.3 * rng.normal(size=ROWS), [-1, 0, 1])
    frame["x7"] = np.minimum(rng.geometric(0.25, ROWS), 12)
    texts = {name: "c" + frame[name].astype(str) for name in ("x0", "x5", "x6", "x7")}
    return Case(frame.assign(**texts), y + rng.normal(size=ROWS))


def rare_positives(rng: Any) -> Case:
    x = normal_inputs(rng, 0.5, 2 * ROWS)
    latent = 2 * signal(x) + rng.logistic(size=len(x))
    return Case(x, latent > 4.05)  # 5% of the rows


def subjects(rng: Any) -> Case:
    """Ten rows each of 50 subjects, who differ in y. Two idle inputs are constant within a
    subject, and half of each other input's variance lies between subjects."""
    ids = np.arange(ROWS) // 10
    own = normal_inputs(rng, 0.5, ROWS // 10)[ids]
    x = (own + normal_inputs(rng, 0.5)) / np.sqrt(2)
    x[:, 8:] = own[:, 8:]
    noise = 0.7 * rng.normal(size=ROWS // 10)[ids] + 0.7 * rng.normal(size=ROWS)
    return Case(x, signal(x) + noise, subjects=ids)


def time_order(rng: Any) -> Case:
    """The inputs and the noise each keep 0.8 of their last value."""
    series = np.column_stack([normal_inputs(rng, 0.5, 2 * ROWS), rng.normal(size=2 * ROWS)])
    for row in range(1, len(series)):
        series[row] = 0.8 * series[row - 1] + 0.6 * series[row]
    return Case(series[:, :-1], signal(series) + series[:, -1], is_ordered=True)


@cache
def _distinct_rows(folder: Path, name: str) -> Any:
    return np.unique(tables.load(folder, name)[0], axis=0)


def planted(rng: Any, folder: Path, name: str) -> Case:
    """Real inputs, of which five others matter in each run."""
    every = _distinct_rows(folder, name)
    x = every[rng.choice(len(every), ROWS, replace=False)]
    chosen = rng.choice(x.shape[1], NEEDED, replace=False)
    standard = np.clip((x - every.mean(axis=0)) / every.std(axis=0), -3, 3)
    y = signal(standard[:, chosen]) + 0.7 * rng.normal(size=ROWS)
    return Case(x, y, np.isin(range(x.shape[1]), chosen))


def cases(folder: Path | None) -> dict[str, Callable[[Any], Case]]:
    made = {f"correlation {r:g}": partial(correlated, correlation=r) for r in (0, 0.8, 0.95)}
    real = ("concrete", "california") if folder else ()
    return {
        **made,
        "curves": curves,
        "intricate curves": intricate_curves,
        "uneven noise": uneven_noise,
        "categories": categories,
        "5% positives": rare_positives,
        "subjects": subjects,
        "time order": time_order,
        **{name: partial(planted, folder=folder, name=name) for name in real},
    }
