"""Finds the blocks: the units of one layer, or of several that are tied, in their groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .._base.types import Indices
from .graph import Array, Axis, Step, Trace, Value, ancestors
from .labels import SHARED, Labels, components, compressed
from .maps import find_maps
from .parts import Block, Extent, Map


class Found(NamedTuple):
    blocks: list[Block]
    maps: dict[Step, Map]
    skipped: dict[str, tuple[str, str]]  # for each name, its part and the reason


@dataclass
class _Candidate:
    groups: Indices  # their numbers among all, in the order of the first layer's units
    writers: list[Step]
    readers: list[Step] = field(default_factory=list)
    parts: set[str] = field(default_factory=set)
    axes: dict[Axis, Indices] = field(default_factory=dict)
    extents: dict[Value, Extent] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)

    @property
    def part(self) -> str:
        return next((part for part in ("heads", "channels") if part in self.parts), "units")


class _Survey:
    """Tells whose each label is."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        own = {step: labels.groups(units) for step, units in labels.writers.items()}
        count = labels.n_groups + 1  # the last entry answers for -1
        ties = [np.stack(np.broadcast_arrays(groups[0], groups)) for groups in own.values()]
        sets = components(np.hstack([np.empty((2, 0), np.intp), *ties]), count)
        self.candidates: dict[int, _Candidate] = {}
        self._owners, self._places = np.full(count, -1), np.full(count, -1)
        for step, groups in own.items():
            fresh = _Candidate(groups[:0], [])
            candidate = self.candidates.setdefault(int(sets[groups[0]]), fresh)
            both = np.r_[candidate.groups, groups]
            candidate.groups = both[np.sort(np.unique(both, return_index=True)[1])]
            candidate.writers.append(step)
        for key, candidate in self.candidates.items():
            self._owners[candidate.groups] = key
            self._places[candidate.groups] = np.arange(len(candidate.groups))

    def among(self, labels: Array) -> Iterable[tuple[_Candidate, Indices]]:
        """The candidates that these labels belong to, each with the places of its own groups."""
        groups = self._labels.groups(labels)
        owners = self._owners[groups]
        for key in np.unique(owners[owners >= 0]).tolist():
            yield self.candidates[key], np.where(owners == key, self._places[groups], -1)


def find_blocks(trace: Trace) -> Found:
    labels, maps = Labels(trace.steps), find_maps(trace.steps)
    order = {step: place for place, step in enumerate(trace.steps)}
    needed, blocks, skipped = ancestors(trace.outputs), [], dict(trace.unseen)
    for candidate in _surveyed(labels):
        if not candidate.readers:  # such as the last layer, whose units are the outputs
            continue
        made = (value.source for value in candidate.extents if value.source)
        steps = sorted({*candidate.writers, *made, *candidate.readers}, key=order.__getitem__)
        if needed.isdisjoint(step.outputs[0] for step in candidate.readers):
            candidate.reasons.append("no output depends on it")
        if reason := next(iter(candidate.reasons), None) or _irregularity(candidate, set(steps)):
            skipped.setdefault(candidate.writers[0].place, (candidate.part, reason))
        else:
            blocks.append(_block(candidate, steps, maps))
    for step in trace.steps:
        if step.kind == "opaque" and step.place and (step.multiplications or _has_matrix(step)):
            label = step.label.lower()
            part = "heads" if "attention" in label else "channels" if "conv" in label else "units"
            skipped.setdefault(step.place, (part, f"its parts are hidden inside {step.label}"))
    return Found(blocks, maps, skipped)


