"""The user's inputs: each is one column, or a group of columns that leave together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._base.checks import check_number, suggestion
from .._base.pickling import part
from .._base.types import Floats, Indices
from .encoding import Encoding

# Several copies of the features' covariance matrix are held: 0.8 GB each at this size.
MOST_FEATURES = 10_000


def check_width(features: int) -> None:
    if features > MOST_FEATURES:
        raise ValueError(
            f"X has {features:,} features once it is encoded, and the limit for choosing inputs "
            f"is {MOST_FEATURES:,}; give fewer columns"
        )


@part
@dataclass(frozen=True, eq=False)
class Inputs:
    """In the order of their first columns."""

    names: tuple[str, ...]
    columns: tuple[tuple[int, ...], ...]
    features: tuple[Indices, ...]
    mandatory: frozenset[int]
    costs: Floats | None

    @classmethod
    def of(
        cls, encoding: Encoding, groups: Any = None, keep: Any = None, costs: Any = None
    ) -> "Inputs":
        check_width(encoding.width)
        members = _members(encoding.names, groups)
        names, columns = tuple(members), tuple(members.values())
        owners = {column: index for index, group in enumerate(columns) for column in group}

        def owner(argument: str, key: Any) -> int:
            if isinstance(key, str) and key in members:
                return names.index(key)
            return owners[find_column(argument, key, encoding.names)]

        mandatory = frozenset(owner("keep", key) for key in as_list("keep", keep))
        prices = None if costs is None else _prices(costs, members, encoding.names)
        return cls(names, columns, tuple(map(encoding.features_of, columns)), mandatory, prices)

    def __len__(self) -> int:
        return len(self.names)

    def columns_of(self, inputs: Iterable[int]) -> Indices:
        return np.array(sorted(c for index in inputs for c in self.columns[index]), np.intp)

    def features_of(self, inputs: Iterable[int]) -> Indices:
        parts = [self.features[index] for index in inputs]
        return np.sort(np.concatenate([np.empty(0, np.intp), *parts]))

    def preference(self, index: int) -> tuple[float, int, int]:
        """Of two that do the same work, the lesser is kept: the cheaper, then the one with fewer
        features, then the earlier."""
        return self.cost_of([index]), len(self.features[index]), index

    def cost_of(self, inputs: Iterable[int]) -> float:
        chosen = sorted(inputs)
        return float(len(chosen) if self.costs is None else self.costs[chosen].sum())


def _members(column_names: tuple[str, ...], groups: Any) -> dict[str, tuple[int, ...]]:
    """Each input's name and columns. A group without a name is called "a+b"."""
    if isinstance(groups, Mapping):
        entries = [(str(name), keys) for name, keys in groups.items()]
    else:
        entries = [("", keys) for keys in as_list("groups", groups)]
        if any(isinstance(keys, str | Integral) for _, keys in entries):
            raise TypeError('groups must map names to columns, as in {"wind": ["u", "v"]}')
    grouped: dict[int, tuple[str, tuple[int, ...]]] = {}
    for name, keys in entries:
        columns = sorted(
            {find_column("groups", key, column_names) for key in as_list("groups", keys)}
        )
        if not columns:
            raise ValueError(f"group {name!r} in groups is empty")
        group = (name or "+".join(column_names[column] for column in columns), tuple(columns))
        for column in columns:
            if column in grouped:
                raise ValueError(f"column {column_names[column]!r} is in two groups")
            grouped[column] = group
    members: dict[str, tuple[int, ...]] = {}
    for column, column_name in enumerate(column_names):
        name, together = grouped.get(column, (column_name, (column,)))
        if members.setdefault(name, together) != together:
            raise ValueError(f"group {name!r} has the name of a column outside it; rename it")
    return members


def _prices(costs: Any, members: dict[str, tuple[int, ...]], names: tuple[str, ...]) -> Floats:
    """A group has its own price, or else its columns' sum. Whatever has no price costs 1."""
    of_groups, of_columns = {}, {}
    for key, given in _by_key(costs, names).items():
        cost = check_number(f"costs[{key!r}]", given, strict=True)
        if hasattr(costs, "items") and isinstance(key, str) and key in members:
            of_groups[key] = cost
        else:
            of_columns[find_column("costs", key, names)] = cost
    prices = []
    for name, columns in members.items():
        is_itemised = any(column in of_columns for column in columns)
        if is_itemised and name in of_groups:
            raise ValueError(f"costs prices both the group {name!r} and a column in it; give one")
        itemised = sum(of_columns.get(column, 1.0) for column in columns)
        prices.append(itemised if is_itemised else of_groups.get(name, 1.0))
    return np.array(prices)


def as_list(argument: str, keys: Any) -> list[Any]:
    if keys is None or isinstance(keys, str | Integral):
        return [] if keys is None else [keys]
    if not isinstance(keys, Iterable):
        raise TypeError(f"{argument} must list column names or indices, got {keys!r}")
    return list(keys)


def _by_key(costs: Any, names: tuple[str, ...]) -> dict[Any, Any]:
    if hasattr(costs, "items"):
        return dict(costs.items())
    listed = as_list("costs", costs)
    if len(listed) != len(names):
        raise ValueError(f"costs has {len(listed)} entries, but X has {len(names)} columns")
    return dict(zip(names, listed, strict=True))


def find_column(argument: str, key: Any, names: tuple[str, ...]) -> int:
    if isinstance(key, str):
        if key not in names:
            raise ValueError(
                f"{argument} names {key!r}, which is no column{suggestion(key, names)}"
            )
        return names.index(key)
    if isinstance(key, bool | np.bool_) or not isinstance(key, Integral):
        raise TypeError(f"{argument} takes column names or indices, got {key!r}")
    is_index = -len(names) <= int(key) < len(names)
    if str(key) in names:
        if is_index and names[int(key)] != str(key):
            raise ValueError(
                f"{argument} holds {key}, which is one column's label and another's index; "
                f"write '{key}' or {names[int(key)]!r}"
            )
        return names.index(str(key))
    if not is_index:
        raise ValueError(f"{argument} holds the index {key}, but X has {len(names)} columns")
    return int(key) % len(names)
