"""Where the generated code keeps its values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Floats, Indices
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding


class Run(NamedTuple):
    """Numeric columns that one loop reads, as they all fill gaps or not, clip or not, and have a
    curve or not."""

    columns: dict[int, NumericColumn]
    slot: int
    fills: bool
    clips: bool
    bends: bool

    @property
    def is_contiguous(self) -> bool:
        return max(self.columns) - min(self.columns) < len(self.columns)


class Layout(NamedTuple):
    """The features' slots in the first buffer: the runs, the gaps' flags, then the categories."""

    runs: list[Run]
    flagged: list[tuple[int, int]]  # a column's index, and its slot
    categorical: list[tuple[int, CategoricalColumn, int]]
    order: Indices  # the feature in each slot

    @classmethod
    def of(cls, encoding: Encoding) -> "Layout":
        kinds: dict[tuple[bool, bool, bool], dict[int, NumericColumn]] = {}
        for index, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn):
                kind = column.fill is not None, column.bounds is not None, bool(column.curve)
                kinds.setdefault(kind, {})[index] = column
        runs, flagged, categorical, order = [], [], [], list[int]()
        for kind, columns in kinds.items():
            runs.append(Run(columns, len(order), *kind))
            order += [encoding.starts[index] for index in columns]
        for index, column in enumerate(encoding.columns):
            if isinstance(column, NumericColumn) and column.flags_gaps:
                flagged.append((index, len(order)))
                order.append(encoding.starts[index] + 1)
        for index, column in enumerate(encoding.columns):
            if isinstance(column, CategoricalColumn):
                categorical.append((index, column, len(order)))
                order += encoding.features_of([index]).tolist()
        return cls(runs, flagged, categorical, np.array(order, np.intp))


def buffer_sizes(widths: Sequence[int]) -> dict[str, int]:
    """Stages write to the two buffers in turn. These are the widths that they write."""
    sizes = {"a": max(widths[::2], default=0), "b": max(widths[1::2], default=0)}
    return {name: size for name, size in sizes.items() if size}


def is_diagonal(weights: Floats) -> bool:
    """Whether an RBF network's first layer only scales each feature."""
    return (
        len(weights) == weights.shape[1] > 0 and not (weights - np.diag(weights.diagonal())).any()
    )
