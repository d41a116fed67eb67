"""A function that checks the compiled code against answers computed here."""

import numpy as np

from ..._data.columns import CategoricalColumn
from ..._model.fixed.model import FixedModel
from ..._model.model import Model
from ..._model.readings import probes
from ..feature_map import has_text
from ..precision import predictions
from .source import Source
from .special import set_nan
from .text import loop

_ROWS = 8
# Stands for a gap in the table, since NAN is no constant expression for every compiler.
_GAP = 3e38


def define_floating(c: Source, model: Model) -> None:
    dtype = np.float32 if c.real == "float" else np.float64
    readings = probes(model.encoding, _ROWS)
    answers, rows = predictions(model, readings, np.float64), readings.copy()
    # The compiler may sum in another order, and has its own exp. Both err as float32 does in
    # NumPy, in proportion to the type's precision.
    errors = np.abs(predictions(model, readings, np.float32) - answers).max(axis=0)
    errors = np.nan_to_num(errors / np.finfo(np.float32).eps, posinf=0)
    tolerances = np.finfo(dtype).eps * (32 * errors + 1024 * np.abs(answers).max(axis=0))
    for column, values in zip(model.encoding.columns, rows.T, strict=True):
        if isinstance(column, CategoricalColumn):
            keys = [*range(column.width)] if has_text(column) else [*column.categories]
            values[:] = np.array([*keys, -_GAP], np.float64)[values.astype(int)]
    rows = np.hstack([np.where(np.isnan(rows), _GAP, rows), answers])
    tolerance = c.table("tolerances", c.real, tolerances) + "[j]"
    value = [
        "inputs[i] = row[i];",
        f"if (row[i] > {c.number(0.9 * _GAP)}) {set_nan(c, 'inputs[i]')}",
    ]
    right = f"outputs[j] <= answers[j] + {tolerance} && outputs[j] >= answers[j] - {tolerance}"
    _define(c, "", c.real, c.table("known", c.real, rows), value, right)


def define_fixed(c: Source, model: FixedModel) -> None:
    inputs = model.inputs.of_readings(probes(model.encoding, _ROWS))
    known = c.table("known", "int32_t", np.hstack([inputs, model.fixed_outputs(inputs)]))
    _define(c, "_fixed", "int32_t", known, ["inputs[i] = row[i];"], "outputs[j] == answers[j]")


def _define(c: Source, suffix: str, ctype: str, known: str, value: list[str], right: str) -> None:
    """Each row of the table ``known`` holds the inputs, and then the answers."""
    one_row = [
        f"const {c.NAME}_FLASH {ctype} *row = {known}[r], *answers = row + {c.NAME}_N_INPUTS;",
        "int right;",
        *loop(f"{c.NAME}_N_INPUTS", value, "i"),
        f"right = {c.name}_predict{suffix}(inputs, outputs) >= 0;",
        *loop(f"{c.NAME}_N_OUTPUTS", [f"right &= {right};"]),
        "failures += !right;",
    ]
    body = [
        f"{ctype} inputs[{c.NAME}_N_INPUTS + 1] = {{0}}, outputs[{c.NAME}_N_OUTPUTS];",
        "int failures = 0;",
        *loop(_ROWS, one_row, "r"),
        "return failures;",
    ]
    c.function(
        "int ${name}_self_test(void)",
        body,
        f"Runs {c.name}_predict{suffix} on {_ROWS} rows with known answers, and returns how many "
        "came out wrong.",
    )
