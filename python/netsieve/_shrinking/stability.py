"""Choice over several networks."""

from dataclasses import dataclass, replace
from itertools import cycle
from numbers import Integral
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
from .._validation.parts import Rows
from .._validation.splits import given_splits
from .ladder import Ladder
from .notes import Note, notes_on_size, notes_on_table, notes_on_teacher
from .options import Options
from .promise import has_learned
from .start import Setting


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


class Choice(NamedTuple):
    path: EliminationPath
    size: int
    notes: list[Note]


def select_repeatedly(
    rows: Rows, options: Options, size: Any, n_networks: int, random_state: RandomState
) -> tuple[Stability, Choice]:
    """The votes, with the selection that agrees most with the others. The most frequent inputs
    would not do as a choice: they may hold both duplicates, or neither."""
    count, rng = check_count("n_networks", n_networks, most=10_000), generator_for(random_state)
    size = None if isinstance(size, str) and size == "auto" else size
    if size is not None and options.budget is not None:
        raise ValueError("give n_features_to_select or budget, not both")
    seeds, runtime = [draw_seed(rng) for _ in range(count)], runtime_for(options.n_jobs)
    setting = Setting.of(rows, options, size)
    if count == 1:
        outcomes = [_select(setting, seeds[0])]
    else:
        jobs = list(zip(seeds, cycle(_sides(rows, setting)), strict=False))
        with progress(runtime, options.verbose, "selecting", count, "network") as bar:
            outcomes = run_jobs(_job, (setting,), jobs, bar)
    names = outcomes[0].path.input_names
    kept = np.array([np.isin(names, one.path.names(one.size)) for one in outcomes])
    frequencies = kept.mean(axis=0)
    subsets = tuple(one.path.subset(one.size) for one in outcomes)
    typical = int(np.abs(kept - frequencies).sum(axis=1).argmin())
    notes = outcomes[typical].notes + notes_on_table(rows, setting.blank)
    return Stability(names, frequencies, subsets), outcomes[typical]._replace(notes=notes)


def _job(setting: Setting, job: tuple[int, Any], runtime: Runtime) -> Choice:
    seed, given = job
    options = replace(setting.options, n_jobs=runtime.threads, verbose=0)
    # The networks fill the workers already, so the folds of each stay where it is.
    with parallel_config(backend="threading"):
        return _select(
            setting._replace(options=options, plan=replace(setting.plan, given=given)), seed
        )


def _select(setting: Setting, seed: int) -> Choice:
    rng, options = generator_for(seed), setting.options
    split = setting.plan.split(rng)
    ladder = Ladder.eliminating(setting.start(split, rng, delivers=False), options, rng)
    teacher, judge, part = ladder.start.teacher, ladder.promise.judge, split.searched
    outputs = teacher.reference.outputs(part.table)
    learned = has_learned(part.labels(teacher.top.target), outputs, options.loss, split, teacher)
    notes = notes_on_teacher(setting, learned, judge.measure, judge.full_performance)
    if (size := setting.least) is not None:
        ladder.challenge(size)
    else:
        step = ladder.fewest_inputs(1.0)
        size, verdict = len(step.present), ladder.promise.verdict(step.stage)
        notes += notes_on_size(ladder, size, None, verdict, None, len(part)) if learned else []
    return Choice(ladder.path(setting.plan), size, notes)


def _sides(rows: Rows, setting: Setting) -> list[Any]:
    """Each of a splitter's splits, the last first."""
    cv, plan = setting.options.cv, setting.plan
    if cv is None or isinstance(cv, Integral):
        return [plan.given]
    return [*given_splits(cv, plan.rows.table.source, rows.y, rows.cv_groups, plan.data)][::-1]
