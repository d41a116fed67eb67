"""What the generated code costs, from a model's shapes alone.

The sizes of code are upper bounds for arm-none-eabi-gcc 12 at -Os with newlib, linked with
--gc-sections. tests/test_c_boards.py holds them against real links.
"""

from dataclasses import dataclass

from ..._base.checks import check_choice
from ..._base.pickling import public
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..._model.activations import parse_activation
from ..._model.fixed.activations import FORMS
from ..._model.fixed.model import WEIGHT_LIMITS, FixedModel
from ..._model.model import Model
from ..feature_map import has_text
from .floating import stages
from .layout import Layout, buffer_sizes, is_diagonal

REALS = {"float64": "double", "float32": "float"}
PROCESSORS = ("cortex-m0", "cortex-m4f")

# Bytes of code for each part, on either processor.
_FIXED_CODE = {"base": 90, "run": 110, "flag": 30, "categorical": 130, "layer": 70, "labels": 50}
_FORM_CODE = {"identity": 50, "relu": 36, "leaky": 76, "curve": 130}
_FIXED_FRAMES = 104

# Each of these has a figure for float32 on an M0 and an M4F, and then for float64 on both.
_REAL_CODE = {
    "base": (3500, 120, 7600, 2500),
    "run": (220, 170, 320, 320),
    "flag": (40, 40, 60, 60),
    "categorical": (220, 180, 300, 300),
    "key": (24, 24, 32, 32),
    "layer": (130, 100, 160, 160),
    "activation": (90, 70, 160, 160),
    "labels": (160, 130, 220, 220),
}
# Each function with all that only it links in, and the activations that call it.
_LIBRARY = {
    "exp": (560, 260, 2400, 2400),
    "expm1": (0, 0, 2900, 2900),
    "tanh": (80, 80, 3200, 3200),
    "erfc": (3600, 2600, 4900, 5100),
    "log1p": (2300, 1850, 2800, 2800),
    "sin": (4300, 4200, 4200, 5100),
}
_CALLS = {
    "tanh": ("tanh",),
    "gelu": ("erfc",),
    "softplus": ("exp", "log1p"),
    "sine": ("sin",),
    **dict.fromkeys(("elu", "log1p"), ("expm1",)),
    **dict.fromkeys(("logistic", "silu", "gelu_tanh", "gaussian", "log", "softmax"), ("exp",)),
}
_REAL_FRAMES = {"float32": 240, "float64": 360}
# Reducing a large angle takes arrays.
_SINE_FRAMES = {"float32": 480, "float64": 720}


@public
@dataclass(frozen=True)
class Footprint:
    """What a network's C code needs to predict one row. For a quantized network that is
    ``NAME_predict_fixed``, without the functions in float around it.

    Attributes
    ----------
    constant_bytes : int
        The weights and every other table. They stay in flash.
    stack_bytes : int
        A bound on the stack, on a Cortex-M.
    multiplications : int
        Those of the layers' sums, and of an RBF network's distances.
    flash_bytes : int
        A bound on the constants, the code and the library functions that it calls, linked by gcc
        at -Os for the processor.
    """

    constant_bytes: int
    stack_bytes: int
    multiplications: int
    flash_bytes: int


def flash_bound(model: Model, dtype: str, processor: str = PROCESSORS[0]) -> int:
    """At least the ``flash_bytes`` of the model in this type, whatever rows it is quantized on."""
    if check_choice("dtype", dtype, [*REALS, *WEIGHT_LIMITS]) in REALS:
        return real_footprint(model, dtype, processor).flash_bytes
    forms = [FORMS[parse_activation(layer.activation)[0]] for layer in model.layers[:-1]]
    shapes = [layer.weights.shape for layer in model.layers]
    splines = [size for _, spacing, size in forms if spacing]
    names = [form for form, *_ in forms]
    return _fixed_footprint(model.encoding, model.target, dtype, shapes, names, splines).flash_bytes


