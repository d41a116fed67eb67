"""A network on lagged signals as plain lists and dictionaries, and back."""

from typing import Any

import numpy as np

from ..._data.targets import Values
from ..._model.fixed.model import WEIGHT_LIMITS
from ..._model.series.model import SeriesModel
from ..._model.series.recurrent import Recurrent, Term, feedback_for
from .read import Node, read_ends
from .write import describe_ends


def describe_series(model: SeriesModel) -> dict[str, Any]:
    network = model.network
    return {
        "kind": "series",
        "dtype": model.dtype,
        **describe_ends(model.encoding, model.target, model.reading),
        "time": model.time,
        "runs": model.runs,
        "step": model.step,
        "terms": list(map(list, network.terms)),
        "hidden": network.hidden.tolist(),
        "outputs": network.output.tolist(),
        "limits": [list(own[2:4]) for own in network.feedback],
    }


def read_series(root: Node) -> SeriesModel:
    encoding, target, reading = read_ends(root)
    terms, limits = tuple(map(_term, root["terms"].items())), root["limits"].matrix(2)
    if not isinstance(target, Values) and not np.all(limits == (0, 1)):
        root["limits"].refuse("0 and 1 for each class")
    hidden = root["hidden"].matrix(len(terms) + 1)
    output = root["outputs"].matrix(len(terms) + len(hidden) + 1)
    time, runs = (root[key].of_type(str) if root[key] else None for key in ("time", "runs"))
    step = root["step"].number() if root["step"] else None
    if step is not None and step <= 0:
        root["step"].refuse("above zero")
    network = Recurrent(terms, hidden, output, feedback_for(target.link, limits), target.link)
    dtype = root["dtype"].choice("float64", *WEIGHT_LIMITS)
    return SeriesModel(encoding, network, target, dtype, time, runs, step, reading)


def _term(node: Node) -> Term:
    pair = node.of_type(list)
    return (
        (pair[0], pair[1])
        if list(map(type, pair)) == [int, int]
        else node.refuse("a channel and a lag")
    )
