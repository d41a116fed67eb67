"""An ONNX model as a light graph and its tensors apart, so that variants are cheap to make and
no limit of 2 GB applies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import onnx
import onnx.inliner

from ..._formats.onnx.files import constants_of
from ..backend import Array

_LEAST_APART = 1024  # values in a tensor


class Stored(NamedTuple):
    proto: Any  # in which the initializers that are ``apart`` are marked as external
    apart: dict[str, Array]


def take_apart(model: Any) -> tuple[Stored, dict[str, Array]]:
    """Also returns every constant, by its name."""
    constants, apart = constants_of(model.graph), dict[str, Array]()
    proto = onnx.ModelProto()
    _copy_fields(model, proto, but="graph")
    _copy_fields(model.graph, proto.graph, but="initializer")
    # From this version on, initializers need not be listed as inputs.
    proto.ir_version = max(proto.ir_version, 4)
    for tensor in model.graph.initializer:
        if _stays_apart(constants[tensor.name]):
            add_initializer(Stored(proto, apart), tensor.name, constants[tensor.name])
        else:
            proto.graph.initializer.append(tensor)
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto)
        constants = {**_constant_nodes(proto.graph), **constants}
    return Stored(proto, apart), constants


def _constant_nodes(graph: Any) -> dict[str, Array]:
    return constants_of(onnx.GraphProto(node=graph.node))


def _copy_fields(source: Any, target: Any, but: str) -> None:
    target.MergeFrom(type(source)(**{f.name: v for f, v in source.ListFields() if f.name != but}))


def _stays_apart(array: Array) -> bool:
    return bool(array.size >= _LEAST_APART and array.dtype.name.startswith("float"))


def copy_of(stored: Stored) -> Stored:
    proto = onnx.ModelProto()
    proto.CopyFrom(stored.proto)
    return Stored(proto, dict(stored.apart))


def add_initializer(stored: Stored, name: str, array: Array) -> None:
    if not _stays_apart(array):
        stored.proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return
    stored.apart[name] = array
    tensor = stored.proto.graph.initializer.add(name=name, dims=array.shape)
    tensor.data_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="memory")


def put_together(stored: Stored) -> Any:
    proto = copy_of(stored).proto
    for tensor in proto.graph.initializer:
        if tensor.name in stored.apart:
            tensor.CopyFrom(onnx.numpy_helper.from_array(stored.apart[tensor.name], tensor.name))
    return proto


def names_read(node: Any) -> Iterator[str]:
    """With those that the graphs inside it read."""
    yield from node.input
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            yield from (value.name for value in graph.output)
            yield from (name for inner in graph.node for name in names_read(inner))


def drop_unread(stored: Stored, names: Iterable[str]) -> None:
    """Removes those of these constants that nothing reads any longer."""
    graph, unread = stored.proto.graph, set[str]()
    reads = Counter(name for node in graph.node for name in names_read(node))
    reads.update(value.name for value in graph.output)
    aliases = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity"}
    pending = list(names)
    for name in pending:
        if not reads[name] and name not in unread:
            unread.add(name)
            if name in aliases:
                reads[aliases[name]] -= 1
                pending.append(aliases[name])
    for entries in (graph.initializer, graph.input):
        _delete(entries, [entry.name in unread for entry in entries])
    _delete(graph.node, [len(node.output) == 1 and node.output[0] in unread for node in graph.node])
    for name in unread:
        stored.apart.pop(name, None)


def _delete(entries: Any, doomed: list[bool]) -> None:
    for index in reversed(range(len(doomed))):
        if doomed[index]:
            del entries[index]
