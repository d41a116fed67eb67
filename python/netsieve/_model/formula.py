"""A model as equations in raw units, which are also valid Python."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.checks import check_count
from .._base.types import Floats, Layer
from .._data.columns import CategoricalColumn, NumericColumn
from .._data.targets import Labels, Values
from .activations import parse_activation
from .model import Model

MOST_PARAMETERS = 100_000
# Python's compiler recurses once for each term of a sum.
_MOST_TERMS = 200
# An offset of more deviations than this would cancel digits if it were folded into the biases.
_FAR_OFFSET = 100
_RESERVED = ("abs", "erf", "exp", "expm1", "inf", "log1p", "max", "min", "row", "sin", "tanh")
# {h} is the activity and {p} the parameter. math.exp raises an error past 709.
_ACTIVATIONS = {
    "identity": "{h}",
    "tanh": "tanh({h})",
    "relu": "max(0.0, {h})",
    "sine": "sin({h})",
    "logistic": "1/(1 + exp(-max({h}, -700)))",
    "leaky_relu": "{h} if {h} > 0 else {p}*{h}",
    "elu": "{h} if {h} > 0 else {p}*expm1({h})",
    "gelu": "{h}*(1 + erf({h}/2**0.5))/2",
    "gelu_tanh": "{h}*(1 + tanh(0.7978845608028654*({h} + 0.044715*{h}*{h}*{h})))/2",
    "silu": "{h}*(1 + tanh({h}/2))/2",
    "softplus": "max(0.0, {h}) + log1p(exp(-abs({h})))",
}
_INVERSES = {None: "{}", "log": "exp({})", "log1p": "expm1({})"}


def formula(model: Model, digits: int | None = None) -> str:
    """One assignment on each line. Users' text appears only as a checked name or as a literal."""
    if model.n_parameters > MOST_PARAMETERS:
        raise ValueError(
            f"the network has {model.n_parameters:,} parameters, and the limit for a formula is "
            f"{MOST_PARAMETERS:,}; shrink it first"
        )
    sheet = _Sheet(None if digits is None else check_count("digits", digits, 1, 17))
    first, *later = model.raw_output_layers()
    signals, first = _write_inputs(sheet, model, first)
    *hidden, last = first, *later
    for depth, layer in enumerate(hidden, 1):
        signals = _write_layer(sheet, layer, signals, f"{depth}_" if len(hidden) > 1 else "")
    if isinstance(model.target, Labels):
        _write_classes(sheet, model.target, sheet.sums(last, signals))
    else:
        _write_values(sheet, model.target, sheet.sums(last, signals))
    return "\n".join(sheet.lines) + "\n"


class _Sheet:
    """The lines so far, and the names that they have used up."""

    def __init__(self, digits: int | None) -> None:
        self.digits = digits
        self.lines: list[str] = []
        self.taken = set(_RESERVED)

    def claim(self, text: str) -> bool:
        """Take the text as a name, if Python reads it as just that and it is free."""
        is_name = text.isidentifier() and unicodedata.normalize("NFKC", text) == text
        if not is_name or keyword.iskeyword(text) or text.startswith("__") or text in self.taken:
            return False
        self.taken.add(text)
        return True

    def assign(self, wish: str, expression: str) -> str:
        """Add an equation, and give its name: the wish, or the nearest one that is free."""
        name = wish
        if not self.claim(name):
            stem = "_".join(re.findall("[A-Za-z0-9]+", wish))
            name = stem = stem if stem[:1].isalpha() else f"x{stem}"
            count = 1
            while not self.claim(name):
                name = f"{stem}_{(count := count + 1)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def number(self, value: float) -> str:
        return repr(float(value)) if self.digits is None else f"{value:.{self.digits}g}"

    def sums(self, layer: Layer, signals: Sequence[str]) -> list[str]:
        """Each of the layer's activities."""
        return [
            _added(
                [self.number(bias)]
                + [f"{self.number(w)}*{s}" for w, s in zip(weights, signals, strict=True) if w]
            )
            for weights, bias in zip(layer.weights.T, layer.bias, strict=True)
        ]


