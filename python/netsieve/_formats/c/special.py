"""Gaps and infinities, told by their bits: a compiler that assumes finite numbers, as -Ofast does,
deletes any test in floating point."""

from ..._data.columns import NumericColumn
from ..._data.encoding import Encoding
from .source import Source

_BITS = """
/* A double has 32 bits on some small processors. */
#if $mantissa > 24
typedef uint64_t ${name}_bits;
#define ${NAME}_INFINITE ((uint64_t)0x7FF << 52)
#else
typedef uint32_t ${name}_bits;
#define ${NAME}_INFINITE ((uint32_t)0xFF << 23)
#endif
typedef union { $real value; ${name}_bits bits; } ${name}_number;"""

_MAGNITUDE = """
/* The bits without the sign: ${NAME}_INFINITE for an infinity, and more for a NaN. */
static ${name}_bits ${name}_magnitude(const $real *x)
{
    volatile ${name}_number number;
    number.value = *x;
    return number.bits << 1 >> 1;
}"""

_NAN = """
static void ${name}_set_nan($real *x)
{
    volatile ${name}_number number;
    number.bits = ${NAME}_INFINITE | ${NAME}_INFINITE >> 1;
    *x = number.value;
}"""

_CODED = """
/* In some inputs, a code such as -999 marks a gap too. */
static int ${name}_is_gap(const $real *inputs, int i)
{
    if (${name}_magnitude(inputs + i) > ${NAME}_INFINITE) return 1;
    for (int k = 0; k < $count; k++) {
        if (${name}_coded[k] == i && inputs[i] == ${name}_gap_codes[k]) return 1;
    }
    return 0;
}"""


def define_gaps(c: Source, encoding: Encoding) -> None:
    """What ``is_gap`` needs for inputs whose gaps have codes."""
    numeric = ((i, x) for i, x in enumerate(encoding.columns) if isinstance(x, NumericColumn))
    if pairs := [(index, code) for index, column in numeric for code in column.gap_codes]:
        _magnitude(c, "")
        c.table("coded", "uint16_t", [index for index, _ in pairs])
        c.table("gap_codes", c.real, [code for _, code in pairs])
        c.helper(_CODED, count=len(pairs))
        c.has_gap_codes = True


def is_gap(c: Source, index: int | str) -> str:
    """Of ``inputs[index]``."""
    if c.has_gap_codes:
        return f"{c.name}_is_gap(inputs, {index})"
    return f"{_magnitude(c, f'inputs[{index}]')} > {c.NAME}_INFINITE"


def is_not_finite(c: Source, place: str) -> str:
    return f"{_magnitude(c, place)} >= {c.NAME}_INFINITE"


def set_nan(c: Source, place: str) -> str:
    _define_bits(c)
    c.helper(_NAN)
    return f"{c.name}_set_nan(&{place});"


def _magnitude(c: Source, place: str) -> str:
    _define_bits(c)
    c.helper(_MAGNITUDE)
    return f"{c.name}_magnitude(&{place})"


def _define_bits(c: Source) -> None:
    c.helper(_BITS, mantissa="FLT_MANT_DIG" if c.real == "float" else "DBL_MANT_DIG")
