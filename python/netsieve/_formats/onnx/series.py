"""One step of a network on lagged signals, with its state as an input and an output.

The state holds the past of each channel, as the C code does, and then two flags: whether one step
has been taken, and whether two have. So zeros are a new state.
"""

import os
from typing import Any

import numpy as np

from ..._base.checks import check_choice
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.targets import Labels, Values
from ..._model.series.model import SeriesModel
from ..._model.series.state import State
from ..feature_map import gap_codes_of
from ..precision import needs_double
from .graph import DOUBLE, FLOAT, Graph, onnx
from .write import add_predictions, finished


def series_to_onnx(model: SeriesModel, path: str | os.PathLike[str] | None, dtype: str) -> Any:
    if model.dtype != "float64":
        raise ValueError(f"{model.dtype} exports to C only; export the network that it came from")
    graph = Graph(
        ["X", "state", "measured"],
        check_choice("dtype", dtype, ("float64", "float32")) == "float64",
        19,
    )
    network, target, (starts, slots) = model.network, model.target, State.of(model)
    size, first, kept = (
        int(starts[-1]),
        len(model.channels.columns),
        model.encoding.subset(model.columns.tolist()),
    )
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    is_newest = np.arange(size) == starts[owners]

    def taken(values: str, columns: Any) -> str:
        return graph("Gather", values, np.array(columns, np.int64), axis=1)

    def put(past: str, values: str, channels: range, is_first: str) -> str:
        """The newest values, and in the first step the whole past. NaN changes nothing."""
        own = taken(values, (owners - channels.start).clip(0, len(channels) - 1))
        is_due = graph("And", graph("Or", is_first, is_newest), np.isin(owners, channels))
        return graph("Where", graph("And", is_due, graph("Not", graph("IsNaN", own))), own, past)

    is_fine = graph.is_double and any(
        isinstance(c, NumericColumn) and needs_double(c) for c in kept.columns
    )
    graph.add_input("X", DOUBLE if is_fine else FLOAT, len(kept.columns))
    graph.add_input("state", graph.real, size + 2)
    past, stepped, outputs = (
        taken("state", range(size)),
        taken("state", [size]),
        range(first, len(starts) - 1),
    )
    is_first, was_first = (
        graph("Equal", stepped, 0.0),
        graph("Equal", taken("state", [size + 1]), 0.0),
    )
    past = put(past, _measured(graph, model), outputs, was_first)
    past = taken(past, np.arange(size) - ~is_newest)
    if first:
        past = put(
            past,
            _signals(graph, model, np.float64 if is_fine else np.float32),
            range(first),
            is_first,
        )
    one = graph("Add", graph("Mul", stepped, 0.0), 1.0)
    terms = [taken(past, slots)] if len(slots) else []
    if network.units:
        t = graph("MatMul", graph.joined([*terms, one]), network.hidden.T)
        t = graph("Min", graph("Max", t, -1.0), 1.0)
        terms.append(graph("Mul", t, graph("Sub", 1.5, graph("Mul", graph("Mul", t, 0.5), t))))
    sums = graph("MatMul", graph.joined([*terms, one]), network.output.T)
    base, gain, low, high, _ = np.array(network.feedback).T
    lead = (
        graph("Sub", sums, graph("ReduceMax", sums, np.array([1], np.int64)))
        if target.link == "softmax"
        else sums
    )
    fed = graph("Min", graph("Max", graph("Add", graph("Mul", lead, gain), base), low), high)
    raw = (
        graph("Add", graph("Mul", fed, target.scale), target.offset)
        if isinstance(target, Values)
        else sums
    )
    add_predictions(graph, target, raw)
    graph.joined([put(past, fed, outputs, is_first), one, stepped])
    graph.add_output("next_state", graph.real, size + 2)
    categories = {
        c.name: list(map(str, c.categories))
        for c in kept.columns
        if isinstance(c, CategoricalColumn)
    }
    notes: dict[str, Any] = {
        "inputs": kept.names,
        "lags": model.lags,
        "categories": categories,
        "step": model.step,
    }
    if isinstance(target, Labels):
        notes["classes"] = list(map(str, target.classes.tolist()))
    return finished(graph, notes, path)


def _signals(graph: Graph, model: SeriesModel, given: Any) -> str:
    """(rows, input channels), with NaN where the last reading holds."""
    own = model.channels
    x = graph("Gather", "X", model.columns.searchsorted(own.columns).astype(np.int64), axis=1)
    lacks = graph("IsNaN", x)
    for codes in gap_codes_of([model.encoding.columns[at] for at in own.columns]):
        lacks = graph("Or", lacks, graph("Equal", x, graph.constant(codes.astype(given))))
    x = graph("Cast", x, to=graph.real)
    if (is_category := own.keys >= 0).any():
        lacks = graph("Or", lacks, graph("And", graph("Less", x, 0.0), is_category))
        hits = graph("Cast", graph("Equal", x, own.keys.astype(np.float64)), to=graph.real)
        x = graph("Where", is_category, hits, x)
    x = graph("Min", graph("Max", x, own.lows), own.highs)
    return graph("Where", lacks, np.nan, graph("Div", graph("Sub", x, own.offsets), own.scales))


def _measured(graph: Graph, model: SeriesModel) -> str:
    """The optional input, as (rows, outputs) on the channels' scale. By default it is NaN."""
    target = model.target
    width = target.width if target.link in ("identity", "multilabel") else 1
    graph.inputs.append(
        onnx.helper.make_tensor_value_info("measured", FLOAT, ["measured_rows", width])
    )
    graph.constants.append(
        onnx.numpy_helper.from_array(np.full((1, width), np.nan, np.float32), "measured")
    )
    y = graph.widened("measured")
    if isinstance(target, Values):
        y = graph("Add", y, 1.0) if target.transform == "log1p" else y
        y = (
            graph("Log", graph("Where", graph("Greater", y, 0.0), y, np.nan))
            if target.transform
            else y
        )
        return graph("Div", graph("Sub", y, target.offset), target.scale)
    keys = np.arange(target.width) * 1.0 if target.link == "softmax" else np.ones(target.width)
    hits = graph("Cast", graph("Equal", y, keys), to=graph.real)
    return graph("Where", graph("GreaterOrEqual", y, 0.0), hits, np.nan)
