"""The functions in float around the integer code. They need no C library either."""

from ..._data.targets import Labels
from ..._model.fixed.inputs import FARTHEST
from ..._model.fixed.model import FixedModel
from . import interface
from .elementary import link, undone
from .layout import Layout
from .source import Source
from .special import define_gaps, is_gap, is_not_finite
from .text import loop

SCALE = """
static int32_t ${name}_scale(float x, const ${NAME}_FLASH float *p) /* offset, gain */
{
    x -= p[0];
    x *= p[1];
    x = x < -$farthest ? -$farthest : x > $farthest ? $farthest : x;
    x += x < 0.0f ? -0.5f : 0.5f;
    return (int32_t)x;
}"""


def define(c: Source, model: FixedModel) -> None:
    define_gaps(c, model.encoding)
    target, width = model.target, len(model.encoding.columns)
    refuse = interface.refusal(c)
    body = [
        f"int32_t fixed[{max(width, 1)}] = {{0}}, results[{c.NAME}_N_OUTPUTS];",
        "int status;",
        "*flags = 0;",
        *(_scale_inputs(c, model, refuse) or ["(void)inputs;"]),
        f"status = {c.name}_predict_fixed_checked(fixed, results, flags);",
        f"if (status < 0) {refuse}",
    ]
    count, scaling = f"{c.NAME}_N_OUTPUTS", model.output_scaling
    if isinstance(target, Labels):
        body += loop(count, [f"outputs[j] = (float)results[j] * {c.number(scaling.steps[0])};"])
        body.append(f"(void){link(c, target)};")
    else:
        steps = c.table("output_steps", "float", scaling.steps)
        offsets = c.table("output_offsets", "float", scaling.offsets)
        value = undone(c, target.transform, f"(float)results[j] * {steps}[j] + {offsets}[j]")
        body += loop(
            count, [f"outputs[j] = {value};", f"if ({is_not_finite(c, 'outputs[j]')}) {refuse}"]
        )
    about = (
        f"This scales the row and calls {c.name}_predict_fixed. If it is never called, the linker "
        "drops it, and with it all floating point."
    )
    body.append("return status;")
    interface.entry_points(c, "", "float", body, interface.about_raw_units(c, target), about)
    interface.define_codes(c, model.encoding)


def _scale_inputs(c: Source, model: FixedModel, refuse: str) -> list[str]:
    layout, lines, scaling = Layout.of(model.encoding), [], model.input_scaling
    if numeric := sorted(index for run in layout.runs for index in run.columns):
        c.helper(SCALE, farthest=c.number(FARTHEST))
        features = model.encoding.starts[numeric]
        pairs = list(zip(scaling.offsets[features], 1 / scaling.steps[features], strict=True))
        table, columns = c.table("scales", "float", pairs), c.table("scaled", "uint16_t", numeric)
        body = [
            f"const int at = {columns}[i];",
            f"if ({is_gap(c, 'at')}) fixed[at] = {c.NAME}_GAP;",
            f"else if ({is_not_finite(c, 'inputs[at]')}) {refuse}",
            f"else fixed[at] = {c.name}_scale(inputs[at], {table}[i]);",
        ]
        lines += loop(len(numeric), body, "i")
    for index, column, _ in layout.categorical:
        position = interface.position_of(c, index, column)
        lines.append(f"fixed[{index}] = {is_gap(c, index)} ? {c.NAME}_GAP : {position};")
    return lines