def fixed_footprint(model: FixedModel) -> Footprint:
    activations = [layer.activation for layer in model.layers[:-1] if layer.bias.size]
    splines = [len(f.table) for f in set(activations) if f.form not in _FORM_CODE]
    shapes, forms = [layer.weights.shape for layer in model.layers], [f.form for f in activations]
    return _fixed_footprint(model.encoding, model.target, model.dtype, shapes, forms, splines)


def _fixed_footprint(
    encoding: Encoding,
    target: Target,
    dtype: str,
    shapes: list[tuple[int, ...]],
    forms: list[str],
    splines: list[int],
) -> Footprint:
    layout, products = Layout.of(encoding), sum(n_in * n_out for n_in, n_out in shapes)
    ranges = sum(len(run.columns) * (2 + run.fills) for run in layout.runs)
    constants = products * (2 if dtype == "int16" else 1) + 5 * sum(units for _, units in shapes)
    constants += 2 * (ranges + _unseen(layout) + sum(splines)) + _index_bytes(layout)
    code = sum(_FIXED_CODE[part] * n for part, n in _parts(layout, target, len(shapes)).items())
    code += sum(_FORM_CODE.get(form, _FORM_CODE["curve"]) for form in forms)
    buffers = 2 * sum(buffer_sizes([n_in for n_in, _ in shapes]).values())
    return Footprint(constants, buffers + _FIXED_FRAMES, products, constants + code)


def real_footprint(model: Model, dtype: str, processor: str) -> Footprint:
    if isinstance(dtype, str) and dtype in WEIGHT_LIMITS:
        raise ValueError(f"{dtype} needs typical rows: call quantize(X, {dtype!r}) first")
    size = 8 if check_choice("dtype", dtype, REALS) == "float64" else 4
    column = PROCESSORS.index(check_choice("processor", processor, PROCESSORS)) + 2 * (size == 8)
    layout, layers, target = Layout.of(model.encoding), stages(model), model.target
    dense = [layer for layer in layers if layer.centers is None]
    products = sum(x.units if is_diagonal(x.weights) else x.weights.size for x in dense)
    products += sum(layer.centers.size for layer in layers if layer.centers is not None)
    numbers = sum(len(run.columns) * (2 + 2 * run.clips + run.fills) for run in layout.runs)
    values = products + sum(layer.units for layer in dense) + numbers + _unseen(layout)
    constants = size * values + _index_bytes(layout)

    names = [name.partition("(")[0] for name in model.activations]
    names.append("softmax" if isinstance(target, Labels) else target.transform or "identity")
    parts = _parts(layout, target, len(layers))
    parts["activation"] = sum(name != "identity" for name in names)
    parts["key"] = sum(c.width for _, c, _ in layout.categorical if not has_text(c))
    calls = {function for name in names for function in _CALLS.get(name, ())}
    if size == 4 and calls & {"expm1", "tanh"}:
        calls.add("exp")
    code = sum(_REAL_CODE[part][column] * count for part, count in parts.items())
    code += sum(_LIBRARY[function][column] for function in calls)

    widths = [model.encoding.width, *(layer.units for layer in layers[:-1])]
    frames = _REAL_FRAMES[dtype] + _SINE_FRAMES[dtype] * ("sine" in names)
    stack = size * sum(buffer_sizes(widths).values()) + frames
    return Footprint(constants, stack, products, constants + code)


def _parts(layout: Layout, target: Target, layers: int) -> dict[str, int]:
    return {
        "base": 1,
        "run": len(layout.runs),
        "flag": len(layout.flagged),
        "categorical": len(layout.categorical),
        "layer": layers,
        "labels": isinstance(target, Labels),
    }


def _unseen(layout: Layout) -> int:
    return sum(len(column.unseen or ()) for _, column, _ in layout.categorical)


def _index_bytes(layout: Layout) -> int:
    return 2 * sum(len(run.columns) for run in layout.runs if not run.is_contiguous)
