"""Inputs' curves: learned with the network on a transfer set, and thinned to the corners that earn
their parameters. Steps and long tails cost a curve a corner or two, and a network many units."""

from dataclasses import replace

import numpy as np

from .. import _core
from .._base.types import Data, Floats, Indices, Runtime, Task, as_layers
from .._data.columns import Column, NumericColumn
from .._model.model import Model
from .._validation.row_errors import constant_errors
from .distillation import LONG, THOROUGH, Student, imitation_settings, watched_rows

_SEGMENTS = 20
# Beyond the rows, an end segment goes on only if it is at most this many times as steep as the
# whole curve.
_STEEPEST_END = 2.0
# A parameter must win back this many times the allowed loss, over the network's parameters.
_PRICE = 2.0


def with_curves(
    student: Student, real: int, most_loss: float, seed: int, runtime: Runtime
) -> Student:
    """Trained anew, with a curve for each clipped number that gains by one. The first ``real`` rows
    of the transfer set place the corners."""
    model, transfer = student
    columns = list(model.encoding.columns)
    for index, (column, at) in enumerate(zip(columns, model.encoding.starts, strict=False)):
        if isinstance(column, NumericColumn) and column.bounds and column.scale > 0:
            columns[index] = _half_ranked(column, column.numbers_of(transfer.features[:, at]), real)
    student = _with_columns(student, columns)
    student = trained(student, 2 * LONG, seed, runtime)
    return trained(thinned(student, most_loss, runtime), THOROUGH, seed, runtime)


def trained(student: Student, steps: int, seed: int, runtime: Runtime) -> Student:
    """The weights and the curves' heights, together."""
    (model, transfer), starts = student, student.model.encoding.starts
    features, corners, curves = transfer.features.copy(), {}, []
    for index, column in model.encoding.curved.items():
        at = int(starts[index])
        numbers, (low, high) = column.numbers_of(features[:, at]), column.corners[0, [0, -1]]
        corners[index] = knots, values = _among(column, numbers)
        # Raw units may be beyond float32, in which the core trains.
        features[:, at] = (numbers - low) / (high - low)
        curves.append((at, (knots - low) / (high - low), values))
    settings = imitation_settings(len(features), steps)
    task = Task(model.layers, transfer._replace(features=features), None, settings, seed)
    layers, heights = _core.train_with_curves(task, curves, runtime)
    columns = list(model.encoding.columns)
    for (index, (knots, _)), found in zip(corners.items(), heights, strict=True):
        columns[index] = _extended(model.encoding.curved[index], knots, np.array(found))
    return _with_columns(Student(replace(model, layers=as_layers(layers)), transfer), columns)


def thinned(student: Student, most_loss: float, runtime: Runtime) -> Student:
    """Each curve with the corners for which loss + price is least. Moving a feature by d is taken
    to lose d² times the square of the network's slope there."""
    model, rows = student.model, watched_rows(student.transfer)
    starts, columns = model.encoding.starts, list(model.encoding.columns)
    curved = model.encoding.curved
    if not curved:
        return student
    weights = _sensitivities(model, rows, starts[list(curved)], runtime)
    price = 2 * price_of_a_parameter(model, most_loss)
    for (index, column), own in zip(curved.items(), weights.T, strict=True):
        knots, values = _among(
            column, column.numbers_of(student.transfer.features[:, starts[index]])
        )
        numbers = column.numbers_of(rows.features[:, starts[index]])
        kept = _corners_kept(knots, values, numbers, own, price)
        columns[index] = _extended(column, knots[kept], values[kept])
    return _with_columns(student, columns)


def price_of_a_parameter(model: Model, most_loss: float) -> float:
    return _PRICE * most_loss / model.n_parameters


def straightened(student: Student) -> Student:
    columns = list(student.model.encoding.columns)
    for index, column in student.model.encoding.curved.items():
        columns[index] = replace(column, curve=())
    return _with_columns(student, columns)


def _with_columns(student: Student, columns: list[Column]) -> Student:
    old, transfer = student.model.encoding, student.transfer
    encoding = replace(old, columns=tuple(columns))
    features = encoding.rebent(transfer.features, old)
    return Student(replace(student.model, encoding=encoding), transfer._replace(features=features))


