"""Opening, inspecting and running ONNX models."""

import copy
import os
import sys
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ..._base.checks import optional_module

_PURPOSE = "reading an ONNX model"

# Notes on the nodes of our own exports that only read cells. The model's metadata says how.
GAP_CODES, SPELLINGS_OF = "netsieve: also the codes for a gap", "netsieve: the spellings of "
CURVES = "netsieve: the inputs' curves"


def is_onnx(thing: Any) -> bool:
    """Whether it is a ``ModelProto``, or the path of a file that is not JSON."""
    if isinstance(thing, str | os.PathLike):
        with open(thing, "rb") as file:
            return not file.read(64).lstrip().startswith(b"{")
    # Whoever holds a ModelProto has imported onnx already.
    return "onnx" in sys.modules and isinstance(thing, sys.modules["onnx"].ModelProto)


def load_onnx(source: Any) -> Any:
    """The ``ModelProto`` itself, or the one in a file, with its external data."""
    onnx = optional_module("onnx", _PURPOSE)
    if isinstance(source, onnx.ModelProto):
        if any(map(onnx.external_data_helper.uses_external_data, source.graph.initializer)):
            raise ValueError("the ONNX model's external data is not loaded; give its path instead")
        return source
    from google.protobuf.message import DecodeError

    name = repr(os.fspath(source))
    try:
        model = onnx.load(source, format="protobuf")
    except DecodeError:
        model = onnx.ModelProto()
    except (onnx.checker.ValidationError, ValueError) as error:
        raise ValueError(f"cannot read the external data of {name}: {error}") from None
    if not model.graph.output:
        raise ValueError(f"{name} is damaged, or is neither an ONNX model nor a saved network")
    return model


def without_erfc(model: Any) -> Any:
    """Keras writes GELU with an operator Erfc, which ONNX lacks. A model that has it is copied,
    with 1 − Erf in its place."""
    if all(node.op_type != "Erfc" for node in model.graph.node):
        return model
    make_node, mended = optional_module("onnx", _PURPOSE).helper.make_node, copy.deepcopy(model)
    del mended.graph.node[:]
    for node in model.graph.node:
        if node.op_type != "Erfc":
            mended.graph.node.append(node)
            continue
        one, erf = f"{node.output[0]}/one", f"{node.output[0]}/erf"
        mended.graph.node.append(make_node("Constant", [], [one], value_float=1.0))
        mended.graph.node.append(make_node("Erf", node.input, [erf]))
        mended.graph.node.append(make_node("Sub", [one, erf], node.output, node.name))
    return mended


def session_of(
    model: Any, threads: int | None = None, external: Mapping[str, NDArray[Any]] | None = None
) -> Any:
    """A quiet onnxruntime session on the processor. ``external`` holds the values of the
    initializers that the model marks as external."""
    runtime = optional_module("onnxruntime", _PURPOSE)
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if external:
        values = [runtime.OrtValue.ortvalue_from_numpy(array) for array in external.values()]
        options.add_external_initializers(list(external), values)
    try:
        return runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise ValueError(f"onnxruntime cannot load the model: {error}") from None


def attributes_of(node: Any) -> dict[str, Any]:
    value_of = optional_module("onnx", _PURPOSE).helper.get_attribute_value
    return {attribute.name: value_of(attribute) for attribute in node.attribute}


def constants_of(graph: Any) -> dict[str, NDArray[Any]]:
    """The initializers, and the tensors of ``Constant`` nodes."""
    to_array = optional_module("onnx", _PURPOSE).numpy_helper.to_array
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and (tensor := attributes_of(node).get("value")):
            constants[node.output[0]] = to_array(tensor)
    return constants


def fed_inputs(graph: Any) -> list[Any]:
    """The inputs that a caller must give. Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]
