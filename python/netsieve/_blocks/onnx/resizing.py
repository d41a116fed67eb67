"""Puts other tensors into a graph, corrects the sizes that its nodes spell out, and cuts layers."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ..._formats.onnx.files import attributes_of
from ..graph import Array, Step, Value
from ..parts import Layer, Shape
from .rules import slices_of
from .store import Stored, add_initializer, copy_of, drop_unread, names_read
from .tracing import Tracer


def resized(full: Stored, tracer: Tracer, tensors: Mapping[str, Array], shape: Shape) -> Stored:
    editor = _Editor(copy_of(full), tracer, shape)
    for name, array in tensors.items():
        old, node, slot = tracer.uses[name]
        editor.set_input(node, slot, np.ascontiguousarray(array, old.dtype))
    for step in dict.fromkeys(step for block in shape.cut for step in block.steps):
        editor.resize(step)
    for layer in shape.removed:
        editor.bypass(layer)
    return editor.finish()


class _Editor:
    def __init__(self, stored: Stored, tracer: Tracer, shape: Shape) -> None:
        self._stored, self._tracer, self._graph = stored, tracer, stored.proto.graph
        self._inputs: dict[tuple[int, int], Array] = {}
        self._inserted: dict[int, list[Any]] = {}
        self._released: list[str] = []  # names that may no longer be read
        # For each value, the axes that shrink and what each block takes off them.
        self._falls = defaultdict[Value, dict[int, list[int]]](dict)
        for block, width in shape.cut.items():
            for value, (axis, each) in block.extents.items():
                self._falls[value].setdefault(axis, []).append(each * (block.width - width))

    def set_input(self, index: int, slot: int, array: Array) -> None:
        self._inputs[index, slot] = array

    def _size(self, value: Value, axis: int) -> int:
        return value.shape[axis] - sum(self._falls[value].get(axis % len(value.shape), ()))

    def resize(self, step: Step) -> None:
        node, output = self._graph.node[step.node], step.outputs[0]
        if node.op_type in ("Reshape", "Expand"):
            self._resize_shape(step.node, output)
        elif node.op_type == "Split":
            axis = attributes_of(node).get("axis", 0)
            sizes = [self._size(value, axis) for value in step.outputs]
            if sizes != [value.shape[axis] for value in step.outputs]:
                self._set(step.node, 1, "split", sizes, also_computed=True)
        elif node.op_type == "Slice":
            self._resize_slice(step.node, step.inputs[0])
        elif step.linear and step.linear.window and (groups := step.linear.window.groups) > 1:
            [attribute] = (own for own in node.attribute if own.name == "group")
            attribute.i = groups * self._size(output, 1) // output.shape[1]

    def _set(
        self, index: int, slot: int, name: str, values: list[int], *, also_computed: bool
    ) -> None:
        """Older operators have as an attribute what newer ones take as an input."""
        node = self._graph.node[index]
        for attribute in (own for own in node.attribute if own.name == name):
            attribute.ints[:] = values
        given = node.input[slot] if slot < len(node.input) else ""
        if given in self._tracer.constants:
            self.set_input(index, slot, np.array(values, self._tracer.constants[given].dtype))
        elif given and also_computed:
            self.set_input(index, slot, np.array(values, np.int64))

    def _resize_slice(self, index: int, data: Value) -> None:
        """Bounds that the graph computes from the units' own shape follow by themselves."""
        node = self._graph.node[index]
        own = slices_of(attributes_of(node), list(map(self._tracer.known, node.input)))

        def scaled(axis: int, bound: int) -> int:
            falls, size = self._falls[data].get(axis % len(data.shape), ()), data.shape[axis]
            if len(falls) > 1 and 0 < abs(bound) < size:
                raise ValueError(f"{node.name or 'a Slice'} takes a part of several layers' units")
            return bound * self._size(data, axis) // size if abs(bound) <= size else bound

        if any(axis % len(data.shape) in self._falls[data] for axis, *_ in own):
            for slot, name in ((1, "starts"), (2, "ends")):
                bounds = [scaled(entry[0], entry[slot]) for entry in own]
                self._set(index, slot, name, bounds, also_computed=False)

    def _resize_shape(self, index: int, output: Value) -> None:
        node = self._graph.node[index]
        given = self._tracer.known(node.input[1])
        assert given is not None
        offset = len(given) - len(output.shape)
        axes = [
            axis for axis in self._falls[output] if axis + offset >= 0 and given[axis + offset] > 1
        ]
        if not axes:
            return
        [axis] = axes
        is_own, size = np.arange(len(given)) == axis + offset, self._size(output, axis)
        if node.input[1] in self._tracer.constants:
            self.set_input(index, 1, np.where(is_own, size, given))
            return
        # The axis may hold the examples too, so the graph works it out where it can.
        if node.op_type == "Reshape" and -1 not in given:
            changes = [("Mul", 0, 1), ("Add", -1, 0)]
        elif axis == 0:
            changes = [("Mul", size, 1), ("Div", output.shape[axis], 1)]
        else:
            changes = [("Mul", 0, 1), ("Add", size, 0)]
        for operator, own, other in changes:
            operand = self._free_name(f"{node.output[0]}/{operator}_by")
            add_initializer(self._stored, operand, np.where(is_own, own, other).astype(np.int64))
            result = self._free_name(f"{node.output[0]}/{operator}_sizes")
            made = onnx.helper.make_node(operator, [node.input[1], operand], [result])
            self._inserted.setdefault(index, []).append(made)
            node.input[1] = result

    def bypass(self, layer: Layer) -> None:
        assert layer.span.output.source is not None
        index, names = layer.span.output.source.node, self._tracer.names
        node = self._graph.node[index]
        self._released += names_read(node)
        self._inputs = {key: array for key, array in self._inputs.items() if key[0] != index}
        ends = [names[layer.span.input]], [names[layer.span.output]]
        node.CopyFrom(onnx.helper.make_node("Identity", *ends, node.name))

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
        drop_unread(self._stored, self._released)
        # Tools need the types of what an extension makes. Runtimes infer the new shapes.
        changed = {*names, *(self._tracer.names.get(v) for v, own in self._falls.items() if own)}
        for value in (value for value in graph.value_info if value.name in changed):
            value.type.tensor_type.ClearField("shape")
        return self._stored
