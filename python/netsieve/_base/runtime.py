"""Threads, seeds and progress bars."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral

import numpy as np

from .. import _core
from .types import RandomState, Runtime

MOST_THREADS = 256

_cores = cache(_core.available_threads)


class NoRoomError(MemoryError):
    """A refusal before the work starts, with the figure and the remedy."""


def runtime_for(n_jobs: int | None) -> Runtime:
    """``None`` takes every core but honours OMP_NUM_THREADS, which joblib sets in its workers."""
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        wanted = int(limit) if limit.isdecimal() else 0
        return Runtime(min(wanted, _cores()) or _cores())
    if not isinstance(n_jobs, Integral) or n_jobs == 0 or n_jobs > MOST_THREADS:
        raise ValueError(
            f"n_jobs must be None or a non-zero integer up to {MOST_THREADS}, got {n_jobs!r}"
        )
    return Runtime(int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs)))


def generator_for(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    from sklearn.utils import check_random_state

    try:
        source = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(f"random_state is not usable: {error}") from None
    return np.random.default_rng(source.randint(2**31 - 1))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for the core or for a worker, drawn before any parallel work starts."""
    return int(rng.integers(2**31 - 1))


@contextmanager
def progress(
    runtime: Runtime, verbose: int, title: str, total: int | None, unit: str
) -> Iterator[Runtime]:
    """A runtime whose steps move a bar on stderr (or in the notebook) if ``verbose`` is set."""
    if not verbose:
        yield Runtime(runtime.threads)
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=unit, leave=False) as bar:
        yield Runtime(runtime.threads, bar.update)
