"""A quantized network on integers alone."""

from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.targets import Labels
from ..._model.fixed.inputs import SLOPE_BITS
from ..._model.fixed.model import FixedActivation, FixedLayer, FixedModel
from . import interface
from .layout import Layout, Run, buffer_sizes
from .source import Source
from .text import indented, loop, numbers, string

SHIFTS = """
/* C leaves the right shift of a negative number to the compiler. This fails unless it floors. */
typedef char ${name}_shifts_round_down[((int32_t)-3 >> 1) == -2 ? 1 : -1];"""

_DOT = """
#ifdef __GNUC__
__attribute__((noinline)) /* a copy in each layer runs out of registers on a Cortex-M0 */
#endif
static int32_t ${name}_dot(const int16_t *x, const ${NAME}_FLASH $weight *w, int n, int32_t sum)
{
    n--;
    do {
        sum += (int32_t)x[n] * w[n];
    } while (--n >= 0);
    return sum;
}"""


def define(c: Source, model: FixedModel) -> None:
    interface.describe(c, model.encoding, model.target, saturates=True)
    c.macro("GAP", "INT32_MIN", "a missing integer input")
    c.helper(SHIFTS)
    layout, (first, *later) = Layout.of(model.encoding), model.layers
    layers = [first._replace(weights=first.weights[layout.order]), *later]
    sizes = buffer_sizes([len(layer.weights) for layer in layers])
    picks = model.target.link in ("logistic", "softmax")
    body = [f"int16_t {buffer}[{size}];" for buffer, size in sizes.items()]
    body += ["int k;"] * bool(layout.categorical)
    body += ["int best = 0;"] * picks + ["*flags = 0;"]
    body += _encode(c, model, layout) or ["(void)inputs;"]
    curves: dict[FixedActivation, str] = {}
    for index, bounds in enumerate(model.activity_bounds()):
        if not layers[index].bias.size:
            body += [f"(void){buffer};" for buffer in sizes]
            continue
        z = _activity(c, index, layers[index], f"{model.dtype}_t")
        if index < len(later):
            lines, value = _activate(c, model.layers[index].activation, bounds, curves)
            lines = [f"int32_t z = {z};", *lines, f"{'ba'[index % 2]}[j] = (int16_t){value};"]
        else:
            lines = [f"outputs[{'1 + ' * (model.target.link == 'logistic')}j] = {z};"]
        body += loop(len(layers[index].bias), lines)
    body += ["outputs[0] = 0;"] * (model.target.link == "logistic")
    if isinstance(model.target, Labels) and model.target.threshold != 0.5:
        lead = (
            "outputs[1]" if model.target.link == "logistic" else "(int64_t)outputs[1] - outputs[0]"
        )
        body.append(f"best = {lead} > {model.margin}L;")
    elif picks:
        body += loop(f"{c.NAME}_N_OUTPUTS", ["if (outputs[j] > outputs[best]) best = j;"])
    body.append(f"return {'best' if picks else 0};")
    interface.entry_points(c, "_fixed", "int32_t", body, *_about(c, model))


def _encode(c: Source, model: FixedModel, layout: Layout) -> list[str]:
    strict = [not run.fills for run in layout.runs]
    strict += [not column.unseen for _, column, _ in layout.categorical]
    refuse = interface.refusal(c, is_fixed=True) if any(strict) else ""
    lines, inputs = [], model.inputs
    for number, run in enumerate(layout.runs):
        lines += _read_numbers(c, model, number, run, refuse)
    for index, slot in layout.flagged:
        one = inputs.levels(index, 1.0)[0]
        lines.append(f"a[{slot}] = inputs[{index}] == {c.NAME}_GAP ? {one} : 0;")
    for index, column, slot in layout.categorical:
        x, unseen = f"inputs[{index}]", None
        if column.unseen:
            unseen = c.table(f"unseen{index}", "int16_t", inputs.levels(index, column.unseen))
        lines += interface.one_hot(
            c,
            column,
            slot,
            is_gap=f"{x} == {c.NAME}_GAP",
            position=f"{x} >= 0 && {x} < {column.width} ? (int){x} : -1",
            levels=(str(inputs.levels(index, 1.0).max(initial=0)), "0", unseen),
            refuse=refuse,
        )
    return lines


