"""A step on integers alone, and the functions in float around it."""

import numpy as np

from ...._data.targets import Values
from ...._model.fixed.inputs import FARTHEST
from ...._model.series.integers import UNIT_BITS
from ...._model.series.model import SeriesModel
from ..elementary import undone
from ..fixed import SHIFTS
from ..source import Source
from ..special import define_gaps, is_gap, is_not_finite
from ..text import loop, string
from ..wrapper import SCALE
from . import floating, state

_ONE = 1 << UNIT_BITS
_SUM = """
#ifdef __GNUC__
__attribute__((noinline))
#endif
static int32_t ${name}_sum(const int16_t *x, const ${NAME}_FLASH $weight *w, int n, int row)
{
    int64_t sum = ${name}_biases[row];
    while (--n >= 0) sum += (int32_t)x[n] * w[n];
    sum >>= ${name}_shifts[row];
    return (int32_t)(sum < -536870912L ? -536870912L : sum > 536870912L ? 536870912L : sum);
}"""


def define(c: Source, model: SeriesModel) -> None:
    fixed, target, weight = model.fixed, model.target, f"{model.dtype}_t"
    network, terms, first = fixed.network, len(fixed.network.terms), len(model.channels.columns)
    c.macro("GAP", "INT32_MIN", "a missing integer input")
    c.helper(SHIFTS)
    state.define_state(c, model, "int16_t", fixed.rests)
    c.table("biases", "int64_t", np.r_[network.hidden[:, -1], network.output[:, -1]])
    c.table("shifts", "uint8_t", fixed.shifts)
    c.helper(_SUM, weight=weight)
    width = terms + network.units
    body = [
        f"int16_t x[{width or 1}]{' = {0}' * (not width)};",
        f"int32_t z[{target.width}];",
        "int best = 0;",
    ]
    body += [*state.advance(c, model), *_read(c, model), *state.gather(c, model)]
    # C has no empty array, so a row without weights keeps a zero.
    hidden, output = (x[:, :-1] if x.shape[1] > 1 else 0 * x for x in network[1:3])
    if network.units:
        unit = [
            f"int32_t t = {c.name}_sum(x, {c.table('hidden', weight, hidden)}[j], {terms}, j);",
            f"t = t < -{_ONE} ? -{_ONE} : t > {_ONE} ? {_ONE} : t;",
            f"t *= (int32_t){3 * _ONE} - ((t * t + {_ONE // 2}) >> {UNIT_BITS});",
            f"x[{terms} + j] = (int16_t)((t + {_ONE}) >> {UNIT_BITS + 1});",
        ]
        body += loop(network.units, unit)
    total = f"{c.name}_sum(x, {c.table('output', weight, output)}[j], {width}, {network.units} + j)"
    body += loop(target.width, [f"z[j] = {total};"])
    base = int(network.feedback[0][0])
    body += state.feed_back(c, model, network, "int16_t", lambda lead: f"{base} + {lead}")
    body += loop(target.width, ["outputs[j] = z[j];"])
    body += ["best = z[0] > 0;"] * (target.link == "logistic") + ["return best;"]
    c.function(
        "int ${name}_step_fixed(${name}_state *state, const int32_t *inputs, int32_t *outputs)",
        body,
        *_about(c, model),
    )
    if isinstance(target, Values):
        ends = f"{c.name}_limits[j]"
        measure = [
            "int32_t v = measured[j];",
            f"if (v == {c.NAME}_GAP) continue;",
            f"v = v < {ends}[0] ? {ends}[0] : v > {ends}[1] ? {ends}[1] : v;",
            f"{c.name}_put(state, {first} + j, (int16_t)v);",
        ]
        measure = loop(target.width, measure)
    else:
        measure = state.put_class(c, model, str(_ONE), "0", "{0} >= 0")
    c.function(
        "void ${name}_measure_fixed(${name}_state *state, const int32_t *measured)",
        measure,
        state.about_measure(c, model, f"{c.NAME}_GAP"),
    )
    _wrap(c, model)


