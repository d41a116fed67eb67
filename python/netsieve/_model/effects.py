"""Accumulated local effects (Apley and Zhu, 2020).

Each row is moved only across its own narrow bin of one input. The mean changes of the prediction
are summed from bin to bin, so the model is asked only about rows close to real ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base.types import Floats, Indices, Runtime
from .._data.columns import CategoricalColumn, NumericColumn
from .._data.table import Table
from .._data.targets import Labels
from .._plots.effects import Curve
from .model import Model

BINS = 40
MOST_ROWS = 10_000
MISSING, OTHER = "(missing)", "(other)"


def output_labels(model: Model) -> tuple[str, ...]:
    """What each column of a curve's effects is an effect on."""
    target = model.target
    if isinstance(target, Labels):
        classes = target.classes.tolist()
        return tuple(f"P({label})" for label in classes[target.is_binary :])
    return target.names or (
        ("y",) if target.width == 1 else tuple(map("y{}".format, range(target.width)))
    )


def local_effects(
    model: Model,
    X: Any,
    runtime: Runtime,
    columns: Iterable[int] | None = None,
    weights: Floats | None = None,
    n_bins: int = BINS,
    max_rows: int = MOST_ROWS,
    predict: Callable[[Floats], Floats] | None = None,
) -> list[Curve]:
    """A curve for each of these columns of the model that gives a feature; by default for all.
    ``predict`` takes the place of its layers."""
    table, encoding = Table.of(X), model.encoding
    weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
    chosen = np.flatnonzero(weights)
    if len(chosen) > max_rows:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, max_rows, replace=False))
    table = table.take(chosen)
    quiet, shares = Runtime(runtime.threads), weights[chosen] / weights[chosen].sum()
    predict = predict or (lambda own: _core.predict(model.layers, own, model.target.link, quiet))
    rows = _Rows(model, encoding.transform(table), shares, predict)
    positions, curves = encoding.locate(table), []
    for index in range(len(positions)) if columns is None else columns:
        column, position = encoding.columns[index], positions[index]
        own = slice(*encoding.starts[index : index + 2])
        if isinstance(column, NumericColumn) and position is not None:
            values = column.numbers(table.values(position))
            curves.append(_numeric_curve(rows, column, own, values, n_bins))
        elif isinstance(column, CategoricalColumn):
            curves.append(_categorical_curve(rows, column, own))
        if runtime.advance:
            runtime.advance(1)
    return curves


def strongest_first(curves: Iterable[Curve]) -> list[Curve]:
    """By the spread of the effects, in which each output counts alike whatever its unit."""
    listed = list(curves)
    totals = np.maximum(sum(curve.spread for curve in listed), np.finfo(float).tiny)
    return sorted(listed, key=lambda curve: -(curve.spread / totals).sum())


@dataclass(frozen=True)
class _Rows:
    model: Model
    features: Floats
    shares: Floats  # each row's weight; they sum to 1
    predict: Callable[[Floats], Floats]

    def change(self, rows: Indices, own: slice, before: Floats, after: Floats) -> Floats:
        """(rows, outputs): how the predictions move as the features ``own`` are replaced."""
        features, target, ends = self.features[rows], self.model.target, []
        for replacement in (before, after):
            features[:, own] = replacement
            outputs = self.predict(features)
            if not isinstance(target, Labels):
                outputs = target.decode(outputs).reshape(len(rows), -1)
            elif target.is_binary:
                outputs = outputs[:, -1:]
            ends.append(outputs)
        change: Floats = ends[1] - ends[0]
        return change

    def accumulated(self, rows: Indices, steps: Indices, changes: Floats) -> Floats:
        """Zero, and then the running sum of each step's mean change. No step is without rows."""
        shares = self.shares[rows]
        sums = np.column_stack([np.bincount(steps, shares * change) for change in changes.T])
        means = sums / np.bincount(steps, shares)[:, None]
        return np.vstack([np.zeros(means.shape[1]), means.cumsum(axis=0)])

    def centred(self, effects: Floats, at_rows: Floats) -> tuple[Floats, Floats]:
        """The effects less their mean over the rows, and their standard deviation there."""
        mean = np.average(at_rows, 0, self.shares)
        return effects - mean, np.sqrt(np.average((at_rows - mean) ** 2, 0, self.shares))

    @property
    def nothing(self) -> Floats:
        return np.zeros((1, len(output_labels(self.model))))


