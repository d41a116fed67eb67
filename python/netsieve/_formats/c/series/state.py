"""The state and the parts of a step that floating point and integers share."""

from collections.abc import Callable

from ...._base.types import Floats
from ...._model.series.model import SeriesModel
from ...._model.series.recurrent import Recurrent
from ...._model.series.state import State
from ..source import Source
from ..text import loop

_STATE = """typedef struct {
    $value past[$slots];
    uint8_t age;
} ${name}_state;"""

_PUT = """
/* The newest value of a channel. In the first step it is the whole past too. */
static void ${name}_put(${name}_state *state, int channel, $value value)
{
    int at = ${name}_starts[channel];
    const int end = state->age > 1 ? at + 1 : ${name}_starts[channel + 1];
    while (at < end) state->past[at++] = value;
}"""


def define_state(c: Source, model: SeriesModel, value: str, rests: Floats) -> None:
    """The type ``state``, with values of this C type, and ``reset``."""
    starts = State.of(model).starts
    c.declare("The recent past of each signal.", _STATE, value=value, slots=starts[-1])
    c.table("starts", "uint16_t", starts)
    c.helper(_PUT, value=value)
    rest = f"{c.table('rests', value, rests)}[j]" if rests.any() else "0"
    c.function(
        "void ${name}_reset(${name}_state *state)",
        ["state->age = 0;", *loop(len(rests), [f"{c.name}_put(state, j, {rest});"])],
        "Call this before the first step, and after any gap in time.",
    )


def advance(c: Source, model: SeriesModel) -> list[str]:
    """Every value grows one step older. The newest stays as well, which is what holds a reading."""
    older = f"for (int at = {c.name}_starts[j + 1] - 1; at > {c.name}_starts[j]; at--)"
    body = [f"{older} {{", "    state->past[at] = state->past[at - 1];", "}"]
    return ["if (state->age < 2) state->age++;", *loop(len(State.of(model).starts) - 1, body)]


def gather(c: Source, model: SeriesModel) -> list[str]:
    if not len(slots := State.of(model).slots):
        return []
    return loop(len(slots), [f"x[j] = state->past[{c.table('slots', 'uint16_t', slots)}[j]];"])


def feed_back(
    c: Source, model: SeriesModel, network: Recurrent, value: str, formula: Callable[[str], str]
) -> list[str]:
    """From the sums z. ``formula`` takes a logit's lead, and gives what comes back of it."""
    first, count, real = (
        len(model.channels.columns),
        len(network.output),
        c.real if value[0] != "i" else "int32_t",
    )
    limits = c.table("limits", value, [own[2:4] for own in network.feedback])
    lines, fed = [], "z[j]"
    if network.link == "softmax":
        lines += loop(count, ["if (z[j] > z[best]) best = j;"])
    if network.link != "identity":
        fed = formula("(z[j] - z[best])" if network.link == "softmax" else "z[j]")
    body = [
        f"{real} v = {fed};",
        f"v = v < {limits}[j][0] ? {limits}[j][0] : v > {limits}[j][1] ? {limits}[j][1] : v;",
        *["z[j] = v;"] * (network.link == "identity"),
        f"{c.name}_put(state, {first} + j, ({value})v);",
    ]
    return [*lines, *loop(count, body)]


def put_class(c: Source, model: SeriesModel, one: str, zero: str, is_known: str) -> list[str]:
    """Statements for ``measured``, which holds a class's index, or 0 or 1 for each label."""
    first, target = len(model.channels.columns), model.target
    place = "measured[j]" if target.link == "multilabel" else "measured[0]"
    test = f"(int){place} == {'j' if target.link == 'softmax' else 1}"
    put = f"{c.name}_put(state, {first} + j, {test} ? {one} : {zero});"
    return loop(target.width, [f"if ({is_known.format(place)}) {put}"])


def about_measure(c: Source, model: SeriesModel, gap: str) -> str:
    what = {"identity": "each output", "multilabel": "0 or 1 for each label"}
    given = what.get(model.target.link, f"the index in {c.name}_class_names")
    return (
        f"Replaces the last step's prediction, in the state, by what was measured: {given}, or "
        f"{gap} if it is unknown. Call it after each step to look one step ahead; or only after "
        f"the first {c.NAME}_MEMORY steps, to start a free run."
    )
