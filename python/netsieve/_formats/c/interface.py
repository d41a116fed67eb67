"""What the floating-point and the integer code offer alike: names, flags, categories and the
functions that take raw units."""

import math
from collections.abc import Iterable, Iterator, Sized
from itertools import accumulate

import numpy as np

from ..._data.cells import GAPS, folded, tidy
from ..._data.columns import CategoricalColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..._model.fixed.inputs import gap_position
from ..feature_map import FeatureMap, has_text, spellings_of
from .layout import Run
from .source import Source
from .special import is_not_finite, set_nan
from .text import loop

_FLAGS = {
    "CLIPPED": "an input was outside its range, and counted as the nearest end",
    "FILLED": "an input had a gap",
    "UNSEEN": "an input was none of its categories",
    "SATURATED": "a unit passed its range, far from all calibration rows",
}

_SAME = """
static int ${name}_same(const char *a, const ${NAME}_FLASH char *b)
{
    while (*a && *a == *b) { a++; b++; }
    return *a == *b;
}"""

_ALIKE = """
/* Whether a is b but for its spacing and its ASCII capitals, of which b has none to spare. */
static int ${name}_alike(const char *a, const ${NAME}_FLASH char *b)
{
    for (int started = 0;; a++, started = 1) {
        int spaced = 0;
        while (*a == ' ' || (*a >= '\\t' && *a <= '\\r')) { a++; spaced = started; }
        if (!*a) return !*b;
        if (spaced && *b++ != ' ') return 0;
        if ((*a >= 'A' && *a <= 'Z' ? *a + 32 : *a) != *b++) return 0;
    }
}"""

_REFUSE = """
static int ${name}_refuse${kind}($ctype *outputs)
{
    for (int j = 0; j < ${NAME}_N_OUTPUTS; j++) $clear
    return -1;
}"""


def n_outputs(target: Target) -> int:
    return len(target.classes) if isinstance(target, Labels) else target.width


def describe(c: Source, encoding: Encoding, target: Target, *, saturates: bool) -> None:
    c.macro("N_INPUTS", len(encoding.columns))
    c.macro("N_OUTPUTS", n_outputs(target))
    for bit, (flag, about) in enumerate(_FLAGS.items()):
        if saturates or flag != "SATURATED":
            c.macro(flag, 1 << bit, f"flag: {about}")
    c.names("input_names", encoding.names)
    if isinstance(target, Labels):
        c.names("class_names", map(str, target.classes.tolist()))
    else:
        c.names("output_names", target.names or [f"y{j}" for j in range(target.width)])


def refusal(c: Source, *, is_fixed: bool = False) -> str:
    """The statement that gives up on a row."""
    ctype, kind = ("int32_t", "_fixed") if is_fixed else (c.real, "")
    clear = f"outputs[j] = {c.NAME}_GAP;" if is_fixed else set_nan(c, "outputs[j]")
    c.helper(_REFUSE, ctype=ctype, clear=clear, kind=kind)
    return f"return {c.name}_refuse{kind}(outputs);"


def entry_points(c: Source, suffix: str, ctype: str, body: list[str], *about: str) -> None:
    """``predict`` and ``predict_checked``, whose body this is."""
    name, arguments = f"{c.name}_predict{suffix}", f"const {ctype} *inputs, {ctype} *outputs"
    c.function(
        f"int {name}({arguments})",
        ["int flags;", f"return {name}_checked(inputs, outputs, &flags);"],
        *about,
    )
    c.function(
        f"int {name}_checked({arguments}, int *flags)",
        body,
        f"The same. It also sets *flags to the sum of the {c.NAME}_ flags that apply, or to 0.",
    )


def about_the_choice(target: Labels) -> str:
    if target.threshold == 0.5:
        return "the likeliest class's index"
    return f"1 if the second class's probability is above {target.threshold!r} and else 0: an index"


def about_raw_units(c: Source, target: Target) -> str:
    if target.link == "multilabel":
        gives = f"probabilities, one for each of {c.name}_class_names, and returns 0"
    elif isinstance(target, Labels):
        gives = f"probabilities, and returns {about_the_choice(target)} in {c.name}_class_names"
    else:
        gives = f"predictions, for {c.name}_output_names, and returns 0"
    return (
        f"Takes one row: {c.NAME}_N_INPUTS values in raw units, in the order of "
        f"{c.name}_input_names, with NAN for a gap. Writes {c.NAME}_N_OUTPUTS {gives}. For a row "
        "that the network refuses, it writes NAN and returns -1."
    )


