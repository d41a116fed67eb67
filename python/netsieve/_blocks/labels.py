"""Which entries of a model's tensors can only leave together.

Each unit of each layer gets a label, and the labels are carried through the steps in the place of
the numbers. Where two meet, in a sum or a product, they are tied. So a residual sum ties the
channels of several layers, and attention ties a head's queries, keys and values, however the
model's code has reshaped them.

The labels of a stored vector, such as a bias or a scale, are weak. If an entry meets several
groups at once, as a scale that all heads share does, the vector ties nothing and stays whole.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._base.types import Indices
from .graph import Alignment, Array, Axis, Linear, Step, Value, trailing

_STRONG = 2**30  # the labels below this are weak, and -1 is none
COMPUTED = "a layer's weights are computed, masked or quantised, not stored"
SHARED = "a layer's weights are shared"


class Meeting(NamedTuple):
    operand: Value
    alignment: Alignment
    output: Value


class Labels:
    """An array of labels has the rank of its value, and one entry on each axis along which they
    do not vary. A value whose labels vary along no axis has none."""

    def __init__(self, steps: list[Step]) -> None:
        self.values: dict[Value, Array] = {}
        self.axes: dict[Axis, Array] = {}  # of the stored tensors
        self.writers: dict[Step, Array] = {}  # each layer's own units
        self.readers: dict[Step, Array] = {}  # the places in which it takes its inputs
        self.pins: list[tuple[Array, str]] = []  # labels that must stay, and why
        self.mixes: list[tuple[Array, str]] = []  # labels that were tied among themselves, and how
        self.marks: list[tuple[Array, str]] = []  # labels that are those of heads or channels
        self.meetings: list[Meeting] = []
        self._vectors: list[Axis] = []
        self._ties: list[Array] = [np.empty((2, 0), np.int32)]
        self._counts = [0, _STRONG]
        self._starts: list[int] = []  # the first label of each layer's units
        for step in steps:
            self._follow(step)
        self._groups = self._grouped()
        self.n_groups = int(self._groups.max()) + 1

    def groups(self, labels: Array) -> Indices:
        """A number for each set of tied labels, and -1 for none."""
        return self._groups[self._places(labels)]

    def _places(self, labels: Array) -> Array:
        return np.where(labels >= _STRONG, labels - _STRONG + self._counts[0], labels)

    def _grouped(self) -> Indices:
        weak, ties = self._counts[0], self._places(np.hstack(self._ties))
        meetings = np.repeat(np.arange(len(self._ties)), [own.shape[1] for own in self._ties])
        is_mixed = (ties < weak).sum(axis=0) == 1
        found = components(ties[:, ~is_mixed], weak + self._counts[1] - _STRONG)
        pairs = found[np.sort(ties[:, is_mixed], axis=0)]
        met = np.unique(np.vstack([pairs[0], meetings[is_mixed], pairs[1]]), axis=1)
        is_shared = np.zeros(len(found), bool)
        is_shared[met[0, 1:][~np.diff(met[:2]).any(axis=0)]] = True
        for own in (found[self.axes[axis]] for axis in self._vectors):
            is_shared[own] = is_shared[own].any()
        pairs = pairs[:, ~is_shared[pairs[0]]]
        groups = components(pairs, len(found))[found]
        groups[:weak][~np.isin(found[:weak], pairs[0])] = -1
        return np.append(groups, -1)

    def _new(self, count: int, strong: bool) -> Array:
        self._counts[strong] += count
        return np.arange(self._counts[strong] - count, self._counts[strong], dtype=np.int32)

    def _axis(self, weight: Value, axis: int) -> Array:
        """The same labels at each use of a layer."""
        if weight.name is None:
            return self._new(weight.shape[axis], True)
        if (key := Axis(weight.name, axis)) not in self.axes or key in self._vectors:
            self.axes[key] = self._new(weight.shape[axis], True)
            self._vectors = [other for other in self._vectors if other != key]
        return self.axes[key]

    def _of(self, value: Value) -> Array | None:
        if value not in self.values and value.name is not None and value.size > 1:
            axis = max(axis for axis, size in enumerate(value.shape) if size > 1)
            if (key := Axis(value.name, axis)) not in self.axes:
                self.axes[key] = self._new(value.shape[axis], False)
                self._vectors.append(key)
                self.values[value] = _along(self.axes[key], axis, len(value.shape))
        return self.values.get(value)

    def _set(self, value: Value, labels: Array) -> None:
        if value.size and (labels := compressed(labels)).size > 1:
            self.values[value] = labels

    def _tie(self, a: Array, b: Array) -> Array:
        """The stronger of each pair."""
        pairs = np.stack(np.broadcast_arrays(a, b)).reshape(2, -1)
        self._ties.append(pairs[:, (pairs.min(axis=0) >= 0) & (pairs[0] != pairs[1])])
        return np.asarray(np.maximum(a, b))

    def _collapsed(self, labels: Array, axes: tuple[int, ...], step: Step) -> Array:
        own: Array = labels.max(axis=axes, keepdims=True)
        if own.size < labels.size:
            self._tie(labels, own)
            self.mixes.append((own, f"{step.label} works across its units"))
        return own

    def _pin(self, value: Value, reason: str) -> None:
        if (labels := self.values.get(value)) is not None:
            self.pins.append((labels[labels >= _STRONG], reason))

    def _follow(self, step: Step) -> None:
        if step.linear:
            self._layer(step, step.linear)
        elif step.kind == "opaque":
            for value in step.inputs:
                self._pin(value, f"its units are also read by {step.label}")
        elif not sum(self._of(value) is not None for value in step.operands):
            return
        elif step.kind == "reshape":
            self._set(step.outputs[0], self._full(step.operands[0]).reshape(step.outputs[0].shape))
        elif step.move:
            moved = step.move([self._full(value) for value in step.operands])
            for value, labels in zip(step.outputs, moved, strict=True):
                self._set(value, labels)
        else:
            for output in step.outputs:
                self._join(step, output)

    def _full(self, value: Value) -> Array:
        return np.broadcast_to(self.values.get(value, np.int32(-1)), value.shape)

    def _layer(self, step: Step, linear: Linear) -> None:
        (weight, unit_axis), data, output = linear.stored, linear.data, step.outputs[0]
        groups = linear.window.groups if linear.window else 1
        units, axis = self._axis(weight, unit_axis), linear.axis_in(data)
        given = self.values.get(data, np.full([1] * len(data.shape), -1))
        if given.size > given.shape[axis]:
            self._pin(data, "a layer reads its units along another axis")
        given = np.moveaxis(given, axis, -1).reshape(-1, given.shape[axis])[0]
        given = np.broadcast_to(np.where(given >= _STRONG, given, -1), data.shape[axis])
        if groups == 1:
            places = self.readers[step] = self._axis(weight, 1 - unit_axis)
            self.writers[step] = units
            self._starts.append(units[0])
        else:  # a group's outputs can leave only with its inputs
            leaders = units.reshape(groups, -1)[:, :1]
            self._tie(units.reshape(groups, -1), leaders)
            places = leaders.repeat(len(given) // groups)
        self._tie(places, given)
        self.pins.append((places[given < 0], "a layer reads them beside a tensor that stays whole"))
        if weight.name is None or not _is_only_weight(weight):
            self.pins.append((np.r_[units, places], SHARED if weight.name else COMPUTED))
        if linear.window:
            self.marks.append((np.r_[units, places], "channels"))
        rank, axis = len(output.shape), linear.axis_in(output)
        self._set(output, _along(units, axis, rank))
        if (bias := linear.bias) is not None:
            alignment = (axis,) if len(bias.shape) == 1 else trailing(bias, rank)
            self.meetings.append(Meeting(bias, alignment, output))
            if (own := self._of(bias)) is not None:
                self._tie(_along(units, axis, rank), self._aligned(own, alignment, output, step))

    def _join(self, step: Step, output: Value) -> None:
        parts = []
        for index, value in enumerate(step.operands):
            labels = self.values.get(value)
            if step.kind == "gate" and labels is not None:
                labels = self._halved(labels, output)
            alignment = step.alignments[index] if step.alignments else None
            if (alignment := alignment or _guessed(value, labels, output, step)) is None:
                self._pin(value, f"its units are also read by {step.label}")
                continue
            self.meetings.append(Meeting(value, alignment, output))
            if labels is not None:
                parts.append(self._aligned(labels, alignment, output, step))
        parts = [part for part in parts if part.size > 1]
        strong = [part for part in parts if part.max() >= _STRONG]
        if len(strong) > 1 and step.kind == "product":
            self.marks.append((strong[0], "heads"))
        if step.kind == "add" and strong:
            whole = (v for v in step.operands if v.shape == output.shape and v not in self.values)
            if len({self._layer_of(part) for part in strong}) > 1 or next(whole, None):
                self.marks.append((strong[0], "channels"))
        if parts:
            joined = parts[0]
            for part in parts[1:]:
                joined = self._tie(joined, part)
            self._set(output, joined)

    def _layer_of(self, labels: Array) -> int:
        return int(max(start for start in self._starts or [0] if start <= labels.max()))

    def _halved(self, labels: Array, output: Value) -> Array:
        for axis, (own, size) in enumerate(zip(labels.shape, output.shape, strict=True)):
            if own == 2 * size:
                return self._tie(*np.split(labels, 2, axis))
        return labels

    def _aligned(self, labels: Array, alignment: Alignment, output: Value, step: Step) -> Array:
        summed = tuple(axis for axis, place in enumerate(alignment) if place is None)
        places = [place for place in alignment if place is not None]
        labels = self._collapsed(labels, summed, step).squeeze(summed).transpose(np.argsort(places))
        labels = np.expand_dims(labels, [a for a in range(len(output.shape)) if a not in places])
        for axis, size in enumerate(output.shape):
            if 1 < labels.shape[axis] < size:  # a key-value head serves several queries
                labels = labels.repeat(size // labels.shape[axis], axis)
        return labels


def _guessed(value: Value, labels: Array | None, output: Value, step: Step) -> Alignment | None:
    """By the shapes alone. Axes without labels may change in any way, as pooling changes them."""
    rank, own = len(output.shape), len(value.shape)
    varies = [labels is not None and labels.shape[axis] > 1 for axis in range(own)]
    if step.kind == "gate":
        return trailing(value, rank)
    if own > rank:
        fitting = [
            kept
            for kept in combinations(range(own), rank)
            if tuple(value.shape[axis] for axis in kept) == output.shape
        ]
        if not fitting:
            return None
        kept = max(fitting, key=lambda kept: sum(varies[axis] for axis in kept))
        return tuple(kept.index(axis) if axis in kept else None for axis in range(own))
    alignment: list[int | None] = []
    for axis, size in enumerate(value.shape):
        wanted = output.shape[rank - own + axis]
        if varies[axis] and wanted not in (1, size):
            return None
        alignment.append(rank - own + axis if wanted == size else None)
    return tuple(alignment)


def _is_only_weight(weight: Value) -> bool:
    def is_fine(step: Step) -> bool:
        if step.kind == "transpose":
            return _is_only_weight(step.outputs[0])
        return step.linear is not None and step.linear.weight is weight

    return all(map(is_fine, weight.readers))


def _along(labels: Array, axis: int, rank: int) -> Array:
    return labels.reshape([-1 if own == axis else 1 for own in range(rank)])


def compressed(labels: Array) -> Array:
    """With one entry on each axis along which they do not vary."""
    labels = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    for axis in np.argsort(labels.shape)[::-1]:
        first = labels.take([0], axis)
        if (labels == first).all():
            labels = first
    return labels


def components(ties: Array, count: int) -> Indices:
    graph = coo_array((np.ones(ties.shape[1], bool), tuple(ties)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
