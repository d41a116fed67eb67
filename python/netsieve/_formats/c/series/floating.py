"""A step in float or double."""

import numpy as np

from ...._data.targets import Values
from ...._model.series.model import SeriesModel
from ..elementary import link, undone
from ..source import Source
from ..special import define_gaps, is_gap, is_not_finite
from ..text import loop
from . import state

_SUM = """
/* w holds n weights, and then the bias. */
static $real ${name}_sum(const $real *x, const ${NAME}_FLASH $real *w, int n)
{
    $real sum = w[n];
    for (int i = 0; i < n; i++) sum += w[i] * x[i];
    return sum;
}"""

STEP = "int ${name}_step(${name}_state *state, const $real *inputs, $real *outputs)"
MEASURE = "void ${name}_measure(${name}_state *state, const $real *measured)"


def define(c: Source, model: SeriesModel) -> None:
    network, target, terms = model.network, model.target, len(model.network.terms)
    state.define_state(c, model, c.real, np.zeros(len(model.channels.columns) + target.width))
    c.helper(_SUM)
    width, (half, one) = terms + network.units, map(c.number, (0.5, 1))
    body = [f"{c.real} x[{width or 1}]{' = {0}' * (not width)}, z[{target.width}];"]
    body += ["int best = 0;"] * (target.link == "softmax")
    body += [*state.advance(c, model), *_read(c, model), *state.gather(c, model)]
    if network.units:
        hidden = c.table("hidden", c.real, network.hidden)
        unit = [
            f"{c.real} t = {c.name}_sum(x, {hidden}[j], {terms});",
            f"t = t < -{one} ? -{one} : t > {one} ? {one} : t;",
            f"x[{terms} + j] = t * ({c.number(1.5)} - {half} * t * t);",
        ]
        body += loop(network.units, unit)
    output = c.table("output", c.real, network.output)
    body += loop(target.width, [f"z[j] = {c.name}_sum(x, {output}[j], {width});"])
    base, gain = map(c.number, network.feedback[0][:2])
    body += state.feed_back(c, model, network, c.real, lambda lead: f"{base} + {gain} * {lead}")
    if isinstance(target, Values):
        ends = c.table("ends", c.real, np.c_[target.offset, target.scale])
        value = undone(c, target.transform, f"z[j] * {ends}[j][1] + {ends}[j][0]")
        scaled = f"({transformed(c, target, 'measured[j]')} - {ends}[j][0]) / {ends}[j][1]"
        put = f"{c.name}_put(state, {len(model.channels.columns)} + j, {scaled});"
        measure = loop(target.width, [f"if ({is_measured(c, target, 'measured[j]')}) {put}"])
    else:
        value = "z[j]"
        known = f"!({is_not_finite(c, '{0}')}) && {{0}} >= 0"
        measure = state.put_class(c, model, one, c.number(0), known)
    body += finish(c, model, value)
    c.function(STEP, body, about_step(c, model))
    c.function(MEASURE, measure, state.about_measure(c, model, "NAN"))


def finish(c: Source, model: SeriesModel, value: str) -> list[str]:
    """Writes the values, or the probabilities of these logits, and returns."""
    is_pair = model.target.link == "logistic"
    lines = loop(model.target.width, [f"outputs[{'1 + ' * is_pair}j] = {value};"])
    return [*lines, *[f"outputs[0] = {c.number(0)};"] * is_pair, f"return {link(c, model.target)};"]


def transformed(c: Source, target: Values, x: str) -> str:
    if target.transform and "math.h" not in c.includes:
        c.includes.append("math.h")
    shifted = f"{c.number(1)} + {x}" if target.transform == "log1p" else x
    return f"log{'f' * (c.real == 'float')}({shifted})" if target.transform else x


def is_measured(c: Source, target: Values, x: str) -> str:
    least = {"log": " && {} > 0", "log1p": " && {} > -1"}.get(target.transform or "", "")
    return f"!({is_not_finite(c, x)}){least.format(x)}"


def about_step(c: Source, model: SeriesModel) -> str:
    gives = {"identity": "predictions, and returns 0", "multilabel": "probabilities, and returns 0"}
    return (
        f"One step in time. Takes {c.NAME}_N_INPUTS readings in raw units, in the order of "
        f"{c.name}_input_names. NAN holds the last reading. Writes {c.NAME}_N_OUTPUTS "
        f"{gives.get(model.target.link, 'probabilities, and returns the index of the likeliest')}."
    )


def _read(c: Source, model: SeriesModel) -> list[str]:
    own = model.channels
    if not len(own.columns):
        return ["(void)inputs;"]
    define_gaps(c, model.encoding.subset(model.columns.tolist()))
    sources = c.table("sources", "uint16_t", model.columns.searchsorted(own.columns))
    numbers = c.table("numbers", c.real, np.c_[own.offsets, own.scales, own.lows, own.highs])
    body = [
        f"const {c.NAME}_FLASH {c.real} *p = {numbers}[j]; /* offset, scale, low, high */",
        f"{c.real} v = inputs[{sources}[j]];",
        f"if ({is_gap(c, f'{sources}[j]')}) continue;",
    ]
    if (own.keys >= 0).any():
        key = f"{c.table('keys', 'int16_t', own.keys)}[j]"
        body += [
            f"if ({key} >= 0 && v < 0) continue;",
            f"if ({key} >= 0) v = v == ({c.real}){key} ? {c.number(1)} : {c.number(0)};",
        ]
    body += [
        "v = v < p[2] ? p[2] : v > p[3] ? p[3] : v;",
        f"{c.name}_put(state, j, (v - p[0]) / p[1]);",
    ]
    return loop(len(own.columns), body)
