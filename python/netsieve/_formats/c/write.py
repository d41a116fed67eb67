"""A network as one C99 file that needs only the standard library."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from string import Template

import numpy as np

from ..._base.files import write_atomically
from ..._base.types import Floats, Layer
from ..._data.columns import CategoricalColumn, NumericColumn
from ..._data.encoding import Encoding
from ..._data.targets import Labels
from ..._model.activations import parse_activation
from ..._model.model import Model
from ..feature_map import FeatureMap, has_text, texts_of
from .text import number, numbers, string, strings

_FILE = Template("""\
/* A neural network, exported by netsieve. C99; link with -lm, and do not use -ffast-math.
 *
 * int ${name}_predict(const double *inputs, double *outputs);
 *     Takes one row: ${NAME}_N_INPUTS values in raw units, in the order of ${name}_input_names,
 *     with NAN for a gap. Writes ${NAME}_N_OUTPUTS values.
 *     $returns
 *     For a row that the network refuses, it writes NAN and returns -1.
 *     It allocates nothing and keeps no state.
 *
 * double ${name}_code(int input, const char *text);
 *     The value to pass for the UTF-8 text of a text input. NULL is a gap.
 */
#include <math.h>
#include <stddef.h>
#include <string.h>

#define ${NAME}_N_INPUTS $n_inputs
#define ${NAME}_N_OUTPUTS $n_outputs

int ${name}_predict(const double *inputs, double *outputs);
double ${name}_code(int input, const char *text);

$tables

double ${name}_code(int input, const char *text)
{
    if (text == NULL) return NAN;
$codes
    return -1.0;
}

static void ${name}_affine(const double *x, int n_in, const double *weights, const double *bias,
    double *y, int n_out)
{
    for (int j = 0; j < n_out; j++) {
        double sum = bias[j];
        for (int i = 0; i < n_in; i++) sum += x[i] * weights[j * n_in + i];
        y[j] = sum;
    }
}

static int ${name}_finite(const double *x, int n)
{
    for (int i = 0; i < n; i++) {
        if (!isfinite(x[i])) return 0;
    }
    return 1;
}