def _added(terms: Sequence[str]) -> str:
    if len(terms) > _MOST_TERMS:
        starts = range(0, len(terms), _MOST_TERMS)
        return _added([f"({_added(terms[start : start + _MOST_TERMS])})" for start in starts])
    signed = (f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
    return terms[0] + "".join(signed)


def _literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = value is None or type(value) in (bool, int, float, bytes)
    return repr(value) if is_plain else str.__repr__(str(value))


def _write_inputs(sheet: _Sheet, model: Model, first: Layer) -> tuple[list[str], Layer]:
    """The terms that the first layer sums, and that layer with the scaling folded in."""
    encoding = model.encoding
    is_plain = [column.width and sheet.claim(column.name) for column in encoding.columns]
    signals: list[str] = []
    rows: list[Floats] = []
    bias = first.bias
    for column, start, plain in zip(encoding.columns, encoding.starts, is_plain, strict=False):
        if not column.width:
            continue
        name = column.name if plain else sheet.assign(column.name, f"row[{_literal(column.name)}]")
        weights = first.weights[start : start + column.width]
        if isinstance(column, NumericColumn):
            is_far = abs(column.offset) > _FAR_OFFSET * abs(column.scale)
            signals += _write_number(sheet, column, name, is_far)
            rows += [weights[0] / column.scale, *weights[1:]]
            bias = bias if is_far else bias - weights[0] * (column.offset / column.scale)
        elif isinstance(column, CategoricalColumn):
            signals += _write_categories(sheet, column, name)
            rows += [*weights, *([np.array(column.unseen) @ weights] if column.unseen else [])]
    return signals, first._replace(weights=np.reshape(rows, (len(rows), len(bias))), bias=bias)


def _is_gap(name: str) -> str:
    return f"{name} is None or {name} != {name}"


def _write_number(sheet: _Sheet, column: NumericColumn, name: str, centred: bool) -> list[str]:
    """These constants are never rounded, since their last digits may be all that varies."""
    value, flags = name, []
    if column.fill is not None:
        gap = _is_gap(name) + "".join(f" or {name} == {code!r}" for code in column.gap_codes)
        if column.flags_gaps:
            flags.append(gap := sheet.assign(f"{name}_missing", gap))
        value = f"{float(column.fill)!r} if {gap} else {name}"
    if column.bounds is not None:
        low, high = map(float, column.bounds)
        value = f"min(max({value}, {low!r}), {high!r})"
    if column.curve:
        x, (runs, rises) = sheet.assign(f"{name}_within", value), np.diff(column.corners).tolist()
        starts = column.corners[0].tolist()
        ramps = (
            f"{rise / run!r}*min(max({_added([x, repr(-start)])}, 0.0), {run!r})"
            for start, run, rise in zip(starts, runs, rises, strict=False)
        )
        value = _added([repr(starts[0]), *ramps])
    if centred:
        value = _added([value if value == name else f"({value})", repr(-float(column.offset))])
    return [name if value == name else sheet.assign(f"{name}_", value), *flags]


def _write_categories(sheet: _Sheet, column: CategoricalColumn, name: str) -> list[str]:
    """A flag for each category, and one for any other value if the model takes such."""
    tests: list[list[str]] = [[] for _ in column.categories]
    for spelling, code in column.spellings.items():
        tests[code].append(_is_gap(name) if spelling is None else f"{name} == {_literal(spelling)}")
    flags = [
        sheet.assign(f"{name}_{'missing' if item is None else item}"[:40], " or ".join(own))
        for item, own in zip(column.categories, tests, strict=True)
    ]
    if column.unseen:
        return [*flags, sheet.assign(f"{name}_other", f"not ({' or '.join(flags)})")]
    sheet.lines.append(f"assert {' or '.join(flags)}, 'unknown category in {name}'")
    return flags


def _write_layer(sheet: _Sheet, layer: Layer, signals: Sequence[str], label: str) -> list[str]:
    def assign_each(letter: str, expressions: Iterable[str]) -> list[str]:
        return [sheet.assign(f"{letter}{label}{i}", text) for i, text in enumerate(expressions, 1)]

    activities = sheet.sums(layer, signals)
    if layer.centers is not None:
        axes = assign_each("a", activities)
        squares = (
            [f"({_added([a, sheet.number(-c)])})**2" for a, c in zip(axes, center, strict=True)]
            for center in layer.centers
        )
        return assign_each("h", (f"exp(-({_added(terms or ['0'])}))" for terms in squares))
    name, parameter = parse_activation(layer.activation)
    template = _ACTIVATIONS[name]
    if template.count("{h}") > 1:
        activities = assign_each("a", activities)
    return assign_each("h", (template.format(h=h, p=parameter) for h in activities))


def _write_values(sheet: _Sheet, target: Values, sums: list[str]) -> None:
    names = target.names or (["y"] if len(sums) == 1 else [f"y{i}" for i in range(len(sums))])
    for name, text in zip(names, sums, strict=True):
        sheet.assign(name, _INVERSES[target.transform].format(text))


def _write_classes(sheet: _Sheet, target: Labels, sums: list[str]) -> None:
    if target.is_multilabel:
        for label, text in zip(target.classes.tolist(), sums, strict=True):
            sheet.assign(f"p_{label}", _ACTIVATIONS["logistic"].format(h=text))
        return
    if target.link == "logistic":
        second = sheet.assign("p", _ACTIVATIONS["logistic"].format(h=sums[0]))
        shares = [f"1 - {second}", second]
    else:
        logits = [sheet.assign(f"logit{i}", text) for i, text in enumerate(sums, 1)]
        top = sheet.assign("top", f"max({', '.join(logits)})")
        odds = [sheet.assign(f"odds{i}", f"exp({z} - {top})") for i, z in enumerate(logits, 1)]
        total = sheet.assign("total", _added(odds))
        shares = [f"{part}/{total}" for part in odds]
    entries = map("{}: {}".format, map(_literal, target.classes), shares)
    table = sheet.assign("probabilities", f"{{{', '.join(entries)}}}")
    chosen = f"max({table}, key={table}.get)"
    if target.threshold != 0.5:
        first, second = map(_literal, target.classes)
        chosen = f"{second} if {table}[{second}] > {target.threshold!r} else {first}"
    sheet.assign(target.names[0] if target.names else "y", chosen)
