"""The user's rows, and parts of them."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._base.types import Data, Floats, Indices
from .._data.encoding import Encoding
from .._data.rows import encode, weights_of
from .._data.table import Table
from .._data.targets import Target
from .grouping import find_grouping
from .splits import clusters_of


class Encodes(Protocol):
    @property
    def encoding(self) -> Encoding: ...
    @property
    def target(self) -> Target: ...


@dataclass(frozen=True)
class Rows:
    """As they were given."""

    X: Any
    y: Any
    sample_weight: Any = None
    validation_data: Any = None
    cv_groups: Any = None


@dataclass(frozen=True, eq=False)
class Part:
    table: Table
    y: Any
    weights: Floats | None
    positions: Indices  # in X, or in the X of validation_data
    clusters: Indices  # shared by the rows that are not independent

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Indices) -> "Part":
        y = getattr(self.y, "iloc", self.y if hasattr(self.y, "columns") else np.asarray(self.y))
        weights = None if self.weights is None else self.weights[rows]
        return Part(
            self.table.take(rows), y[rows], weights, self.positions[rows], self.clusters[rows]
        )

    def labels(self, target: Target) -> Data:
        """The rows without their features."""
        targets = np.ascontiguousarray(target.encode(self.y))
        return Data(targets[:, :0], targets, self.weights, target.link, self.clusters)

    def encoded_for(self, model: Encodes) -> Data:
        features = model.encoding.transform(self.table, warn=False)
        return self.labels(model.target)._replace(features=features)


def given_part(validation_data: Any, model: Encodes) -> Part:
    """The rows that have weight. Their clusters only widen intervals."""
    if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
        raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
    X, y, given = (*validation_data, None)[:3]
    try:
        table = Table.of(X)
        rows, weights = (
            np.arange(table.n_rows),
            weights_of(table, y, given, model.target.link != "identity"),
        )
        part = Part(table, y, weights, rows, rows)
        part = part if weights is None else part.take(np.flatnonzero(weights))
        data = encode(model.encoding, model.target, part.table, part.y, part.weights, warn=True)
    except ValueError as error:
        raise ValueError(f"in validation_data: {error}") from None
    grouping = find_grouping(part.table, model.encoding, data)
    return replace(part, clusters=clusters_of(data._replace(clusters=grouping.clusters)))
