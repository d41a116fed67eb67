"""Tensors that depend on a model's inputs, and the operations of a dense chain on them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Indices
from ..signals import Signal, Source
from .activations import as_codes, settled
from .arithmetic import FUNCTIONS, applied, squared_distances, standardized
from .columns import MOST_CODES, as_value, embedded, signals_of
from .values import NoChain, Probabilities, Value, joined

_MIXED_ROWS = "its output for one row depends on the other rows, or on chance"


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor for a batch of ``rows``. An element that holds ``value[j]`` of row r has
    ``r * value.width + j`` in ``layout``."""

    value: Value
    layout: Indices
    rows: int

    @classmethod
    def of(cls, sources: Sequence[Source], shape: Sequence[int]) -> "Traced":
        """An input, whose first axis runs over the rows."""
        layout = np.arange(math.prod(shape)).reshape(shape)
        return cls(as_value(list(map(Signal, sources))), layout, shape[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    def laid_out(self, layout: NDArray[Any]) -> "Traced":
        return replace(self, layout=layout)

    def flat(self) -> Value:
        """One row's values, in the tensor's order."""
        return _runs(self.laid_out(self.layout[..., None]))[0]


def _owners(tensor: Traced) -> Indices:
    return tensor.layout // max(tensor.value.width, 1)


def _grouped(owners: Indices, rows: int) -> Indices:
    """(rows, count): the flat positions that belong to each row."""
    counts = np.bincount(owners.ravel(), minlength=rows)
    if counts.min() != counts.max():
        raise NoChain(_MIXED_ROWS)
    return np.argsort(owners, axis=None, kind="stable").reshape(rows, counts[0])


def _common(by_row: NDArray[Any]) -> NDArray[Any]:
    """What every row has."""
    first: NDArray[Any] = by_row[0]
    if not ((by_row == first) | ((by_row != by_row) & (first != first))).all():
        raise NoChain(_MIXED_ROWS)
    return first


def _taken(tensor: Traced, by_row: Indices) -> Value:
    value = tensor.value
    units = _common(by_row % max(value.width, 1)).ravel()
    if len(units) == value.width and (units == np.arange(value.width)).all():
        return value
    if isinstance(value, Probabilities):
        if value.width != 2 or units.tolist() != [1]:
            raise NoChain("it goes on after a Softmax")
        return value.logits.times(np.array([[-1.0], [1.0]])).activated("logistic")
    return settled(value).taken(units)


def _placed(value: Value, places: Indices, shape: Sequence[int]) -> Traced:
    """The tensor in which the runs at ``places`` hold the value, row after row."""
    length = value.width // max(places.shape[1], 1)
    layout = np.empty((places.size, length), np.intp)
    layout[places.ravel()] = np.arange(layout.size).reshape(layout.shape)
    return Traced(value, layout.reshape(shape), len(places))


def _runs(tensor: Traced) -> tuple[Value, Indices]:
    """One row's runs along the last axis, end to end, and where each row's runs are."""
    *others, length = tensor.shape
    shape = math.prod(others), length
    owners = _owners(tensor).reshape(shape).T
    # Empty runs cannot tell whose they are.
    by_run = _common(owners) if length else np.arange(shape[0]) * tensor.rows // shape[0]
    places = _grouped(by_run, tensor.rows)
    return _taken(tensor, tensor.layout.reshape(shape)[places]), places


def elementwise(operation: str | Callable[..., Any], operands: Sequence[Any], place: str) -> Any:
    """``operation`` is one of ``FUNCTIONS``, or a function of arrays. Operands broadcast."""
    if not any(isinstance(x, Traced) for x in operands):
        return (FUNCTIONS[operation] if isinstance(operation, str) else operation)(*operands)
    arrays = np.broadcast_arrays(*(x.layout if isinstance(x, Traced) else x for x in operands))
    traced = [x.laid_out(a) for x, a in zip(operands, arrays, strict=True) if isinstance(x, Traced)]
    places = _grouped(_common(np.array(list(map(_owners, traced)))), traced[0].rows)
    flat = [
        _taken(x, array.ravel()[places])
        if isinstance(x, Traced)
        else _common(array.ravel()[places])
        for x, array in zip(operands, arrays, strict=True)
    ]
    return _placed(applied(operation, flat, place), places, arrays[0].shape)


def rearranged(move: Callable[[list[Indices]], Any], tensors: Sequence[Any]) -> Any:
    """For an operation that only moves elements: it is done to the layouts instead."""
    tensors = [x for x in tensors if isinstance(x, Traced) or np.size(x)]
    if not all(isinstance(x, Traced) for x in tensors):
        raise NoChain("it joins constants to the values")
    value, layouts = tensors[0].value, [x.layout for x in tensors]
    if any(x.value is not value for x in tensors):
        parts = list(dict.fromkeys(x.value for x in tensors))
        value = joined(list(map(settled, parts)))
        starts = dict(zip(parts, np.cumsum([0, *(part.width for part in parts)]), strict=False))
        layouts = [
            x.layout + _owners(x) * (value.width - x.value.width) + starts[x.value] for x in tensors
        ]
    return [Traced(value, np.asarray(layout), tensors[0].rows) for layout in move(layouts)]


def matmul(left: Any, right: Any) -> Traced:
    """NumPy's product of a tensor and a constant, in either order."""
    if isinstance(left, Traced) and isinstance(right, Traced):
        raise NoChain("it multiplies values by each other, as attention does")
    if isinstance(right, Traced):
        if left.ndim == 1:
            return matmul(_swapped(right), left)
        return _swapped(matmul(_swapped(right), left.swapaxes(-1, -2)))
    if math.prod(right.shape[:-2]) != 1:
        raise NoChain("it multiplies by a stack of matrices")
    matrix = right[:, None] if right.ndim == 1 else right.reshape(right.shape[-2:])
    if len(matrix) != left.shape[-1]:
        raise NoChain(f"its weights take {len(matrix)} values, and get {left.shape[-1]}")
    value, places = _runs(left)
    blocks = matrix if places.shape[1] == 1 else np.kron(np.eye(places.shape[1]), matrix)
    shape = (*left.shape[:-1], *right.shape[1:][-1:])
    return _placed(settled(value).times(np.asarray(blocks, np.float64)), places, shape)


def _swapped(tensor: Traced) -> Traced:
    return tensor.laid_out(tensor.layout.swapaxes(-1, -2)) if len(tensor.shape) > 1 else tensor


def reduced(tensor: Traced, kind: str, axes: Sequence[int], keep: bool) -> Traced:
    """The "sum", "mean" or sum of "squares" over the axes, or over all if there are none."""
    axes = sorted(axis % len(tensor.shape) for axis in axes) or range(len(tensor.shape))
    layout = np.moveaxis(tensor.layout, axes, range(-len(axes), 0))
    length = math.prod(layout.shape[-len(axes) :])
    runs = tensor.laid_out(layout.reshape(*layout.shape[: -len(axes)], length))
    if kind == "squares":
        value, places = _runs(runs)
        result = _placed(squared_distances(value, length), places, runs.shape[:-1])
    else:
        result = matmul(runs, np.full(length, 1 / length if kind == "mean" else 1.0))
    return result.laid_out(np.expand_dims(result.layout, tuple(axes))) if keep else result


def softmax(tensor: Traced, axis: int, logarithmic: bool) -> Traced:
    moved = tensor.laid_out(np.moveaxis(tensor.layout, axis, -1))
    value, places = _runs(moved)
    if places.shape[1] != 1 or value.width < 2:
        raise NoChain("a Softmax must run over all of a row's outputs, two or more")
    result = _placed(Probabilities(settled(value), logarithmic), places, moved.shape)
    return result.laid_out(np.moveaxis(result.layout, -1, axis))


def batch_norm(tensor: Traced, parts: Sequence[Floats | None], epsilon: float, place: str) -> Any:
    """``parts`` are the gain, shift, mean and variance along the second axis."""
    shape = (-1, *[1] * (len(tensor.shape) - 2))
    gain, shift, mean, variance = (None if x is None else x.reshape(shape) for x in parts)
    assert variance is not None
    tensor = elementwise("sub", [tensor, mean], place)
    tensor = elementwise("div", [tensor, np.sqrt(variance + epsilon)], place)
    tensor = replace(tensor, value=standardized(tensor.value))
    tensor = tensor if gain is None else elementwise("mul", [tensor, gain], place)
    return tensor if shift is None else elementwise("add", [tensor, shift], place)


def embedding(codes: Traced, table: Floats) -> Traced:
    """``table[codes]``."""
    codes = replace(codes, value=as_codes(codes.value, min(len(table), MOST_CODES)))
    rows = table.reshape(len(table), -1)
    return encoded(codes, lambda signals: embedded(signals, rows), *table.shape[1:])


def encoded(tensor: Traced, encode: Callable[[list[Signal]], list[Signal]], *tail: int) -> Traced:
    """Each element is a column's value, and ``encode`` turns it into an array of shape ``tail``."""
    value, places = _runs(tensor.laid_out(tensor.layout[..., None]))
    if (signals := signals_of(value)) is None:
        raise NoChain("it looks up a value that is not a column's own code")
    return _placed(as_value(encode(signals)), places, (*tensor.shape, *tail))
