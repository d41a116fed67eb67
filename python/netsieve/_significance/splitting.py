"""Which rows train, which are tested, and which of them depend on each other."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._base.checks import check_count
from .._base.types import Data, Indices
from .._validation.splits import clusters_of, deal

LEAST_ROWS = 20
LEAST_CLUSTERS = 5
_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """No row is tested twice, and a row of no weight is in no fold."""

    trains: list[Indices]
    tests: list[Indices]
    clusters: Indices  # for each row of the table; rows of different clusters are independent

    @classmethod
    def of(
        cls, data: Data, X: Any, y: Any, cv: Any, groups: Any, most: int, rng: np.random.Generator
    ) -> "Folds":
        """At most ``most`` rows are tested."""
        rows = len(data.targets)
        used = np.arange(rows) if data.weights is None else np.flatnonzero(data.weights)
        clusters = clusters_of(data)
        _check_enough(clusters[used])
        if cv is None or isinstance(cv, Integral):
            count = _FOLDS if cv is None else check_count("cv", cv, 2)
            seats = deal(data.rows(used), count, rng)
            splits = [(used[seats != k], used[seats == k]) for k in np.unique(seats)]
        else:
            splits = _given_splits(cv, X, y, groups, rows)
        is_open = np.zeros(rows, bool)
        is_open[used if len(used) <= most else rng.choice(used, most, replace=False)] = True
        trains, tests = [], []
        for train, test in splits:
            if len(fresh := test[is_open[test]]):
                is_open[fresh] = False
                # A splitter does not know of copies, and may have been told nothing of groups.
                trains.append(
                    np.intersect1d(train[~np.isin(clusters[train], clusters[fresh])], used)
                )
                tests.append(fresh)
        if not trains or min(map(len, trains)) < 2:
            raise ValueError(
                "cv leaves a fold no rows to train on, once those of the tested groups are left "
                "out; use a splitter that keeps groups whole, such as GroupKFold()"
            )
        tested = np.sort(np.concatenate(tests))
        if groups is None and _is_in_order(splits):
            # Neighbours in time depend on each other. With n rows, about 2·∛n stretches balance
            # the dependence that is lost at their ends against the doubt from having few.
            count = round(2 * len(tested) ** (1 / 3))
            clusters = np.searchsorted(tested, np.arange(rows)) * count // len(tested)
        _check_enough(clusters[tested])
        if not np.ptp(data.targets[tested], axis=0).any():
            raise ValueError("y is constant in the tested rows, so there is nothing to explain")
        return cls(trains, tests, clusters)

    @property
    def are_mutual(self) -> bool:
        """Whether some two folds each train on rows that the other tests."""
        owners = np.full(len(self.clusters), -1)
        for fold, test in enumerate(self.tests):
            owners[test] = fold
        sees = np.array([np.isin(range(len(self.tests)), owners[train]) for train in self.trains])
        return bool((sees & sees.T).any())


def _given_splits(cv: Any, X: Any, y: Any, groups: Any, rows: int) -> list[tuple[Indices, Indices]]:
    from sklearn.model_selection import check_cv

    needs_groups = "Group" in type(cv).__name__
    if needs_groups and groups is None:
        raise ValueError(f"{type(cv).__name__} needs each row's group in cv_groups")
    splitter = check_cv(cv)
    is_ours = type(splitter).__module__.startswith("sklearn.")  # the rest may want the groups
    pairs = splitter.split(X, y, groups if needs_groups or not is_ours else None)
    return [(np.arange(rows)[train], np.arange(rows)[test]) for train, test in pairs]


def _is_in_order(splits: list[tuple[Indices, Indices]]) -> bool:
    """Whether the splitter tests stretches of consecutive rows, as for rows in time order."""
    return all(np.ptp(test) + 1 == len(test) > 1 for _, test in splits if len(test))


def _check_enough(clusters: Indices) -> None:
    if len(clusters) < LEAST_ROWS:
        raise ValueError(f"{len(clusters)} row(s) can be tested, but a test needs {LEAST_ROWS}")
    if (count := len(np.unique(clusters))) < LEAST_CLUSTERS:
        raise ValueError(
            f"the rows form {count} independent group(s), but a test needs {LEAST_CLUSTERS}"
        )
