"""The encoding and first layer that do what a model does to its columns.

Each signal depends on one raw column alone, and is an affine function of that column's features.
So all of them together fold into the first layer.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import Floats, Layer
from .._data.columns import CategoricalColumn, Column, IgnoredColumn, NumericColumn
from .._data.encoding import Encoding
from .signals import SECOND_GAP, UNBOUNDED, Signal, Source


def fold(
    signals: Sequence[Signal], first: Layer, sources: Sequence[Source], named: bool
) -> tuple[Encoding, Layer]:
    """The encoding of the raw columns, and the layer on it that equals ``first`` on the signals."""
    uses: dict[Source, list[int]] = {source: [] for source in sources}
    for index, signal in enumerate(signals):
        uses[signal.source].append(index)
    columns, blocks, bias = [], [first.weights[:0]], first.bias.copy()
    for source, indices in uses.items():
        column, block, shift = _fold_column(
            source.name, [signals[index] for index in indices], first.weights[indices]
        )
        columns.append(column)
        blocks.append(block)
        bias += shift
    layer = first._replace(weights=np.vstack(blocks), bias=bias)
    return Encoding(tuple(columns), named), layer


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
        keys = categories if use.level is None else [x for x in use.special if x in codes]
        block[[codes[x] for x in keys]] += np.outer([use.at(x) - level for x in keys], row)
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
            f"cannot import the numeric column {name!r}, in which {marks[0]!r} has a meaning of "
            "its own, as by SimpleImputer(missing_values=...); mark its gaps as NaN"
        )
    main = numbers[0]
    bounds = _shared_bounds(name, numbers)
    rows, fill = [[main.scale / use.scale if use.level is None else 0.0 for use in uses]], None
    intercepts = [
        (main.offset - use.offset) / use.scale if use.level is None else use.level for use in uses
    ]
    if all(None in use.special for use in numbers):
        fill = main.at(None) * main.scale + main.offset
        # What each use gives at a gap, beyond what it gives at the fill. Rounding makes no jump.
        pairs = [(use.at(None), use.usual(fill)) for use in uses]
        slack = 1e-15 * (1 + abs(fill / main.scale) + abs(main.offset / main.scale))
        jumps = [
            0.0 if use is main and abs(a - b) <= 4 * slack else a - b
            for use, (a, b) in zip(uses, pairs, strict=True)
        ]
        rows += [jumps] if any(jumps) else []
    column = NumericColumn(name, main.offset, main.scale, fill, len(rows) == 2, bounds)
    return column, np.array(rows) @ weights, np.array(intercepts) @ weights


def _shared_bounds(name: str, numbers: list[Signal]) -> tuple[float, float] | None:
    bounds = numbers[0].bounds
    ends = (pair for use in numbers for pair in zip(use.bounds, bounds, strict=True))
    if not all(math.isclose(a, b, abs_tol=1e-12 * abs(numbers[0].scale)) for a, b in ends):
        raise ValueError(
            f"cannot import column {name!r}, which is used twice and clipped to different ranges; "
            "copy the column, or fit without clipping"
        )
    if bounds != UNBOUNDED and not all(map(math.isfinite, bounds)):
        raise ValueError(f"cannot import column {name!r}, which is clipped on one side only")
    return None if bounds == UNBOUNDED else bounds
