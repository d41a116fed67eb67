"""A dense or RBF network in float or double."""

import math

import numpy as np

from ..._base.types import Layer
from ..._data.columns import NumericColumn
from ..._data.targets import Labels
from ..._model.activations import parse_activation
from ..._model.model import Model
from . import interface
from .elementary import erfc, exp, link, log1p, undone
from .layout import Layout, Run, buffer_sizes, is_diagonal
from .source import Source
from .special import define_gaps, is_gap, is_not_finite
from .text import indented, loop

_DOT = """
static $real ${name}_dot(const $real *x, const ${NAME}_FLASH $real *w, int n, $real sum)
{
    for (int i = 0; i < n; i++) sum += x[i] * w[i];
    return sum;
}"""

_DISTANCE = """
static $real ${name}_distance(const $real *x, const ${NAME}_FLASH $real *center, int n)
{
    $real sum = 0.0$f;
    for (int i = 0; i < n; i++) sum += (x[i] - center[i]) * (x[i] - center[i]);
    return sum;
}"""

_BEND = """
/* p holds the corners, each as x and y. x lies between the first and the last. */
static $real ${name}_bend($real x, const ${NAME}_FLASH $real *p)
{
    while (x > p[2]) p += 2;
    return x > p[0] ? p[1] + (x - p[0]) / (p[2] - p[0]) * (p[3] - p[1]) : p[1];
}"""

_TANH = """
static float ${name}_tanh(float h)
{
    const float t = $power, y = t / (t + 2.0f);
    return h < 0.0f ? y : -y;
}"""


def stages(model: Model) -> list[Layer]:
    """The layers that the code computes, on features in the layout's order. Each writes one
    buffer, so a radial layer is two: its weights, and then its centres."""
    order, (first, *later) = Layout.of(model.encoding).order, model.raw_output_layers()
    first = first._replace(weights=first.weights[order])
    if first.centers is not None and is_diagonal(model.layers[0].weights):
        first = Layer(first.weights[:, order], first.bias[order], centers=first.centers[:, order])
    split = []
    for layer in (first, *later):
        split += [Layer(layer.weights, layer.bias)] * (layer.centers is not None) + [layer]
    return split


def define(c: Source, model: Model) -> None:
    c.includes += ["math.h", "string.h"]  # callers that include the file have relied on both
    encoding, target, layers = model.encoding, model.target, stages(model)
    interface.describe(c, encoding, target, saturates=False)
    layout, refuse = Layout.of(encoding), interface.refusal(c)
    define_gaps(c, encoding)
    sizes = buffer_sizes([encoding.width, *(layer.units for layer in layers[:-1])])
    body = [f"{c.real} {buffer}[{size}];" for buffer, size in sizes.items()]
    body += ["int k;"] * bool(layout.categorical) + ["*flags = 0;"]
    body += _encode(c, layout, refuse) or ["(void)inputs;"]
    for index, layer in enumerate(layers[:-1]):
        body += _apply(c, index, layer, "ab"[index % 2], "ba"[index % 2] + "[j]")
    last, result = len(layers) - 1, f"outputs[{'1 + ' * (target.link == 'logistic')}j]"
    body += _apply(c, last, layers[last], "ab"[last % 2], result)
    body += [f"outputs[0] = {c.number(0)};"] * (target.link == "logistic")
    if not isinstance(target, Labels) and target.transform:
        body += loop(target.width, [f"outputs[j] = {undone(c, target.transform, 'outputs[j]')};"])
    body += loop(f"{c.NAME}_N_OUTPUTS", [f"if ({is_not_finite(c, 'outputs[j]')}) {refuse}"])
    body += [f"(void){buffer};" for buffer in sizes if not all(x.units for x in layers)]
    body.append(f"return {link(c, target)};")
    interface.entry_points(c, "", c.real, body, interface.about_raw_units(c, target))
    interface.define_codes(c, encoding)


def _encode(c: Source, layout: Layout, refuse: str) -> list[str]:
    lines, one, zero = [], c.number(1), c.number(0)
    for number, run in enumerate(layout.runs):
        lines += _read_numbers(c, number, run, refuse)
    lines += [f"a[{slot}] = {is_gap(c, i)} ? {one} : {zero};" for i, slot in layout.flagged]
    for index, column, slot in layout.categorical:
        unseen = c.table(f"unseen{index}", c.real, column.unseen) if column.unseen else None
        lines += interface.one_hot(
            c,
            column,
            slot,
            is_gap=is_gap(c, index),
            position=interface.position_of(c, index, column),
            levels=(one, zero, unseen),
            refuse=refuse,
        )
    return lines


