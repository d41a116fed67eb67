"""``netsieve predict`` with a network on lagged signals."""

from typing import Any

import numpy as np
import pandas as pd

from ..._data.targets import Labels
from ..._network.series import SeriesNetwork, predicted
from ..columns import read_target
from ..messages import note, warn
from ..predicting import input_batches, model_inputs
from ..reading import Source
from ..reading.arrow import as_arrow
from ..writing import Columns, class_columns, with_copies
from .files import runs_in, times_in, whole


def simulated(
    source: Source, network: SeriesNetwork, given: dict[str, Any], probabilities: bool
) -> Columns:
    """By default a free run, which starts from the file's first measurements if it has any."""
    model, target = network._model, network._model.target
    names = list(target.names or ()) if model.feeds_back else []
    wanted = (*names, *filter(None, (model.time, model.runs)))
    sheet = whole(own for own, _ in input_batches(source, network, given, given["include"], wanted))
    X, header = pd.DataFrame(model_inputs(network, sheet)), sheet.header
    for key in filter(None, (model.time, model.runs)):
        if not (own := header.match(key)):
            warn(f"the file has no column {key!r}, so its rows are taken as one unbroken recording")
            del X[key]
        else:
            X[key] = (
                times_in(sheet, own, given["date_format"])
                if key == model.time
                else runs_in(sheet, own)
            )
    y, found, horizon = (
        None,
        [own for name in names if (own := header.match(name))],
        given["horizon"] or "free",
    )
    if names and len(found) == len(names):
        task = (
            "classification"
            if isinstance(target, Labels) and not target.is_multilabel
            else "regression"
        )
        y = pd.DataFrame(
            {
                name: read_target(sheet, own, task, None)
                for name, own in zip(names, found, strict=True)
            }
        )
        if horizon == "free":
            note(f"a free run, which takes only its first {model.memory} row(s) from {found[0]!r}")
    elif model.feeds_back and horizon != "free":
        raise ValueError("--horizon needs the target's measurements, which the file lacks")
    elif model.feeds_back:
        warn("the file has no measurements to start from, so the run starts from the target's mean")
    outputs = predicted(model, X, y, horizon, None, given["threads"], sheet.place)
    if isinstance(target, Labels):
        made = class_columns(
            target, target.probabilities(outputs), target.decode(outputs), probabilities
        )
    else:
        values = target.decode(outputs).reshape(outputs.shape).T
        titles = target.names or model.output_names
        made = [
            (name, as_arrow(np.ascontiguousarray(own)))
            for name, own in zip(titles, values, strict=True)
        ]
    return with_copies(sheet, given["include"], made)
