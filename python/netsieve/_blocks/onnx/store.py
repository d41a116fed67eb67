"""An ONNX model as a light graph and its tensors apart, so that variants are cheap to make and
no limit of 2 GB applies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import onnx
import onnx.inliner

from ..._formats.onnx.files import constants_of
from ..graph import Array

_LEAST_APART = 1024  # values in a tensor
_PLAIN_FLOATS = ("float16", "float32", "float64")  # onnxruntime takes no others from NumPy
_FREEING_VERSION = 4


class Stored(NamedTuple):
    proto: Any  # in which the initializers that are ``apart`` are marked as external
    apart: dict[str, Array]


def take_apart(model: Any) -> tuple[Stored, dict[str, Array]]:
    """Also returns every constant, by its name."""
    constants, apart = constants_of(model.graph), dict[str, Array]()
    proto = onnx.ModelProto()
    _copy_fields(model, proto, but="graph")
    _copy_fields(model.graph, proto.graph, but="initializer")
    # Before this version initializers had to be listed as inputs; from it on, that frees them.
    if proto.ir_version < _FREEING_VERSION:
        proto.ir_version = _FREEING_VERSION
        _delete(proto.graph.input, [value.name in constants for value in proto.graph.input])
    for tensor in model.graph.initializer:
        if _stays_apart(constants[tensor.name]):
            add_initializer(Stored(proto, apart), tensor.name, constants[tensor.name])
        else:
            proto.graph.initializer.append(tensor)
    return Stored(proto, apart), constants


def inlined(stored: Stored) -> Stored:
    """With each call of a local function replaced by its body."""
    if not stored.proto.functions:
        return stored
    proto = copy_of(stored).proto
    defaults = {(own.domain, own.name): own.attribute_proto for own in proto.functions}
    for node in (node for holder in (proto.graph, *proto.functions) for node in nodes_in(holder)):
        # The inliner would leave them out.
        given = {attribute.name for attribute in node.attribute}
        own = defaults.get((node.domain, node.op_type), ())
        node.attribute.extend(attribute for attribute in own if attribute.name not in given)
    return stored._replace(proto=onnx.inliner.inline_local_functions(proto))


def nodes_in(holder: Any) -> Iterator[Any]:
    """Of a graph or a function, with those of the graphs inside it."""
    for node in holder.node:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from nodes_in(graph)


def constant_nodes(graph: Any) -> dict[str, Array]:
    return constants_of(onnx.GraphProto(node=graph.node))


def is_real(dtype: Any) -> bool:
    return "float" in dtype.name


def _copy_fields(source: Any, target: Any, but: str) -> None:
    target.MergeFrom(type(source)(**{f.name: v for f, v in source.ListFields() if f.name != but}))


def _stays_apart(array: Array) -> bool:
    return bool(array.size >= _LEAST_APART and array.dtype.name in _PLAIN_FLOATS)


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


def put_together(stored: Stored, version: int) -> Any:
    proto = copy_of(stored).proto
    for tensor in proto.graph.initializer:
        if tensor.name in stored.apart:
            tensor.CopyFrom(onnx.numpy_helper.from_array(stored.apart[tensor.name], tensor.name))
        if version < _FREEING_VERSION:
            proto.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    proto.ir_version = version
    return proto


def names_read(node: Any) -> Iterator[str]:
    """With those that the graphs inside it read."""
    yield from node.input
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            yield from (value.name for value in graph.output)
            yield from (name for inner in graph.node for name in names_read(inner))


def drop_unread(stored: Stored, names: Iterable[str]) -> None:
    """Removes those of these that nothing reads any longer, with all that only they needed."""
    graph, unread, idle = stored.proto.graph, set[str](), set[int]()
    reads = Counter(name for node in graph.node for name in names_read(node))
    reads.update(value.name for value in graph.output)
    sources = {name: at for at, node in enumerate(graph.node) for name in node.output}
    pending = list(names)
    for name in pending:
        if reads[name] or not name:
            continue
        if (at := sources.get(name)) is None:
            unread.add(name)
        elif at not in idle and not any(reads[own] for own in graph.node[at].output if own):
            idle.add(at)
            unread.update(graph.node[at].output)
            reads.subtract(names_read(graph.node[at]))
            pending += names_read(graph.node[at])
    weights = unread.intersection(tensor.name for tensor in graph.initializer)
    _delete(graph.input, [value.name in weights for value in graph.input])
    for entries in (graph.initializer, graph.value_info):
        _delete(entries, [entry.name in unread for entry in entries])
    _delete(graph.node, [at in idle for at in range(len(graph.node))])
    for name in unread:
        stored.apart.pop(name, None)


def _delete(entries: Any, doomed: list[bool]) -> None:
    for index in reversed(range(len(doomed))):
        if doomed[index]:
            del entries[index]