def define_codes(c: Source, encoding: Encoding) -> None:
    """``code``, from a text to the value that stands for it."""
    FeatureMap.of(encoding).check_keys(encoding, np.float32 if c.real == "float" else np.float64)
    lines = [*_code_lines(c, encoding)]
    c.function(
        "$real ${name}_code(int input, const char *text)",
        [
            f"{c.real} gap;",
            set_nan(c, "gap"),
            "if (text == NULL) return gap;",
            *(lines or ["(void)input;"]),
            f"return {c.number(-1)};",
        ],
        "The value to pass for the UTF-8 text of a text input. NULL is a gap.",
    )


def _code_lines(c: Source, encoding: Encoding) -> Iterator[str]:
    for index, column in enumerate(encoding.columns):
        if has_text(column):
            for number, (text, code, is_loose) in enumerate(_texts(column)):
                c.helper(_ALIKE if is_loose else _SAME)
                known = c.text(f"text{index}_{number}", text)
                test = f"{c.name}_{'alike' if is_loose else 'same'}(text, {known})"
                yield f"if (input == {index} && {test}) return {c.number(code)};"


def _texts(column: CategoricalColumn) -> Iterable[tuple[str, int, bool]]:
    """Each text to look for, its category, and whether it stands for all cases and spacings."""
    known = {text: code for text, code in spellings_of(column).items() if text is not None}
    if not column.exact and (gap := gap_position(column)) >= 0:
        known = dict.fromkeys(sorted(GAPS), gap) | known
    found: dict[tuple[str, int, bool], None] = {}
    for text, code in known.items():
        if not column.exact and column.codes([f" {text.swapcase()} "])[0] == code:
            for form in (" ".join(text.split()), tidy(text), folded(text), text.upper()):
                found[" ".join(form.encode().lower().decode().split()), code, True] = None
        elif column.codes([text])[0] == code or text in spellings_of(column):
            found[text, code, False] = None
    return sorted(found, key=lambda entry: entry[2])


def position_of(c: Source, index: int, column: CategoricalColumn) -> str:
    """An expression for the category of a raw input that is no gap, or -1. Keys are read from
    memory, since a literal may be more precise than its type."""
    if has_text(column):
        within = f"*x >= {c.number(0)} && *x < {c.number(column.width)}"
        body = [f"return {within} && *x == ({c.real})(int)*x ? (int)*x : -1;"]
    else:
        keys = {k: float(key) for k, key in enumerate(column.categories) if key is not None}
        finite = {k: key for k, key in keys.items() if math.isfinite(key)}
        body = [
            f"if ({is_not_finite(c, '*x')} && *x {'>' if key > 0 else '<'} 0) return {k};"
            for k, key in keys.items()
            if k not in finite
        ]
        if finite:
            values = [finite.get(k, 0.0) for k in range(column.width)]
            skips = "".join(f" && j != {k}" for k in range(column.width) if k not in finite)
            table = c.table(f"keys{index}", c.real, values)
            body += loop(column.width, [f"if (*x == {table}[j]{skips}) return j;"])
        body.append("return -1;")
    c.function(f"static int ${{name}}_position{index}(const $real *x)", body)
    return f"{c.name}_position{index}(inputs + {index})"


def one_hot(
    c: Source,
    column: CategoricalColumn,
    slot: int,
    *,
    is_gap: str,
    position: str,
    levels: tuple[str, str, str | None],
    refuse: str,
) -> list[str]:
    """``levels`` are a feature's values for its own category, for another and, as the name of a
    table, for an unseen one."""
    one, zero, unseen = levels
    value = f"k == j ? {one} : {zero}"
    if unseen:
        value = f"k < 0 ? {unseen}[j] : {value}"
    return [
        f"if ({is_gap}) *flags |= {c.NAME}_FILLED;",
        f"k = {is_gap} ? {gap_position(column)} : {position};",
        f"if (k < 0) {f'*flags |= {c.NAME}_UNSEEN;' if unseen else refuse}",
        *loop(column.width, [f"a[{slot} + j] = {value};"]),
    ]


def run_indices(c: Source, number: int, run: Run) -> tuple[str, str]:
    """Expressions in i for the column that a run reads, and the slot that it writes."""

    def shifted(by: int) -> str:
        return f"{by} + i" if by else "i"

    if run.is_contiguous:
        return shifted(min(run.columns)), shifted(run.slot)
    return f"{c.table(f'columns{number}', 'uint16_t', list(run.columns))}[i]", shifted(run.slot)


def firsts(tables: Iterable[Sized]) -> list[int]:
    """Where each table begins, once they are joined."""
    *starts, total = accumulate(map(len, tables), initial=0)
    if total >= 2**16:
        raise ValueError(f"the inputs' curves hold {total:,} numbers, and C's limit is 65,535")
    return starts