def _numeric_curve(
    rows: _Rows, column: NumericColumn, own: slice, values: Floats, n_bins: int
) -> Curve:
    def encoded(numbers: Any) -> Floats:
        features = np.empty((len(numbers), column.width))
        column.encode(np.asarray(numbers), features)
        return features

    gaps, present = np.flatnonzero(np.isnan(values)), np.flatnonzero(~np.isnan(values))
    if not len(present):
        return Curve(
            column.name, np.empty(0), (MISSING,), rows.nothing, np.ones(1), rows.nothing[0]
        )
    edges = _edges(values[present], rows.shares[present], n_bins)
    points, effects = np.searchsorted(edges, values[present]), rows.nothing
    if len(edges) > 1:
        bins, ends = np.maximum(points - 1, 0), encoded(edges)
        changes = rows.change(present, own, ends[bins], ends[bins + 1])
        effects = rows.accumulated(present, bins, changes)
    at_rows = np.column_stack([np.interp(values, edges, effect) for effect in effects.T])
    shares = np.bincount(points, rows.shares[present]).astype(np.float64)
    if len(gaps):
        # A gap is one more step, from the edge nearest to the value that fills it.
        nearest = np.abs(edges - (column.fill or 0.0)).argmin()
        changes = rows.change(gaps, own, encoded([edges[nearest]]), encoded([np.nan]))
        at_rows[gaps] = effects[nearest] + np.average(changes, 0, rows.shares[gaps])
        effects = np.vstack([effects, at_rows[gaps[0]]])
        shares = np.append(shares, rows.shares[gaps].sum())
    effects, spread = rows.centred(effects, at_rows)
    return Curve(column.name, edges, (MISSING,) if len(gaps) else (), effects, shares, spread)


def _edges(values: Floats, shares: Floats, n_bins: int) -> Floats:
    """Values that occur, from the least to the greatest, with equal weight between them."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    below = np.bincount(codes, shares).cumsum()
    # The margin keeps rounding from deciding a quantile that falls exactly on a value.
    inner = np.searchsorted(below, below[-1] * (np.arange(1, n_bins) / n_bins - 1e-12))
    return distinct.take(sorted({0, *inner, len(distinct) - 1}))


def _categorical_curve(rows: _Rows, column: CategoricalColumn, own: slice) -> Curve:
    """Categories are put in a line, with those whose rows are alike side by side. Each step is
    measured on the rows of the two categories that it joins."""
    flags = rows.features[:, own]
    codes = np.where(flags.max(axis=1) == 1, flags.argmax(axis=1), column.width)
    levels, examples, codes = np.unique(codes, return_index=True, return_inverse=True)
    shares, effects = np.bincount(codes, rows.shares).astype(np.float64), rows.nothing
    if len(levels) > 1:
        order = _by_likeness(np.delete(rows.features, own, axis=1), codes, rows.shares)
        ranks, ends = np.argsort(order), flags[examples[order]]
        places = ranks[codes]
        rising, falling = np.flatnonzero(places < len(levels) - 1), np.flatnonzero(places > 0)
        moved, steps = np.append(rising, falling), np.append(places[rising], places[falling] - 1)
        changes = rows.change(moved, own, ends[steps], ends[steps + 1])
        effects = rows.accumulated(moved, steps, changes)[ranks]
    names = [*(MISSING if item is None else str(item) for item in column.categories), OTHER]
    effects, spread = rows.centred(effects, effects[codes])
    return Curve(column.name, np.empty(0), tuple(names[i] for i in levels), effects, shares, spread)


def _by_likeness(others: Floats, codes: Indices, shares: Floats) -> Indices:
    """The categories along the first principal axis of their mean rows."""
    totals = np.bincount(codes, shares)
    if not others.size:
        return np.arange(len(totals))
    means = np.column_stack([np.bincount(codes, shares * other) / totals for other in others.T])
    means -= totals @ means
    axis = np.linalg.svd(means * np.sqrt(totals)[:, None], full_matrices=False)[2][0]
    return np.argsort(means @ axis, kind="stable")
