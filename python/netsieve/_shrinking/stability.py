"""Selection over several networks."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config

from .._base.checks import check_count
from .._base.jobs import run_jobs
from .._base.pickling import public
from .._base.printing import as_frame, as_text
from .._base.runtime import draw_seed, generator_for, progress, runtime_for
from .._base.types import Floats, Indices, RandomState, Runtime
from .._plots.bars import plot_stability
from .._relevance.path import EliminationPath
from .ladder import Ladder
from .notes import Note, notes_on_size, notes_on_teacher
from .options import Options, Rows
from .promise import has_learned
from .split import splits_of
from .start import start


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


class Selection(NamedTuple):
    path: EliminationPath
    size: int
    notes: list[Note]


def select_repeatedly(
    rows: Rows, options: Options, size: Any, n_networks: int, random_state: RandomState
) -> tuple[Stability, Selection]:
    """The votes, with the selection that agrees most with the others. The most frequent inputs
    would not do as a choice: they may hold both duplicates, or neither."""
    count, rng = check_count("n_networks", n_networks, most=10_000), generator_for(random_state)
    size = None if isinstance(size, str) and size == "auto" else size
    if size is not None and options.budget is not None:
        raise ValueError("give n_features_to_select or budget, not both")
    seeds, runtime = [draw_seed(rng) for _ in range(count)], runtime_for(options.n_jobs)
    if count == 1:
        outcomes = [_select(rows, options, size, seeds[0])]
    else:
        jobs = list(zip(seeds, cycle(_splits(rows, options)), strict=False))
        shared = (rows.X, rows.y, replace(rows, X=None, y=None), options, size)
        with progress(runtime, options.verbose, "selecting", count, "network") as bar:
            outcomes = run_jobs(_job, shared, jobs, bar)
    names = outcomes[0].path.input_names
    kept = np.array([np.isin(names, one.path.names(one.size)) for one in outcomes])
    frequencies = kept.mean(axis=0)
    subsets = tuple(one.path.subset(one.size) for one in outcomes)
    typical = int(np.abs(kept - frequencies).sum(axis=1).argmin())
    return Stability(names, frequencies, subsets), outcomes[typical]


def _job(
    X: Any, y: Any, rows: Rows, options: Options, size: Any, job: tuple[int, Any], runtime: Runtime
) -> Selection:
    seed, cv = job
    options = replace(options, cv=cv, n_jobs=runtime.threads, verbose=0)
    # The networks fill the workers already, so the folds of each stay where it is.
    with parallel_config(backend="threading"):
        return _select(replace(rows, X=X, y=y), options, size, seed)


def _select(rows: Rows, options: Options, size: Any, seed: int) -> Selection:
    rng = generator_for(seed)
    begun = start(rows, options, rng, size)
    ladder, learned = (
        Ladder(begun, options, rng),
        has_learned(begun.split, begun.teacher, options.loss),
    )
    notes = notes_on_teacher(ladder, learned)
    if size is not None:
        ladder.challenge(begun.least)
        return Selection(ladder.path(), begun.least, notes)
    step = ladder.fewest_inputs(1.0)
    if learned:
        verdict = ladder.promise.verdict(step.stage)
        notes += notes_on_size(ladder, len(step.present), None, verdict, None)
    return Selection(ladder.path(), len(step.present), notes)


def _splits(rows: Rows, options: Options) -> list[Any]:
    """Each split as a splitter of its own, the last first."""
    if options.cv is None:
        return [None]
    splits = splits_of(options.cv, rows, options.classifies(rows.y))
    return [[split] for split in splits][::-1]