def _read_numbers(c: Source, number: int, run: Run, refuse: str) -> list[str]:
    def constants(column: NumericColumn) -> list[float]:
        fill = (
            [] if column.fill is None else [np.clip(column.fill, *column.bounds or (None, np.inf))]
        )
        return [column.offset, column.scale, *(column.bounds or ()), *fill]

    names = ["offset", "scale", *["low", "high"] * run.clips, *["fill"] * run.fills]
    table = c.table(f"numbers{number}", c.real, [*map(constants, run.columns.values())])
    source, slot = interface.run_indices(c, number, run)
    body = [
        f"const {c.NAME}_FLASH {c.real} *p = {table}[i]; /* {', '.join(names)} */",
        f"{c.real} x = inputs[{source}];",
    ]
    if run.fills:
        fill = [f"x = p[{len(names) - 1}];", f"*flags |= {c.NAME}_FILLED;"]
        body += [f"if ({is_gap(c, source)}) {{", *indented(fill), "}"]
    if run.clips:
        clip = ["x = x < p[2] ? p[2] : p[3];", f"*flags |= {c.NAME}_CLIPPED;"]
        body.append(f"if ({is_not_finite(c, 'x')}) {refuse}")
        body += ["if (x < p[2] || x > p[3]) {", *indented(clip), "}"]
    if run.bends:
        c.helper(_BEND)
        corners = [column.corners.T.ravel() for column in run.columns.values()]
        curves = c.table(f"curves{number}", c.real, np.concatenate(corners))
        firsts = c.table(f"firsts{number}", "uint16_t", interface.firsts(corners))
        body.append(f"x = {c.name}_bend(x, {curves} + {firsts}[i]);")
    body.append(f"a[{slot}] = (x - p[0]) / p[1];")
    if not run.clips:
        body.append(f"if ({is_not_finite(c, f'a[{slot}]')}) {refuse}")
    return loop(len(run.columns), body, "i")


def _apply(c: Source, index: int, layer: Layer, x: str, result: str) -> list[str]:
    if not layer.units:
        return []
    if layer.centers is not None:
        if not layer.centers.size:
            return loop(layer.units, [f"{result} = {c.number(1)};"])
        c.helper(_DISTANCE)
        centers = c.table(f"centers{index}", c.real, layer.centers)
        distance = f"-{c.name}_distance({x}, {centers}[j], {len(layer.bias)})"
        return loop(layer.units, [f"{result} = {exp(c, distance)};"])
    h = f"{c.table(f'bias{index}', c.real, layer.bias)}[j]"
    if is_diagonal(layer.weights):
        h += f" + {x}[j] * {c.table(f'weights{index}', c.real, layer.weights.diagonal())}[j]"
    elif layer.weights.size:
        c.helper(_DOT)
        weights = c.table(f"weights{index}", c.real, layer.weights.T)
        h = f"{c.name}_dot({x}, {weights}[j], {len(layer.weights)}, {h})"
    if layer.activation == "identity":
        return loop(layer.units, [f"{result} = {h};"])
    formula = _formula(c, layer.activation)
    return loop(layer.units, [f"const {c.real} h = {h};", f"{result} = {formula};"])


def _formula(c: Source, activation: str) -> str:
    """The transfer function of h."""
    name, parameter = parse_activation(activation)
    f, (zero, one, p) = "f" * (c.real == "float"), map(c.number, (0, 1, parameter))
    match name:
        case "relu":
            return f"h < {zero} ? {zero} : h"
        case "leaky_relu":
            return f"h < {zero} ? {p} * h : h"
        case "elu":
            return f"h < {zero} ? {p} * {exp(c, 'h', less_one=True)} : h"
        case "logistic" | "silu":
            return f"{'h' if name == 'silu' else one} / ({one} + {exp(c, '-h')})"
        case "gelu":
            return f"0.5{f} * h * {erfc(c, f'{c.number(-math.sqrt(0.5))} * h')}"
        case "gelu_tanh":
            cubic = f"{c.number(-math.sqrt(8 / math.pi))} * h * ({one} + 0.044715{f} * h * h)"
            return f"h / ({one} + {exp(c, cubic)})"
        case "softplus":
            return f"(h < {zero} ? {zero} : h) + {log1p(c, exp(c, f'h < {zero} ? h : -h'))}"
        case "sine":
            return f"sin{f}(h)"
    if c.real == "double":
        return "tanh(h)"
    c.helper(_TANH, power=exp(c, "h < 0.0f ? h + h : -(h + h)", less_one=True))
    return f"{c.name}_tanh(h)"