def _surveyed(labels: Labels) -> list[_Candidate]:
    survey = _Survey(labels)
    for step, places in labels.readers.items():
        for candidate, _ in survey.among(places):
            candidate.readers.append(step)
    for own, part in labels.marks:
        for candidate, _ in survey.among(own):
            candidate.parts.add(part)
    for own, reason in labels.mixes:
        for candidate, _ in survey.among(own):
            if len(candidate.groups) == 1:
                is_dense = not any(step.linear and step.linear.window for step in candidate.writers)
                is_stream = is_dense and candidate.part == "channels"
                candidate.reasons.append("it adds to a residual stream, and " * is_stream + reason)
                # Nothing can be followed past the mixing, but some layer may well read it.
                candidate.readers = candidate.readers or candidate.writers
    for own, reason in labels.pins:
        for candidate, _ in survey.among(own):
            candidate.reasons.append(reason)
    for axis, own in labels.axes.items():
        for candidate, places in survey.among(own):
            candidate.axes[axis] = places
    for value, own in labels.values.items():
        for candidate, places in survey.among(own):
            if len(candidate.groups) > 1:
                _add_extent(candidate, value, compressed(places))
    owners = defaultdict[Value, list[_Candidate]](list)
    for candidate in survey.candidates.values():
        for value in candidate.extents:
            owners[value].append(candidate)
    for operand, alignment, output in labels.meetings:
        for candidate in owners[output]:
            pairs = zip(alignment, operand.shape, strict=True)
            is_wide = any(axis == candidate.extents[output].axis and n > 1 for axis, n in pairs)
            # A mask may be spread over the heads by their count, and then follows by itself.
            if is_wide and operand not in candidate.extents and candidate.part != "heads":
                candidate.reasons.append(
                    "its units meet a tensor of their width that cannot be cut"
                )
    return list(survey.candidates.values())


def _add_extent(candidate: _Candidate, value: Value, places: Indices) -> None:
    axes = [axis for axis, size in enumerate(places.shape) if size > 1]
    if len(axes) == 1 and (each := _each(places, len(candidate.groups))):
        candidate.extents[value] = Extent(axes[0], each)
    else:
        label = value.source.label if value.source else "the model"
        candidate.reasons.append(f"its units are also read by {label}, which takes them apart")


def _each(places: Indices, width: int) -> int:
    """How many entries each group has; 0 unless all have equally many."""
    counts = np.bincount(places[places >= 0], minlength=width)
    return 0 if np.ptp(counts) else int(counts[0])


def _irregularity(candidate: _Candidate, steps: set[Step]) -> str | None:
    if len(candidate.groups) == 1:
        if candidate.part == "heads":
            return "all its queries share one key and value"
        return "its units depend on each other, or it has only one"
    if not all(_each(places, len(candidate.groups)) for places in candidate.axes.values()):
        return "its units are of several kinds, which go different ways"
    if not all(steps.issuperset(value.readers) for value in candidate.extents if value.name):
        return SHARED
    return None


def _block(candidate: _Candidate, steps: Sequence[Step], maps: Mapping[Step, Map]) -> Block:
    readers = tuple(dict.fromkeys(maps[step] for step in candidate.readers))
    last = [reader.name for reader in readers]
    first = [
        candidate.writers[0].place,
        *(s.place for s in steps if s.linear and s.place not in last),
    ]
    layers = (*dict.fromkeys(first), *last)
    axes, extents = candidate.axes, candidate.extents
    return Block(candidate.part, layers, len(candidate.groups), readers, axes, extents, (*steps,))


def _has_matrix(step: Step) -> bool:
    return any(value.name and sum(n > 1 for n in value.shape) > 1 for value in step.inputs)


def with_unseen_experts(blocks: Sequence[Block], sizes: Mapping[str, int]) -> list[Block]:
    """An expert that the first examples did not reach is built like one that they did. ``sizes``
    tells how many each stack holds."""
    found = {block.readers[0].weight.tensor for block in blocks}
    siblings = []
    for stack, model in {
        block.stack: block for block in blocks if block.stack != block.name and block.stack in sizes
    }.items():
        old = model.readers[0].weight.tensor.removeprefix(stack)
        absent = (f"[{at}]" for at in range(sizes[stack]) if f"{stack}[{at}]" not in found)
        siblings += [_sibling(model, old, new) for new in absent]
    return [*blocks, *siblings]


def _sibling(block: Block, old: str, new: str) -> Block:
    def moved(name: str) -> str:
        return name.removesuffix(old) + new if name.endswith(old) else name

    def moved_map(own: Map) -> Map:
        bias = own.bias and own.bias._replace(tensor=moved(own.bias.tensor))
        weight = Axis(moved(own.weight.tensor), own.weight.axis)
        return replace(own, name=moved(own.name), weight=weight, bias=bias)

    return replace(
        block,
        layers=tuple(map(moved, block.layers)),
        readers=tuple(map(moved_map, block.readers)),
        axes={Axis(moved(name), axis): places for (name, axis), places in block.axes.items()},
        extents={},
    )
