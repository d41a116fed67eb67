"""How an ONNX model is run on the columns of a table."""

import json
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import optional_module
from ..._base.types import Floats
from ..._data.table import default_names
from ..tables import numbers_for_model
from .files import attributes_of, constants_of, fed_inputs, load_onnx, session_of, without_erfc

onnx = optional_module("onnx", "reading an ONNX model")
_REAL_TYPES = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16
_BATCH_ROWS = 4096


class Input(NamedTuple):
    """A tensor of shape (rows, *tail), which holds the table's columns at ``positions``."""

    name: str
    dtype: np.dtype[Any]
    tail: tuple[int, ...]
    positions: range | list[int]


class OnnxFunction:
    """The graph's inputs take the columns in turn. If each takes one, it goes by its name."""

    def __init__(self, source: Any, n_columns: int | None) -> None:
        self.model = without_erfc(load_onnx(source))
        graph = self.model.graph
        self.inputs, self.fixed_rows = _inputs(graph, n_columns)
        widths = [len(entry.positions) for entry in self.inputs]
        self.named = len(widths) > 1 and set(widths) == {1}
        own = tuple(entry.name for entry in self.inputs)
        self.names = own if self.named else default_names(sum(widths))
        stated = self.stated("inputs")
        if stated is not None and (own == ("X",) or set(own) <= set(stated)):
            self._take_names(tuple(stated))
        self.output, self.classes = _output(graph)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    def stated(self, key: str) -> list[str] | None:
        """A list of names from the metadata of our own export."""
        notes = {entry.key: entry.value for entry in self.model.metadata_props}
        if self.model.producer_name != "netsieve" or key not in notes:
            return None
        names = json.loads(notes[key])
        return list(map(str, names)) if isinstance(names, list) else None

    def _take_names(self, names: tuple[str, ...]) -> None:
        """They include the columns that are not used, and so have no input."""
        if any(entry.dtype == object for entry in self.inputs):
            self.inputs = [e._replace(positions=[names.index(e.name)]) for e in self.inputs]
        elif len(names) != len(self.names):
            return
        self.names, self.named = names, not names or names != default_names(len(names))

    @cached_property
    def session(self) -> Any:
        return session_of(self.model, threads=1)

    def __call__(self, columns: list[NDArray[Any]]) -> Floats:
        """(rows, outputs). A gap is NaN or None."""
        count, step = max(map(len, columns), default=1), self.fixed_rows or _BATCH_ROWS
        whole = {entry.name: self._tensor(entry, columns, count) for entry in self.inputs}
        outputs = []
        for start in range(0, count, step):
            # A graph with a fixed number of rows gets its last batch filled up.
            rows = np.arange(start, start + (self.fixed_rows or min(step, count - start))) % count
            session, feed = self.session, {name: x[rows] for name, x in whole.items()}
            try:
                (output,) = session.run([self.output], feed)
            except Exception as error:  # onnxruntime's errors have no base of their own
                raise ValueError(f"the ONNX model fails on these rows: {error}") from None
            if isinstance(output, list) and self.classes is not None:
                output = [[row[label] for label in self.classes.tolist()] for row in output]
            outputs.append(np.asarray(output, np.float64).reshape(len(rows), -1))
        return np.vstack(outputs)[:count]

    def _tensor(self, entry: Input, columns: list[NDArray[Any]], count: int) -> NDArray[Any]:
        tensor = np.empty((count, len(entry.positions)), entry.dtype)
        for index, position in enumerate(entry.positions):
            values = columns[position]
            if entry.dtype == object:
                tensor[:, index] = ["" if x is None or x != x else str(x) for x in values.tolist()]
            else:
                whole = entry.dtype.kind != "f"
                tensor[:, index] = numbers_for_model(self.names[position], values, whole)
        return tensor.reshape(count, *entry.tail)


def _inputs(graph: Any, n_columns: int | None) -> tuple[list[Input], int | None]:
    """The inputs, and the number of rows if the graph has fixed it."""
    inputs, start, heights, values = [], 0, {}, fed_inputs(graph)
    for value in values:
        kind = value.type.tensor_type
        sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in kind.shape.dim]
        if len(values) == 1 and n_columns and sizes[1:] == [-1]:
            sizes[1] = n_columns
        if not sizes or min(sizes[1:], default=0) < 0:
            raise ValueError(
                f"the ONNX input {value.name!r} is no table: it needs an axis for the rows, and "
                "a fixed size along the others. For a matrix, give as_network its input_names; "
                "prune_model takes a model with inputs of any kind"
            )
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
        width, heights[value.name] = math.prod(sizes[1:]), sizes[0] if sizes[0] > 0 else None
        inputs.append(Input(value.name, dtype, tuple(sizes[1:]), range(start, start + width)))
        start += width
    if len(set(heights.values())) > 1:
        raise ValueError(
            f"the ONNX inputs differ in their numbers of rows, {heights}, so they are not one "
            "table; a constant may have been exported as an input. prune_model takes a model with "
            "inputs of any kind"
        )
    return inputs, next(iter(heights.values()), None)


def _output(graph: Any) -> tuple[str, NDArray[Any] | None]:
    """The first output that holds values or probabilities, and the labels if there are any."""
    chosen, classes = set[str](), None  # what follows from the choice of a class
    for node in graph.node:
        for name, labels in attributes_of(node).items():
            if name.startswith("classlabels_") and len(labels):
                classes = np.array(labels)
        if node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in chosen:
            classes = constants_of(graph).get(node.input[0], classes)
        if node.op_type == "ArgMax" or chosen.intersection(node.input):
            chosen.update(node.output)
    if classes is not None and classes.dtype.kind == "S":
        classes = np.array([label.decode() for label in classes], object)
    for value in graph.output:
        is_real = value.type.tensor_type.elem_type in _REAL_TYPES
        if value.name not in chosen and (is_real or value.type.HasField("sequence_type")):
            return value.name, classes
    raise ValueError("the ONNX model gives no values or probabilities; export it with them")
