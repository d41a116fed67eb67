"""Selection over several networks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import check_cv

from .._base.checks import check_count
from .._base.pickling import public
from .._base.printing import as_frame, as_text
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Floats, Indices, RandomState, Runtime
from .._plots.bars import plot_stability
from .._relevance.path import EliminationPath
from .start import Options, Rows, start
from .study import Study


@public
@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How often each input was kept, over networks with other first weights and splits.

    Attributes
    ----------
    names : tuple of str
    frequencies : ndarray
        The share of the networks that kept each input. Duplicates share one input's votes.
    subsets : tuple of ndarray
        Each network's choice, as ascending indices of X's columns.
    """

    names: tuple[str, ...]
    frequencies: Floats
    subsets: tuple[Indices, ...]

    def to_frame(self) -> Any:
        """A pandas frame with one row for each input."""
        return as_frame({"input": self.names, "frequency": self.frequencies})

    def plot(self, ax: Any = None) -> Any:
        """A bar for each input. Returns the matplotlib axes."""
        return plot_stability(self.names, self.frequencies, len(self.subsets), ax)

    def __repr__(self) -> str:
        columns = {"input": self.names, "frequency": self.frequencies.tolist()}
        return as_text(f"Stability over {len(self.subsets)} networks", columns)


def select_repeatedly(
    rows: Rows, options: Options, size: Any, n_networks: int, random_state: RandomState
) -> tuple[Stability, EliminationPath, int]:
    """The votes, with the path and size of the network that agrees most with the others. The
    most frequent inputs would not do as a choice: they may hold both duplicates, or neither."""
    count, rng = check_count("n_networks", n_networks, most=10_000), generator_for(random_state)
    seeds, runtime = [draw_seed(rng) for _ in range(count)], runtime_for(options.n_jobs)
    if count == 1:
        outcomes = [_select(rows, options, size, seeds[0])]
    else:
        # Inside a worker, n_jobs=None takes the threads that joblib leaves it.
        inner = replace(options, n_jobs=1 if options.n_jobs == 1 else None, verbose=0)
        jobs = (
            delayed(_select)(rows, replace(inner, cv=cv), size, seed)
            for seed, cv in zip(seeds, cycle(_splits(rows, options.cv)), strict=False)
        )
        with progress(runtime, options.verbose, "selecting", count, "network") as bar:
            outcomes = Parallel(n_jobs=options.n_jobs)(_counted(jobs, bar))
    names = outcomes[0][0].input_names
    kept = np.array([np.isin(names, path.names(k)) for path, k in outcomes])
    frequencies = kept.mean(axis=0)
    subsets = tuple(path.subset(k) for path, k in outcomes)
    typical = int(np.abs(kept - frequencies).sum(axis=1).argmin())
    return Stability(names, frequencies, subsets), *outcomes[typical]


def _select(rows: Rows, options: Options, size: Any, seed: int) -> tuple[EliminationPath, int]:
    if isinstance(size, str) and size == "auto":
        study = Study(start(rows, options, seed), options)
        chosen = study.choose_size(options.max_drop)
        return study.path, chosen
    if options.budget is not None:
        raise ValueError("give n_features_to_select or budget, not both")
    begun = start(rows, options, seed, size)
    study = Study(begun, options)
    study.challenge(begun.least)
    return study.path, begun.least


def _splits(rows: Rows, cv: Any) -> list[Any]:
    """Each split as a splitter of its own, the last first."""
    if cv is None:
        return [None]
    return [[split] for split in check_cv(cv).split(rows.X, rows.y, rows.cv_groups)][::-1]


def _counted(jobs: Iterable[Any], bar: Runtime) -> Iterator[Any]:
    """Counts the jobs as joblib takes them, which every backend allows."""
    for job in jobs:
        yield job
        if bar.advance:
            bar.advance(1)