def _read_numbers(c: Source, model: FixedModel, number: int, run: Run, refuse: str) -> list[str]:
    table = c.table(f"ranges{number}", "int16_t", [*map(model.inputs.number, run.columns)])
    source, slot = interface.run_indices(c, number, run)
    at_gap = ["x = p[2];", f"*flags |= {c.NAME}_FILLED;"] if run.fills else [refuse]
    outside = [
        f"if (x == {c.NAME}_GAP) {{",
        *indented(at_gap),
        "} else {",
        *indented(["x = x < p[0] ? p[0] : p[1];", f"*flags |= {c.NAME}_CLIPPED;"]),
        "}",
    ]
    body = [
        f"const {c.NAME}_FLASH int16_t *p = {table}[i]; /* low, high{', fill' * run.fills} */",
        f"int32_t x = inputs[{source}];",
        *("if (x < p[0] || x > p[1]) {", *indented(outside), "}"),
    ]
    if run.bends:
        own = [model.inputs.segments[index] for index in run.columns]
        rows = [f"{x}, {y}, {slope}L" for table in own for x, y, slope in table.tolist()]
        curves = c.records(f"curves{number}", "struct { int16_t x, y; int32_t slope; }", rows)
        firsts = c.table(f"firsts{number}", "uint16_t", interface.firsts(own))
        corner = f"{curves}[at]"
        body.insert(1, f"unsigned at = {firsts}[i];")
        body += [
            f"while ({corner}.x < p[1] && x >= {curves}[at + 1].x) at++;",
            f"x = {corner}.y + (((x - {corner}.x) * {corner}.slope) >> {SLOPE_BITS});",
        ]
    return loop(len(run.columns), [*body, f"a[{slot}] = (int16_t)x;"], "i")


def _activity(c: Source, index: int, layer: FixedLayer, weight: str) -> str:
    """A unit's constants lie together, so that one pointer reaches them all."""
    width, members = len(layer.weights), "int32_t bias; uint8_t shift;"
    rows = [f"{bias}, {shift}" for bias, shift in zip(layer.bias, layer.shifts, strict=True)]
    if width:
        c.helper(_DOT, weight=weight)
        members += f" {weight} weights[{width}];"
        own = (numbers(weights, weight) for weights in layer.weights.T)
        rows = [f"{row}, {{{weights}}}" for row, weights in zip(rows, own, strict=True)]
    unit = f"{c.records(f'layer{index}', f'struct {{ {members} }}', rows)}[j]"
    total = f"{c.name}_dot({'ab'[index % 2]}, {unit}.weights, {width}, {unit}.bias)"
    return f"{total if width else f'{unit}.bias'} >> {unit}.shift"


def _activate(
    c: Source, f: FixedActivation, bounds: list[tuple[int, int]], curves: dict[FixedActivation, str]
) -> tuple[list[str], str]:
    """The statements that clip z, where the bound does not rule that out, and then its value."""
    (low, high), lines = zip(*bounds, strict=True), []
    for clips, test, end, passes in (
        (f.form in ("identity", "leaky"), "<", -f.limit, min(low) < -f.limit),
        (f.form not in ("odd", "periodic"), ">", f.limit, max(high) > f.limit),
    ):
        if clips and passes:
            saturate = [f"z = {end};", f"*flags |= {c.NAME}_SATURATED;"]
            lines += [f"if (z {test} {end}) {{", *indented(saturate), "}"]
    if f.form in ("identity", "relu"):
        return lines, "z" if f.form == "identity" else "(z < 0 ? 0 : z)"
    if f.form == "leaky":
        return lines, f"(z < 0 ? (z * {f.table[0]} + {(1 << f.bits) >> 1}) >> {f.bits} : z)"
    if f not in curves:
        curves[f] = _define_curve(c, len(curves), f)
    return lines, f"{curves[f]}(z)"


