"""The whole file."""

import os
from dataclasses import replace

from ...._base.checks import check_choice
from ...._data.columns import CategoricalColumn
from ...._data.targets import Labels
from ...._model.fixed.model import WEIGHT_LIMITS
from ...._model.series.model import SeriesModel
from ..footprint import REALS
from ..interface import n_outputs
from ..source import Source
from ..text import string
from ..write import written
from . import fixed, floating


def series_to_c(
    model: SeriesModel, path: str | os.PathLike[str] | None, name: str, dtype: str, header: bool
) -> str:
    c = Source(name, REALS.get(check_choice("dtype", dtype, [*REALS, *WEIGHT_LIMITS]), "float"))
    kept, target = model.encoding.subset(model.columns.tolist()), model.target
    pace = (
        f" It was fitted on steps of {model.step:g} (seconds, if the times were dates)."
        if model.step
        else ""
    )
    c.about.append(
        f"A network on signals over time, in {dtype}, exported by netsieve. C99 or C++. It "
        f"allocates nothing, and keeps its past in a {name}_state that the caller owns.{pace}"
    )
    for index, column in enumerate(kept.columns):
        if isinstance(column, CategoricalColumn):
            known = (f"{at} for {string(str(x))}" for at, x in enumerate(column.categories))
            lines = [f"    inputs[{index}] is a position:", *known, "-1 to hold the last"]
            c.about.append("\n        ".join(lines))
    c.macro("N_INPUTS", len(kept.columns))
    c.macro("N_OUTPUTS", n_outputs(target))
    c.macro("MEMORY", model.memory, "the longest lag")
    c.names("input_names", kept.names)
    if isinstance(target, Labels):
        c.names("class_names", map(str, target.classes.tolist()))
    else:
        c.names("output_names", model.output_names)
    if dtype in REALS:
        c.includes += ["math.h"] * (dtype == "float64")
        floating.define(c, model)
    else:
        fixed.define(c, replace(model, dtype=dtype))
    return written(c, path, header)
