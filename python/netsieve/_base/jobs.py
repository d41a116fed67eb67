"""Independent jobs through joblib: on threads by default, and on a cluster if one is set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed

from .types import Runtime
from .warning import sharing_warnings

_Outcome = TypeVar("_Outcome")


@dataclass
class _Signal:
    """Threads cannot be interrupted, so each job looks here whenever the core reports a step."""

    stopped: bool = False

    def check(self, steps: int) -> None:
        if self.stopped:
            raise InterruptedError


def run_jobs(
    work: Callable[..., _Outcome], shared: Sequence[Any], jobs: Sequence[Any], runtime: Runtime
) -> list[_Outcome]:
    """``work(*shared, job, runtime)`` for each job, in order. Progress counts the jobs.

    Dask sends an argument once for all jobs if it is an array or a frame, and not if it is inside
    another object, so ``shared`` should hold the tables themselves.
    """
    signal = _Signal()
    each = Runtime(max(1, runtime.threads // len(jobs)), signal.check)
    call = delayed(sharing_warnings(work))
    calls = (call(*shared, job, each) for job in jobs)
    try:
        workers = min(runtime.threads, len(jobs))
        return list(Parallel(workers, prefer="threads")(_counted(calls, runtime)))
    finally:
        signal.stopped = True


def _counted(calls: Iterable[Any], runtime: Runtime) -> Iterator[Any]:
    """Counts the jobs as joblib takes them, which every backend allows."""
    for call in calls:
        yield call
        if runtime.advance:
            runtime.advance(1)
