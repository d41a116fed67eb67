"""Which rows train, which are tested, and which of them depend on each other."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._base.checks import check_count
from .._base.types import Data, Indices
from .._validation.grouping import Grouping
from .._validation.splits import FOLDS, clusters_of, deal, given_splits, sample_rows
from .._validation.times import stretches

LEAST_ROWS = 20
LEAST_CLUSTERS = 5


@dataclass(frozen=True)
class Folds:
    """No row is tested twice, and a row of no weight is in no fold."""

    trains: list[Indices]
    tests: list[Indices]
    together: Indices  # for each row of the table: what no split parts
    clusters: Indices  # likewise: rows of different clusters are independent
    is_in_time: bool  # whether those are stretches, numbered in their order

    @classmethod
    def of(
        cls,
        data: Data,
        grouping: Grouping,
        X: Any,
        y: Any,
        cv: Any,
        groups: Any,
        most: int,
        rng: np.random.Generator,
    ) -> "Folds":
        """At most ``most`` rows are tested."""
        used, times = data.counted, grouping.times
        _check_enough(clusters_of(data)[used])
        if cv is None or isinstance(cv, Integral):
            count = FOLDS if cv is None else check_count("cv", cv, 2)
            seats = deal(data._replace(features=data.targets).rows(used), count, rng)
            splits = [(used[seats != k], used[seats == k]) for k in np.unique(seats)]
        else:
            splits = list(given_splits(cv, X, y, groups, data))
            if groups is None and _is_in_order(splits, used):
                grouping = grouping.in_order(len(data.targets))
                times, data = grouping.times, data._replace(clusters=grouping.clusters)
        is_open = np.isin(np.arange(len(data.targets)), sample_rows(data, most, rng))
        trains, tests = [], []
        for train, test in splits:
            if len(fresh := test[is_open[test]]):
                is_open[fresh] = False
                trains.append(train)
                tests.append(fresh)
        if not trains or min(map(len, trains)) < 2:
            raise ValueError("cv leaves a fold no rows to train on, or none to test")
        tested, together = np.concatenate(tests), clusters_of(data)
        clusters = clusters_of(data._replace(clusters=grouping.for_new_subjects().clusters))
        if times is not None:
            # Neighbours in time depend on each other. With n rows, about 2·∛n stretches balance
            # the dependence that is lost at their ends against the doubt from having few.
            clusters[tested] = stretches(times[tested], round(2 * len(tested) ** (1 / 3)))
        _check_enough(clusters[tested])
        if not np.ptp(data.targets[tested], axis=0).any():
            raise ValueError("y is constant in the tested rows, so there is nothing to explain")
        return cls(trains, tests, together, clusters, times is not None)

    @property
    def are_mutual(self) -> bool:
        """Whether some two folds each train on rows that the other tests."""
        owners = np.full(len(self.clusters), -1)
        for fold, test in enumerate(self.tests):
            owners[test] = fold
        sees = np.array([np.isin(range(len(self.tests)), owners[train]) for train in self.trains])
        return bool((sees & sees.T).any())


def _is_in_order(splits: list[tuple[Indices, Indices]], used: Indices) -> bool:
    """Whether the splitter tests stretches of consecutive rows, as for rows in time order."""
    places = (np.searchsorted(used, test) for _, test in splits if len(test))
    return all(np.ptp(own) + 1 == len(own) > 1 for own in places)


def _check_enough(clusters: Indices) -> None:
    if len(clusters) < LEAST_ROWS:
        raise ValueError(f"{len(clusters)} row(s) can be tested, but a test needs {LEAST_ROWS}")
    if (count := len(np.unique(clusters))) < LEAST_CLUSTERS:
        raise ValueError(
            f"the rows form {count} independent group(s), but a test needs {LEAST_CLUSTERS}"
        )