def _define_curve(c: Source, number: int, f: FixedActivation) -> str:
    table = c.table(f"spline{number}", "int16_t", f.table)
    value = {
        "odd": "z < 0 ? -y : y",
        "ramp": "z < 0 ? y : z + y",
        "tail": "z < 0 ? y : z",
        "periodic": "y",
    }[f.form]
    end = ((len(f.table) - 2) << f.bits) - 1
    within = f"z & {end}" if f.form == "periodic" else f"size < {end} ? size : {end}"
    body = [
        f"/* A quadratic B-spline, with {1 << f.bits} steps between its knots. */",
        *["const int32_t size = z < 0 ? -z : z;"] * (f.form != "periodic"),
        f"const int32_t t = {within}, u = t & {(1 << f.bits) - 1};",
        f"const {c.NAME}_FLASH int16_t *p = {table} + (t >> {f.bits});",
        "const int32_t c0 = p[0], c1 = p[1], c2 = p[2];",
        f"const int32_t slope = 2 * (c1 - c0) + ((u * (c0 - 2 * c1 + c2)) >> {f.bits});",
        f"const int32_t y = (c0 + c1 + 1 + ((u * slope) >> {f.bits})) >> 1;",
        f"return {value};",
    ]
    c.function(f"static int32_t ${{name}}_curve{number}(int32_t z)", body)
    return f"{c.name}_curve{number}"


def _about(c: Source, model: FixedModel) -> list[str]:
    """How to scale each raw reading, and how to read the outputs."""
    inputs, outputs, target = [], [], model.target
    for index, column in enumerate(model.encoding.columns):
        rule, start = "ignored", model.encoding.starts[index]
        if isinstance(column, NumericColumn) and column.bounds:
            offset, bits = model.input_scaling.offsets[start], model.input_scaling.exponents[start]
            shifted = f"(x{_plus(-offset)})" if offset else "x"
            rule = f"round({shifted} * 2^{bits}), for x from "
            rule += " to ".join(f"{end:.7g}" for end in column.bounds)
            rule += "".join(f"; {code:.12g} is a gap" for code in column.gap_codes)
        elif isinstance(column, CategoricalColumn):
            known = ((k, x) for k, x in enumerate(column.categories) if x is not None)
            rule = "".join(f"\n        {k} for {string(str(x))}," for k, x in known)
            rule += "\n        -1 for any other"
        inputs.append(f"    inputs[{index}], {string(column.name)}: {rule}")
    offsets, exponents = model.output_scaling.offsets, model.output_scaling.exponents
    if isinstance(target, Labels):
        returned = "0" if target.is_multilabel else interface.about_the_choice(target)
        gives = f"logits, and returns {returned}"
        outputs.append(f"    the logit of class j is outputs[j] * 2^{-exponents[0]}")
    else:
        gives, inverse = "values, and returns 0", {"log": "exp", "log1p": "expm1"}
        for j, name in enumerate(target.names or [f"y{j}" for j in range(target.width)]):
            value = f"outputs[{j}] * 2^{-exponents[j]}{_plus(offsets[j])}"
            value = f"{inverse[target.transform]}({value})" if target.transform else value
            outputs.append(f"    {string(name)} is {value}")
    return [
        f"Takes one row of {c.NAME}_N_INPUTS integers, with {c.NAME}_GAP for a gap. Any value is "
        "safe: a number outside its range counts as the nearest end. Scale each raw reading x so:",
        "\n".join(inputs),
        f"Writes {c.NAME}_N_OUTPUTS {gives}:",
        "\n".join(outputs),
        f"For a row that the network refuses, it writes {c.NAME}_GAP and returns -1.",
    ]


def _plus(value: float) -> str:
    return f" {'-' if value < 0 else '+'} {abs(float(value))!r}" if value else ""
