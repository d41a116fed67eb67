"""What a pipeline has made of the user's columns, and the first layer that does the same.

Each value that a supported step gives depends on one raw column alone, and is an affine function
of that column's features. So all the steps together fold into the first layer.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._base.types import Floats, Layer
from ..._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from ..._data.encoding import Encoding

# None is the key for a gap. An encoder that met both NaN and None has this key for the second.
SECOND_GAP = object()


@dataclass(frozen=True)
class Signal:
    """One column on its way through a pipeline, as a function of the raw value x in ``source``:
    ``special[x]`` if there is one, else ``level`` if it is set, else ``(x - offset) / scale``."""

    source: int
    special: Mapping[Any, Any] = field(default_factory=dict)
    level: float | None = None
    offset: float = 0.0
    scale: float = 1.0
    categories: tuple[Any, ...] = ()  # the values of x that an encoder knows
    strict: bool = False  # whether it refuses any other
    flags_number: bool = False  # whether it marks the gaps of a column of numbers

    @property
    def is_raw(self) -> bool:
        """Whether nothing but an imputer has acted on it."""
        return self.level is None and (self.offset, self.scale) == (0, 1)

    def scaled(self, offset: float, scale: float) -> "Signal":
        """``(self - offset) / scale``."""
        special = {x: (float(value) - offset) / scale for x, value in self.special.items()}
        if self.level is not None or math.isinf(scale):
            return replace(self, special=special, level=((self.level or 0.0) - offset) / scale)
        offset, scale = self.offset + offset * self.scale, self.scale * scale
        return replace(self, special=special, offset=offset, scale=scale)

    def filled(self, missing: Any, fill: Any) -> "Signal":
        """With ``fill`` wherever it holds ``missing``, which is None for a gap."""
        if self.level is not None:
            return self
        special = {x: fill if value == missing else value for x, value in self.special.items()}
        return replace(self, special={missing: fill, **special})

    def indicator(self, missing: Any) -> "Signal":
        """1 wherever it holds ``missing``."""
        flagged = self.level is None and missing not in self.special
        earlier = {x: 1.0 for x, value in self.special.items() if value == missing}
        return Signal(self.source, earlier | ({missing: 1.0} if flagged else {}), level=0.0)

    def at(self, x: Any) -> float:
        if x in self.special:
            return float(self.special[x])
        return (float(x) - self.offset) / self.scale if self.level is None else self.level


def fold(signals: Sequence[Signal], first: Layer, raw: Encoding) -> tuple[Encoding, Layer]:
    """The encoding of the raw columns, and the layer on it that equals ``first`` on the signals."""
    uses: list[list[int]] = [[] for _ in raw.columns]
    for index, signal in enumerate(signals):
        uses[signal.source].append(index)
    columns, blocks, bias = [], [], first.bias.copy()
    for name, indices in zip(raw.names, uses, strict=True):
        column, block, shift = _fold_column(
            name, [signals[index] for index in indices], first.weights[indices]
        )
        columns.append(column)
        blocks.append(block)
        bias += shift
    layer = first._replace(weights=np.vstack(blocks), bias=bias)
    return Encoding(tuple(columns), raw.named), layer


def _fold_column(name: str, uses: list[Signal], weights: Floats) -> tuple[Column, Floats, Floats]:
    """The column, its features' weights and its share of the bias."""
    numbers = [use for use in uses if use.level is None]
    if numbers and not any(use.strict for use in uses):
        return _fold_numeric(name, numbers, uses, weights)
    levels = np.array([use.level or 0.0 for use in uses])
    categories = _categories(uses)
    if not categories:
        return IgnoredColumn(name), weights[:0], levels @ weights
    if categories == [None] and any(use.flags_number for use in uses):
        # Only the gaps count, but the column still holds numbers.
        jumps = np.array([use.at(None) for use in uses]) - levels
        block = np.array([0 * jumps, jumps]) @ weights
        return NumericColumn(name, fill=0.0, flags_gaps=True), block, levels @ weights
    return _fold_categorical(name, categories, uses, weights)


def _fold_categorical(
    name: str, categories: list[Any], uses: list[Signal], weights: Floats
) -> tuple[Column, Floats, Floats]:
    levels = np.array([use.level or 0.0 for use in uses])
    codes = {x: code for code, x in enumerate(categories)}
    block = np.zeros((len(codes), weights.shape[1]))
    for use, level, row in zip(uses, levels, weights, strict=True):
        for x in categories if use.level is None else use.special.keys() & codes.keys():
            block[codes[x]] += (use.at(x) - level) * row
    if SECOND_GAP in codes:
        if not np.array_equal(block[codes[SECOND_GAP]], block[codes[None]]):
            raise ValueError(
                f"cannot import OneHotEncoder: it tells None from NaN in column {name!r}, but a "
                "network has one kind of gap; refit with one of the two"
            )
        block = np.delete(block, codes[SECOND_GAP], axis=0)
        categories.remove(SECOND_GAP)
    unseen = None
    if not any(use.strict for use in uses):
        # Unseen values share the feature of a dropped or infrequent category that they equal, so
        # that they follow it when the weights are refitted.
        special = {x for use in uses for x in use.special}
        twin = next((code for code, x in enumerate(categories) if x not in special), None)
        unseen = tuple(float(code == twin) for code in range(len(categories)))
    return CategoricalColumn(name, tuple(categories), unseen), block, levels @ weights


def _categories(uses: list[Signal]) -> list[Any]:
    """The values that some use tells apart, and that none refuses."""
    # An encoder's signals share one tuple, which is read once.
    encoders = {id(use.categories): use for use in uses}.values()
    known = [x for use in encoders for x in use.categories]
    known = list(dict.fromkeys(known + [x for use in uses for x in use.special]))
    for allowed in (set(use.categories) for use in encoders if use.strict):
        known = [x for x in known if x in allowed]
    if any(use.level is None and None not in use.special for use in uses):
        return [x for x in known if x is not None]
    return known


def _fold_numeric(
    name: str, numbers: list[Signal], uses: list[Signal], weights: Floats
) -> tuple[Column, Floats, Floats]:
    if any(use.categories for use in uses):
        raise ValueError(
            f"cannot import column {name!r}, which is used both as a number and by a OneHotEncoder "
            "that accepts unknown values; set handle_unknown='error', or copy the column"
        )
    if marks := [x for use in uses for x in use.special if x is not None]:
        raise ValueError(
            f"cannot import SimpleImputer(missing_values={marks[0]!r}) on the numeric column "
            f"{name!r}; mark its gaps as NaN"
        )
    main = numbers[0]
    slopes = [main.scale / use.scale if use.level is None else 0.0 for use in uses]
    rows, fill = [slopes], None
    intercepts = [replace(use, special={}).at(main.offset) for use in uses]
    if all(None in use.special for use in numbers):
        fill = main.at(None) * main.scale + main.offset
        # What each use gives at a gap, beyond what it gives at the fill.
        jumps = [
            0.0 if use is main else use.at(None) - replace(use, special={}).at(fill) for use in uses
        ]
        rows += [jumps] if any(jumps) else []
    column = NumericColumn(name, main.offset, main.scale, fill, flags_gaps=len(rows) == 2)
    return column, np.array(rows) @ weights, np.array(intercepts) @ weights
