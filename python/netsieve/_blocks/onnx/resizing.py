"""Puts other tensors into a graph, and corrects the sizes that its nodes spell out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ..backend import Array
from ..graph import Block, Step
from .store import Stored, add_initializer, copy_of, drop_unread
from .tracing import Trace


def resized(
    full: Stored, trace: Trace, tensors: Mapping[str, Array], widths: Mapping[Block, int]
) -> Stored:
    editor = _Editor(copy_of(full), trace.constants)
    for name, array in tensors.items():
        old, node, slot = trace.uses[name]
        editor.set_input(node, slot, np.ascontiguousarray(array, old.dtype))
    for block, width in widths.items():
        for step in block.steps:
            editor.resize(step, block.width, width)
    return editor.finish()


class _Editor:
    def __init__(self, stored: Stored, constants: Mapping[str, Array]) -> None:
        self._stored, self._constants = stored, constants
        self._graph = stored.proto.graph
        self._inputs: dict[tuple[int, int], Array] = {}
        self._inserted: dict[int, list[Any]] = {}

    def set_input(self, index: int, slot: int, array: Array) -> None:
        self._inputs[index, slot] = array

    def resize(self, step: Step, old: int, new: int) -> None:
        """Sizes that the graph computes from the units' own shape follow by themselves."""
        node = self._graph.node[step.node]
        given = {slot: self._constants.get(name) for slot, name in enumerate(node.input)}
        if node.op_type in ("Reshape", "Expand"):
            self._set_last_size(step.node, given[1], step.outputs[0].width // old * new)
        elif step.kind == "part" and step.outputs[0].width != step.inputs[0].width:
            for slot in (1, 2):  # the sizes of a Split, or the starts and ends of a Slice
                if (sizes := given.get(slot)) is not None:
                    self.set_input(step.node, slot, _scaled(sizes, old, new))
            for attribute in node.attribute:
                if attribute.name in ("split", "starts", "ends"):
                    attribute.ints[:] = _scaled(np.array(attribute.ints), old, new).tolist()

    def _set_last_size(self, index: int, sizes: Array | None, size: int) -> None:
        if sizes is not None:
            if sizes[-1] > 1:
                self.set_input(index, 1, np.append(sizes[:-1], size))
            return
        node = self._graph.node[index]
        start, end, last, leading, shape = (
            self._free_name(f"{node.output[0]}/{part}")
            for part in ("start", "end", "width", "leading", "sizes")
        )
        for name, value in ((start, 0), (end, -1), (last, size)):
            add_initializer(self._stored, name, np.array([value], np.int64))
        self._inserted[index] = [
            onnx.helper.make_node("Slice", [node.input[1], start, end], [leading]),
            onnx.helper.make_node("Concat", [leading, last], [shape], axis=0),
        ]
        node.input[1] = shape

    def _free_name(self, name: str) -> str:
        taken = {tensor.name for tensor in self._graph.initializer}
        taken.update(output for node in self._graph.node for output in node.output)
        while name in taken:
            name += "_"
        return name

    def finish(self) -> Stored:
        graph = self._graph
        # Messages keep their identity while the list around them changes.
        slots = [(graph.node[index], slot, array) for (index, slot), array in self._inputs.items()]
        names = [node.input[slot] for node, slot, _ in slots]
        for node, slot, _ in slots:
            node.input[slot] = ""
        for index in sorted(self._inserted, reverse=True):
            for node in reversed(self._inserted[index]):
                graph.node.insert(index, node)
        drop_unread(self._stored, names)
        # A tensor keeps its name, unless another node still reads the old one.
        for (node, slot, array), name in zip(slots, names, strict=True):
            node.input[slot] = self._free_name(name)
            add_initializer(self._stored, node.input[slot], array)
        del graph.value_info[:]  # the old shapes; runtimes infer the new ones
        return self._stored


def _scaled(sizes: Array, old: int, new: int) -> Array:
    scaled: Array = np.where(sizes % old == 0, sizes // old * new, sizes)
    return scaled
