"""Times netsieve beside a peer: on the same cores, alternating, with medians."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Comparison:
    """One piece of work, done by both sides."""

    work: str
    peer: str
    ours: Callable[[], Any]
    # Takes the number of jobs, 1 or 2.
    theirs: Callable[[int], Any]
    # From our answer and theirs: a few words on their quality, and whether ours is as good.
    judge: Callable[[Any, Any], tuple[str, bool]]
    rounds: int = 5


@dataclass(frozen=True)
class Outcome:
    """Median seconds of each side, with the number of jobs that suited the peer."""

    ours: float
    theirs: float
    jobs: int
    quality: str
    is_as_good: bool


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = work(*arguments)
    return time.perf_counter() - start, answer


def compare(comparison: Comparison) -> Outcome:
    ours: list[float] = []
    theirs: dict[int, list[float]] = {1: [], 2: []}
    comparison.ours()  # our modules load at their first use, and the peers' have loaded
    for _ in range(comparison.rounds):
        for jobs, times in theirs.items():
            seconds, their_answer = timed(comparison.theirs, jobs)
            times.append(seconds)
            # BLAS and OpenMP workers spin for a while after a call, on the cores that we need.
            time.sleep(0.25)
            seconds, our_answer = timed(comparison.ours)
            ours.append(seconds)
    best, jobs = min((statistics.median(times), jobs) for jobs, times in theirs.items())
    quality, is_as_good = comparison.judge(our_answer, their_answer)
    return Outcome(statistics.median(ours), best, jobs, quality, is_as_good)