def _read(c: Source, model: SeriesModel) -> list[str]:
    own = model.channels
    if not len(own.columns):
        return ["(void)inputs;"]
    sources = c.table("sources", "uint16_t", model.columns.searchsorted(own.columns))
    ends = model.fixed.scaling.fixed(np.array([own.lows, own.highs]), slice(len(own.keys)))
    body = [
        f"const {c.NAME}_FLASH int16_t *p = {c.table('ranges', 'int16_t', ends.T)}[j];",
        f"int32_t v = inputs[{sources}[j]];",
        f"if (v == {c.NAME}_GAP) continue;",
    ]
    if (own.keys >= 0).any():
        key = f"{c.table('keys', 'int16_t', own.keys)}[j]"
        body += [
            f"if ({key} >= 0 && v < 0) continue;",
            f"if ({key} >= 0) v = v == {key} ? {_ONE} : 0;",
        ]
    body.append(f"{c.name}_put(state, j, (int16_t)(v < p[0] ? p[0] : v > p[1] ? p[1] : v));")
    return loop(len(own.columns), body)


def _wrap(c: Source, model: SeriesModel) -> None:
    """``step`` and ``measure`` in raw units. A category's or a class's index has a gain of 1."""
    own, target, scaling, count = (
        model.channels,
        model.target,
        model.fixed.scaling,
        len(model.columns),
    )
    is_number = np.r_[own.keys < 0, np.full(target.width, isinstance(target, Values))]
    rows = np.r_[own.columns.searchsorted(model.columns), len(own.keys) + np.arange(target.width)]
    scales = c.table(
        "scales", "float", np.c_[scaling.offsets, np.where(is_number, 1 / scaling.steps, 1)][rows]
    )
    define_gaps(c, model.encoding.subset(model.columns.tolist()))
    c.helper(SCALE, farthest=c.number(FARTHEST))
    scaled = f"{c.name}_scale(inputs[j], {scales}[j])"
    body = [f"int32_t fixed[{count or 1}] = {{0}}, z[{target.width}];"]
    body += (
        loop(count, [f"fixed[j] = {is_gap(c, 'j')} ? {c.NAME}_GAP : {scaled};"])
        if count
        else ["(void)inputs;"]
    )
    body.append(f"(void){c.name}_step_fixed(state, fixed, z);")
    ends, place = f"{scales}[{count} + j]", "measured[j]"
    value, known = f"(float)z[j] * {c.number(4 / _ONE)}", f"!({is_not_finite(c, place)})"
    if isinstance(target, Values):
        value = undone(c, target.transform, f"(float)z[j] / {ends}[1] + {ends}[0]")
        known, place = (
            floating.is_measured(c, target, place),
            floating.transformed(c, target, place),
        )
    about = f"It scales the readings and calls {c.name}_step_fixed. If unused, the linker drops it."
    c.function(
        floating.STEP, body + floating.finish(c, model, value), floating.about_step(c, model), about
    )
    given = target.width if target.link in ("identity", "multilabel") else 1
    body = [f"int32_t fixed[{given}];"]
    body += loop(given, [f"fixed[j] = {known} ? {c.name}_scale({place}, {ends}) : {c.NAME}_GAP;"])
    body.append(f"{c.name}_measure_fixed(state, fixed);")
    c.function(floating.MEASURE, body, state.about_measure(c, model, "NAN"))


def _about(c: Source, model: SeriesModel) -> list[str]:
    own, scaling, names = model.channels, model.fixed.scaling, model.channel_names
    offsets, bits, lines = scaling.offsets.tolist(), scaling.exponents.tolist(), []
    for index, at in enumerate(own.columns.searchsorted(model.columns).tolist()):
        rule = (
            f"round((x - {offsets[at]!r}) * 2^{bits[at]})" if own.keys[at] < 0 else "its position"
        )
        lines.append(f"    inputs[{index}], {string(names[at])}: {rule}")
    if isinstance(model.target, Values):
        for index, at in enumerate(range(len(own.keys), len(names))):
            name = f"{model.target.transform} of " * bool(model.target.transform) + string(
                names[at]
            )
            lines.append(f"    {name} is outputs[{index}] * 2^{-bits[at]} + {offsets[at]!r}")
    else:
        lines.append(
            f"    each logit is outputs[j] * 2^{2 - UNIT_BITS}; of two classes, the second's alone"
        )
    return [
        f"One step on integers. Any value is safe, and {c.NAME}_GAP holds the last reading. It "
        "returns the likeliest class's index, or 0. Measurements are scaled as the outputs are.",
        "\n".join(lines),
    ]