def _half_ranked(column: NumericColumn, numbers: Floats, real: int) -> NumericColumn:
    """A first curve, half way from the numbers to their ranks, with corners at quantiles."""
    ordered = np.sort(numbers[:real])
    knots = np.unique(ordered)
    if len(knots) < 3:
        return column
    if len(knots) > _SEGMENTS + 1:
        # The least value is often most of a column, as a count of 0 is.
        even = np.linspace(0, 1, _SEGMENTS)
        shares = (even + np.sin(even * np.pi / 2) ** 2) / 2  # denser in the tails
        knots = np.quantile(ordered[ordered > knots[0]], shares, method="nearest")
    knots = _spaced(np.r_[numbers.min(), ordered[0], knots, numbers.max()], column)
    if len(knots) < 3:
        return column
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    values = ranks / len(ordered) * 3**0.5 + (knots - column.offset) / column.scale
    at_rows = np.interp(ordered, knots, values)
    return _extended(column, knots, (values - at_rows.mean()) / at_rows.std())


def _spaced(knots: Floats, column: NumericColumn) -> Floats:
    """Far enough apart for int16 and float32 to tell, and rounded so that none is a row's own."""
    low, high = column.corners[0, [0, -1]]
    least = max((high - low) / 2**14, max(-low, high) / 2**20)
    digits = 1 - int(np.floor(np.log10(least)))
    kept: list[float] = []
    for knot in np.unique(knots).tolist():
        if not kept or knot - kept[-1] >= least:
            kept.append(round(knot, digits))
    return np.clip(kept, low, high)


def _among(column: NumericColumn, numbers: Floats) -> tuple[Floats, Floats]:
    """The curve's knots and features, without the ends that no row reaches."""
    x, slack = column.corners[0], np.ptp(column.corners[0]) / 2**15
    ends = _spaced(np.array([numbers.min(), numbers.max()]), column)
    knots = np.r_[ends[0], x[(x > ends[0] + slack) & (x < ends[-1] - slack)], ends[-1]]
    knots = knots if len(ends) > 1 else x
    return knots, (column.bent(knots) - column.offset) / column.scale


def _extended(column: NumericColumn, knots: Floats, values: Floats) -> NumericColumn:
    """The column through these points, and on to its bounds."""
    bounds, slopes = column.corners[0, [0, -1]], np.diff(values) / np.diff(knots)
    whole, x, y = np.ptp(values) / np.ptp(knots), knots.tolist(), values.tolist()
    for end, bound in zip((0, -1), bounds.tolist(), strict=True):
        is_near = abs(bound - x[end]) <= np.ptp(bounds) / 2**14
        if is_near or slopes[end] <= _STEEPEST_END * whole:
            x[end], y[end] = bound, y[end] + slopes[end] * (bound - x[end])
        else:
            at = len(x) if end else 0
            y.insert(at, y[end] + whole * (bound - x[end]))
            x.insert(at, bound)
    return column.through(np.array(x), np.array(y))


def _sensitivities(model: Model, rows: Data, features: Indices, runtime: Runtime) -> Floats:
    """(rows, features): the performance lost if one row's feature moves by 1, to second order."""
    slopes = _core.slopes(model.layers, rows.features, model.layers[0].weights[features], runtime)
    if rows.link == "identity":
        squares = (slopes**2).mean(axis=1)
    else:
        p = _core.predict(model.layers, rows.features, rows.link, runtime)[:, :, None]
        centres = (p * slopes).sum(axis=1, keepdims=True) if rows.link == "softmax" else 0.0
        curvatures = p if rows.link == "softmax" else p * (1 - p)
        total = np.average(constant_errors(rows, "")[:, 0], weights=rows.weights)
        squares = (curvatures * (slopes - centres) ** 2).sum(axis=1) / (2 * total or 1.0)
    weights = np.ones(len(squares)) if rows.weights is None else rows.weights
    return np.asarray(squares * (weights / weights.sum())[:, None])


def _corners_kept(
    knots: Floats, values: Floats, numbers: Floats, weights: Floats, price: float
) -> list[int]:
    """By dynamic programming. Each row's weight is shared between the knots on its two sides."""
    count, places = len(knots), np.interp(numbers, knots, np.arange(len(knots)))
    below = np.minimum(places.astype(np.intp), count - 2)
    masses = np.bincount(below, weights * (below + 1 - places), count)
    masses += np.bincount(below + 1, weights * (places - below), count)
    best: list[tuple[float, list[int]]] = [(0.0, [0])]
    for end in range(1, count):
        slopes = (values[end] - values[:end]) / (knots[end] - knots[:end])
        misses = values[end] + slopes[:, None] * (knots[:end] - knots[end]) - values[:end]
        losses = np.triu(misses**2 * masses[:end]).sum(axis=1)
        totals = losses + [total for total, _ in best]
        best.append((totals.min() + price, [*best[totals.argmin()][1], end]))
    return best[-1][1]
