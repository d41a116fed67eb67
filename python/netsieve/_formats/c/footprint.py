"""What the generated code costs, from a model's shapes alone.

The sizes of code are upper bounds for arm-none-eabi-gcc 12 at -Os with newlib, linked with
--gc-sections. tests/test_c_boards.py holds them against real links.
"""

import math
from dataclasses import dataclass

from ... import _core
from ..._base.checks import check_choice
from ..._base.pickling import public
from ..._data.encoding import Encoding
from ..._data.targets import Labels, Target
from ..._model.fixed.model import WEIGHT_LIMITS, FixedModel
from ..._model.fixed.quantize import check_dense
from ..._model.model import Model
from ..feature_map import has_text
from .floating import stages
from .layout import Layout, buffer_sizes, is_diagonal

REALS = {"float64": "double", "float32": "float"}
PROCESSORS = ("cortex-m0", "cortex-m4f")

# Bytes of code for each part, on either processor.
_FIXED_CODE = {
    **{"base": 40, "run": 124, "flag": 26, "categorical": 104, "layer": 48, "labels": 50},
    **{"identity": 60, "relu": 38, "leaky": 76, "ramp": 32, "tail": 32, "odd": 8, "periodic": 8},
    **{"bend": 90, "spline": 100, "threshold": 0},  # one comparison, in the place of a loop
}
_FIXED_FRAMES = 104

# Each of these has a figure for float32 on an M0 and an M4F, and then for float64 on both. The
# base holds the arithmetic that the processor lacks.
_REAL_CODE = {
    "base": (3750, 50, 8000, 2480),
    "run": (190, 170, 260, 260),
    "bend": (150, 120, 200, 200),
    "flag": (34, 36, 44, 44),
    "categorical": (170, 170, 200, 200),
    "coded": (100, 100, 120, 120),
    "layer": (80, 96, 120, 120),
    "activation": (70, 50, 130, 130),
    "labels": (130, 110, 160, 160),
    "threshold": (32, 32, 40, 40),
}
# Each function with all that only it links in, and then the activations that call it.
_LIBRARY = {
    "exp": (560, 220, 2400, 2400),
    "expm1": (0, 0, 2750, 2750),
    "tanh": (60, 50, 2950, 2950),
    "erfc": (220, 160, 4850, 5100),
    "log1p": (260, 80, 1600, 1600),
    "sin": (4950, 4200, 5950, 5400),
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
        A bound on the stack of optimised code, on a Cortex-M.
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


def footprint(model: Model, dtype: str, processor: str = PROCESSORS[0]) -> Footprint:
    """For integers, at least the footprint that the model has once quantized, on any rows."""
    check_choice("processor", processor, PROCESSORS)
    if check_choice("dtype", dtype, [*REALS, *WEIGHT_LIMITS]) in REALS:
        return _real_footprint(model, dtype, processor)
    check_dense(model)
    kinds = [_core.fixed_form(name) for name in model.activations]
    forms, splines = [form for form, *_ in kinds], [size for *_, size in kinds if size > 1]
    shapes = [layer.weights.shape for layer in model.layers]
    return _fixed_footprint(model.encoding, model.target, dtype, shapes, forms, splines)


def flash_bound(model: Model, dtype: str, processor: str = PROCESSORS[0]) -> int:
    return footprint(model, dtype, processor).flash_bytes


def fixed_footprint(model: FixedModel) -> Footprint:
    activations = [layer.activation for layer in model.layers[:-1] if layer.bias.size]
    splines = [len(f.table) for f in set(activations) if len(f.table) > 1]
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
    # A unit holds an int32 bias, a shift and its weights, padded to whole words.
    size = 2 if dtype == "int16" else 1
    constants = sum(units * 4 * math.ceil((5 + size * n_in) / 4) for n_in, units in shapes)
    constants += 2 * (ranges + _unseen(layout) + sum(splines)) + _index_bytes(layout)
    constants += _curve_bytes(encoding, 8)
    code = sum(_FIXED_CODE[part] * n for part, n in _parts(layout, target, len(shapes)).items())
    code += sum(_FIXED_CODE[form] for form in forms) + _FIXED_CODE["spline"] * len(splines)
    buffers = 2 * sum(buffer_sizes([n_in for n_in, _ in shapes]).values())
    return Footprint(constants, buffers + _FIXED_FRAMES, products, constants + code)


def _real_footprint(model: Model, dtype: str, processor: str) -> Footprint:
    size = 8 if dtype == "float64" else 4
    column = PROCESSORS.index(processor) + 2 * (size == 8)
    layout, layers, target = Layout.of(model.encoding), stages(model), model.target
    dense = [layer for layer in layers if layer.centers is None]
    products = sum(x.units if is_diagonal(x.weights) else x.weights.size for x in dense)
    products += sum(layer.centers.size for layer in layers if layer.centers is not None)
    numbers = sum(len(run.columns) * (2 + 2 * run.clips + run.fills) for run in layout.runs)
    values = products + sum(layer.units for layer in dense) + numbers + _unseen(layout)
    values += sum(c.width for _, c, _ in layout.categorical if not has_text(c))
    codes = sum(len(c.gap_codes) for run in layout.runs for c in run.columns.values())
    constants = size * values + (size + 2) * codes + _index_bytes(layout)
    constants += _curve_bytes(model.encoding, 2 * size)

    names = [name.partition("(")[0] for name in model.activations]
    names.append("softmax" if isinstance(target, Labels) else target.transform or "identity")
    parts = _parts(layout, target, len(layers))
    parts["activation"] = sum(name != "identity" for name in names)
    parts["coded"] = codes > 0
    calls = {function for name in names for function in _CALLS.get(name, ())}
    if size == 4 and calls & {"expm1", "tanh", "erfc"}:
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
        "bend": sum(run.bends for run in layout.runs),
        "flag": len(layout.flagged),
        "categorical": len(layout.categorical),
        "layer": layers,
        "labels": isinstance(target, Labels),
        "threshold": isinstance(target, Labels) and target.threshold != 0.5,
    }


def _unseen(layout: Layout) -> int:
    return sum(len(column.unseen or ()) for _, column, _ in layout.categorical)


def _index_bytes(layout: Layout) -> int:
    return 2 * sum(len(run.columns) for run in layout.runs if not run.is_contiguous)


def _curve_bytes(encoding: Encoding, corner: int) -> int:
    return sum(2 + corner * (len(column.curve) + 2) for column in encoding.curved.values())
