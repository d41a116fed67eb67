"""Networks from ONNX models that are dense chains."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.columns import CategoricalColumn, Column
from ..._data.targets import Labels, plain_target
from ..._model.model import Model
from ..chain.finish import model_from, refusal
from ..chain.tensors import Traced
from ..chain.values import NoChain
from ..checking import Cells, check_import
from ..reading import read_so
from ..signals import Source
from .calling import OnnxFunction
from .files import CURVES, GAP_CODES, SPELLINGS_OF, constants_of
from .operators import evaluated, followed, widened

_NAME = "the ONNX model"
# Rows in the traced batch. More than one shows whether rows mix.
_TRIAL_ROWS = 3


def from_onnx(source: Any, n_columns: int | None = None) -> Model:
    call = OnnxFunction(source, n_columns)
    call.session  # noqa: B018 (onnxruntime refuses a graph that is not well formed)
    kinds = {j: entry.dtype.kind for entry in call.inputs for j in entry.positions}
    sources = [Source(name, kinds.get(j, "f") in "biu") for j, name in enumerate(call.names)]
    try:
        model, is_logarithmic = model_from(_trace(call, sources), sources, call.named)
    except NoChain as error:
        raise refusal(_NAME, error) from None
    notes = {entry.key: entry.value for entry in call.model.metadata_props}
    notes = notes if call.model.producer_name == "netsieve" else {}
    readings = json.loads(notes.get("reading", "{}"))
    columns = tuple(
        read_so(_with_empty_text_as_gap(column), readings.get(column.name, {}))
        for column in model.encoding.columns
    )
    model = replace(model, encoding=replace(model.encoding, columns=columns))

    def original(cells: Cells) -> Any:
        return np.exp(call(cells)) if is_logarithmic else call(cells)

    check_import(model, _NAME, original, sources, _precision(call.model.graph))
    target, names = model.target, call.stated("outputs")
    if call.classes is not None and len(call.classes) == max(target.width, 2):
        target = plain_target(target.width, call.classes)
    if names and len(names) == (1 if isinstance(target, Labels) else target.width):
        target = replace(target, names=tuple(names))
    if isinstance(target, Labels) and "threshold" in notes:
        target = replace(target, threshold=float(notes["threshold"]))
    return replace(model, target=target)


def _with_empty_text_as_gap(column: Column) -> Column:
    """A tensor of strings has no other way to hold a gap."""
    if not isinstance(column, CategoricalColumn) or "" not in column.categories:
        return column
    categories = tuple(x or None for x in column.categories)
    return replace(column, categories=categories, aliases=(("", categories.index(None)),))


def _trace(call: OnnxFunction, sources: list[Source]) -> Any:
    """The output in terms of the inputs. Only the nodes that it rests on are followed."""
    model, rows = call.model, call.fixed_rows or _TRIAL_ROWS
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    values: dict[str, Any] = {name: widened(x) for name, x in constants_of(model.graph).items()}
    for entry in call.inputs:
        values[entry.name] = Traced.of([sources[j] for j in entry.positions], (rows, *entry.tail))
    for node in _needed(model.graph, call.output, set(values)):
        inputs = [values[name] if name else None for name in _read_by(node)]
        if node.doc_string in (GAP_CODES, CURVES):
            values[node.output[0]] = inputs[0]
            continue
        if node.doc_string.startswith(SPELLINGS_OF):
            inputs.append(np.array([node.doc_string.removeprefix(SPELLINGS_OF)], object))
            node = type(node)(op_type="Equal", input=[*node.input, "text"], output=node.output)
        place = f"{node.op_type} {node.name!r}" if node.name else node.op_type
        try:
            if any(attribute.HasField("g") for attribute in node.attribute):
                raise NoChain("it branches or loops")
            if any(isinstance(x, Traced) for x in inputs):
                results = followed(node, opsets, inputs, place)
            else:
                results = evaluated(node, opsets, inputs)
        except NoChain as error:
            error.place = error.place or place
            raise
        values.update(
            zip(node.output, results if type(results) is list else [results], strict=False)
        )
    output = values[call.output]
    return output if isinstance(output, Traced) else output.reshape(rows, -1)[0]


def _read_by(node: Any) -> Any:
    """What our own export adds for gaps' codes and for curves is taken from its metadata."""
    return node.input[:1] if node.doc_string in (GAP_CODES, CURVES) else node.input


def _needed(graph: Any, output: str, known: set[str]) -> list[Any]:
    """The nodes that lead to the output, each after those that it reads."""
    makers = {name: node for node in graph.node for name in node.output}
    order, pending, done = [], [output], known | {""}
    while pending:
        if pending[-1] in done:
            pending.pop()
        elif missing := [name for name in _read_by(makers[pending[-1]]) if name not in done]:
            pending += missing
        else:
            order.append(makers[pending.pop()])
            done.update(order[-1].output)
    return order


def _precision(graph: Any) -> float:
    """float32's, which even a graph of doubles may use in places, or float16's."""
    is_half = any(x.dtype == np.float16 for x in constants_of(graph).values())
    return float(np.finfo(np.float16 if is_half else np.float32).eps)