static int ${name}_refuse(double *outputs)
{
    for (int j = 0; j < ${NAME}_N_OUTPUTS; j++) outputs[j] = NAN;
    return -1;
}
$helpers
int ${name}_predict(const double *inputs, double *outputs)
{
    double a[$widest] = {0}, b[$widest] = {0};
$body
}
""")

_ONE_HOT = """
static void ${name}_one_hot(double x, const double *keys, const double *unseen, double *y, int n)
{
    int known = 0;
    for (int k = 0; k < n; k++) {
        const int hit = x == keys[k] || (isnan(x) && isnan(keys[k]));
        y[k] = hit;
        known |= hit;
    }
    if (!known) memcpy(y, unseen, (size_t)n * sizeof *y);
}
"""

_CLIP = """
static double ${name}_clip(double x, double low, double high)
{
    if (!isfinite(x)) return x;
    return x < low ? low : x > high ? high : x;
}
"""

_GAUSSIAN = """
static void ${name}_gaussian(const double *x, int n_in, const double *centers, double *y, int n_out)
{
    for (int j = 0; j < n_out; j++) {
        double sum = 0.0;
        for (int i = 0; i < n_in; i++) {
            const double difference = x[i] - centers[j * n_in + i];
            sum += difference * difference;
        }
        y[j] = exp(-sum);
    }
}
"""

_SOFTMAX = """
static int ${name}_softmax(const double *logits, double *y, int n)
{
    int best = 0;
    double sum = 0.0;
    for (int j = 1; j < n; j++) {
        if (logits[j] > logits[best]) best = j;
    }
    for (int j = 0; j < n; j++) sum += y[j] = exp(logits[j] - logits[best]);
    for (int j = 0; j < n; j++) y[j] /= sum;
    return best;
}
"""

_FORMULAS = {
    "tanh": "tanh({h})",
    "relu": "{h} < 0.0 ? 0.0 : {h}",
    "logistic": "1.0 / (1.0 + exp(-{h}))",
    "leaky_relu": "{h} < 0.0 ? {p} * {h} : {h}",
    "elu": "{h} < 0.0 ? {p} * expm1({h}) : {h}",
    "gelu": f"0.5 * {{h}} * erfc(-{math.sqrt(0.5)} * {{h}})",
    "gelu_tanh": f"{{h}} / (1.0 + exp(-{math.sqrt(8 / math.pi)} * {{h}} * "
    "(1.0 + 0.044715 * {h} * {h})))",
    "silu": "{h} / (1.0 + exp(-{h}))",
    "softplus": "fmax({h}, 0.0) + log1p(exp(-fabs({h})))",
    "sine": "sin({h})",
    "log": "exp({h})",
    "log1p": "expm1({h})",
}


def to_c(model: Model, path: str | os.PathLike[str] | None, name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"name must be a C identifier that starts with a letter, got {name!r}")
    encoding, target, layers = model.encoding, model.target, model.raw_output_layers()
    code = _Code(name)
    code.tables.append(strings(f"{name}_input_names", encoding.names))
    code.encode(encoding)
    for index, layer in enumerate(layers):
        code.apply(index, layer)
    if not isinstance(target, Labels) and target.transform:
        code.each(target.width, _FORMULAS[target.transform])
    code.refuse_unless_finite(target.width)
    if isinstance(target, Labels):
        code.classify(target)
        n_outputs = len(target.classes)
        returns = f"They are probabilities. It returns the likeliest index in {name}_class_names."
    else:
        code.give_values(target.names or [f"y{j}" for j in range(target.width)])
        n_outputs = target.width
        returns = f"They are the predictions for {name}_output_names. It returns 0."
    source = _FILE.substitute(
        name=name,
        NAME=name.upper(),
        n_inputs=len(encoding.columns),
        n_outputs=n_outputs,
        returns=returns,
        tables="\n\n".join(code.tables),
        codes="\n".join(f"    {line}" for line in [*_code_lines(encoding)] or ["(void)input;"]),
        helpers=Template("".join(dict.fromkeys(code.helpers))).substitute(name=name),
        widest=max(2, encoding.width, *(max(layer.units, len(layer.bias)) for layer in layers)),
        body="\n".join(f"    {line}" for line in code.lines),
    )
    if path is not None:
        write_atomically(path, source.encode("ascii"))
    return source


def _code_lines(encoding: Encoding) -> Iterator[str]:
    for index, column in enumerate(encoding.columns):
        for code, text in enumerate(texts_of(column) if has_text(column) else ()):
            if text is not None:
                yield f"if (input == {index} && !strcmp(text, {string(text)})) return {code}.0;"


class _Code:
    """The prediction function as it grows. The values so far are in the array ``now``."""

    def __init__(self, name: str) -> None:
        self.name, self.now, self.spare = name, "a", "b"
        self.tables: list[str] = []
        self.helpers: list[str] = []
        self.lines: list[str] = []

    def encode(self, encoding: Encoding) -> None:
        rule = FeatureMap.of(encoding)
        rule.check_keys(encoding, np.float64)
        for index, column in enumerate(encoding.columns):
            x, start = f"inputs[{index}]", encoding.starts[index]
            if isinstance(column, NumericColumn):
                value = x if column.fill is None else f"(isnan({x}) ? {number(column.fill)} : {x})"
                if column.bounds is not None:
                    self.helpers.append(_CLIP)
                    value = f"{self.name}_clip({value}, {', '.join(map(number, column.bounds))})"
                offset, scale = number(column.offset), number(column.scale)
                self.lines.append(f"a[{start}] = ({value} - {offset}) / {scale};")
                self.lines += [f"a[{start + 1}] = isnan({x}) ? 1.0 : 0.0;"] * column.flags_gaps
            elif isinstance(column, CategoricalColumn):
                own = slice(start, start + column.width)
                keys = self._table(f"keys{index}", rule.key[own])
                unseen = self._table(f"unseen{index}", rule.unseen[own])
                self._call(_ONE_HOT, f"one_hot({x}, {keys}, {unseen}, a + {start}, {column.width})")
        self.lines += [] if encoding.width else ["(void)inputs;"]
        self.refuse_unless_finite(encoding.width)

    def apply(self, index: int, layer: Layer) -> None:
        n_in, n_out = layer.weights.shape
        weights = self._table(f"weights{index}", layer.weights.T)
        bias = self._table(f"bias{index}", layer.bias)
        self._call("", f"affine({self.now}, {n_in}, {weights}, {bias}, {self.spare}, {n_out})")
        self.now, self.spare = self.spare, self.now
        activation, parameter = parse_activation(layer.activation)
        if layer.centers is not None:
            centers = self._table(f"centers{index}", layer.centers)
            arguments = f"{self.now}, {n_out}, {centers}, {self.spare}, {layer.units}"
            self._call(_GAUSSIAN, f"gaussian({arguments})")
            self.now, self.spare = self.spare, self.now
        elif activation != "identity":
            self.each(n_out, _FORMULAS[activation], parameter)

    def each(self, count: int, formula: str, parameter: float = 0.0) -> None:
        formula = formula.format(h=f"{self.now}[j]", p=number(parameter))
        self.lines.append(f"for (int j = 0; j < {count}; j++) {self.now}[j] = {formula};")

    def refuse_unless_finite(self, count: int) -> None:
        check = f"{self.name}_finite({self.now}, {count})"
        self.lines.append(f"if (!{check}) return {self.name}_refuse(outputs);")

    def give_values(self, names: Sequence[str]) -> None:
        self.tables.insert(1, strings(f"{self.name}_output_names", names))
        self.lines += [f"memcpy(outputs, {self.now}, {len(names)} * sizeof *outputs);", "return 0;"]

    def classify(self, target: Labels) -> None:
        names = [str(label) for label in target.classes.tolist()]
        self.tables.insert(1, strings(f"{self.name}_class_names", names))
        if target.link == "logistic":
            self.lines += [f"{self.now}[1] = {self.now}[0];", f"{self.now}[0] = 0.0;"]
        self.helpers.append(_SOFTMAX)
        self.lines.append(f"return {self.name}_softmax({self.now}, outputs, {len(names)});")

    def _table(self, suffix: str, values: Floats) -> str:
        self.tables.append(numbers(f"{self.name}_{suffix}", values.ravel().tolist()))
        return f"{self.name}_{suffix}"

    def _call(self, helper: str, call: str) -> None:
        self.helpers.append(helper)
        self.lines.append(f"{self.name}_{call};")
