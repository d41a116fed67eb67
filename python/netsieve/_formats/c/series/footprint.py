"""What ``reset`` and a step cost. The sizes of code are upper bounds for arm-none-eabi-gcc 12 at
-Os, which tests/test_series_export.py holds against real links."""

from ...._base.checks import check_choice
from ...._data.targets import Values
from ...._model.fixed.model import WEIGHT_LIMITS
from ...._model.series.model import SeriesModel
from ..footprint import PROCESSORS, REALS, Footprint

# Bytes on an M0 and an M4F: for integers, for float32, and for float64.
_CODE = (800, 890, 4800, 1000, 9000, 3600)
_EXPONENTIAL = (100, 100, 900, 500, 3000, 3000)
_LOGARITHM = (0, 0, 1600, 1800, 2600, 2600)
_FRAMES = (160, 160, 260, 260, 400, 400)


def series_footprint(model: SeriesModel, dtype: str, processor: str) -> Footprint:
    is_real = check_choice("dtype", dtype, [*REALS, *WEIGHT_LIMITS]) in REALS
    size = {"float64": 8, "float32": 4}.get(dtype, 2)
    kind = 2 * (size // 4) + PROCESSORS.index(check_choice("processor", processor, PROCESSORS))
    network, target, inputs = model.network, model.target, len(model.channels.columns)
    sums, terms = network.units + target.width, len(network.terms)
    products = network.n_parameters - sums
    constants = 2 * (
        inputs + target.width + 1 + terms + inputs * (1 + bool((model.channels.keys >= 0).any()))
    )
    if is_real:
        codes = sum(len(getattr(column, "gap_codes", ())) for column in model.encoding.columns)
        constants += (
            size * (network.n_parameters + 4 * inputs + 4 * target.width) + (size + 2) * codes
        )
    else:
        constants += products * (1 + (dtype == "int16")) + 9 * sums + 6 * (inputs + target.width)
    is_plain = isinstance(target, Values) and not target.transform
    code = _CODE[kind] + _EXPONENTIAL[kind] * (not is_plain)
    code += _LOGARITHM[kind] * (isinstance(target, Values) and not is_plain)
    stack = size * (terms + network.units) + max(size, 4) * target.width + _FRAMES[kind]
    return Footprint(constants, stack, products, constants + code)
