"""Elementary functions and the links. In float they are our own: the C library of a small
processor lacks some, and the others bring in errno."""

from ..._data.targets import Labels, Target
from .source import Source

# Cody and Waite's reduction, x = n·ln 2 + r with ln 2 split so that n times its first part is
# exact; then Taylor's series, whose next term is below 2e-8 of the sum for |r| ≤ ½ ln 2.
_EXP = """
/* exp(x) - less. */
static float ${name}_exp(float x, float less)
{
    union { uint32_t bits; float value; } power;
    float n, r, p;
    if (x < -87.0f) return 0.0f - less;
    if (!(x < 88.0f)) return x * 3e38f; /* infinite, or not a number */
    power.bits = (uint32_t)(int32_t)(x * 1.442695f + 127.5f);
    n = (float)((int32_t)power.bits - 127);
    power.bits <<= 23;
    r = x - n * 0.693359375f + n * 2.1219444e-4f;
    p = 0.041666668f + r * (0.008333334f + r * (0.0013888889f + r * 1.984127e-4f));
    p = r + r * r * (0.5f + r * (0.16666667f + r * p));
    return power.value * p + (power.value - less);
}"""

# 2·artanh(t / (2 + t)), whose argument is at most a third.
_LOG1P = """
/* log(1 + t), for t from 0 to 1. */
static float ${name}_log1p(float t)
{
    const float s = t / (2.0f + t);
    float sum = 0.0f;
    for (int k = 15; k > 0; k -= 2) sum = 1.0f / (float)k + s * s * sum;
    return 2.0f * s * sum;
}"""

# Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
_ERFC = """
static float ${name}_erfc(float x)
{
    const float t = 1.0f / (1.0f + 0.3275911f * (x < 0.0f ? -x : x));
    float p = 1.4214137f + t * (-1.453152f + t * 1.0614054f);
    p = t * (0.2548296f + t * (-0.28449674f + t * p)) * $gaussian;
    return x < 0.0f ? 2.0f - p : p;
}"""

_LOGISTICS = """
static int ${name}_logistics($real *y)
{
    for (int j = 0; j < ${NAME}_N_OUTPUTS; j++) y[j] = 1.0$f / (1.0$f + $power);
    return 0;
}"""

_SOFTMAX = """
static int ${name}_softmax($real *y)
{
    int best = 0;
    $real most, sum = 0.0$f;
    for (int j = 1; j < ${NAME}_N_OUTPUTS; j++) {
        if (y[j] > y[best]) best = j;
    }
    most = y[best];
    for (int j = 0; j < ${NAME}_N_OUTPUTS; j++) sum += y[j] = $power;
    for (int j = 0; j < ${NAME}_N_OUTPUTS; j++) y[j] /= sum;
    return best;
}"""


def exp(c: Source, x: str, *, less_one: bool = False) -> str:
    if c.real == "double":
        return f"{'expm1' if less_one else 'exp'}({x})"
    c.helper(_EXP)
    return f"{c.name}_exp({x}, {c.number(less_one)})"


def undone(c: Source, transform: str | None, x: str) -> str:
    """The prediction whose transform is x."""
    return exp(c, x, less_one=transform == "log1p") if transform else x


def log1p(c: Source, x: str) -> str:
    if c.real == "double":
        return f"log1p({x})"
    c.helper(_LOG1P)
    return f"{c.name}_log1p({x})"


def erfc(c: Source, x: str) -> str:
    if c.real == "double":
        return f"erfc({x})"
    c.helper(_ERFC, gaussian=exp(c, "-x * x"))
    return f"{c.name}_erfc({x})"


def link(c: Source, target: Target) -> str:
    """An expression that turns the logits in ``outputs`` into probabilities. Its value is the
    predicted class, or 0 where there is none."""
    if target.link == "identity":
        return "0"
    if target.link == "multilabel":
        c.helper(_LOGISTICS, power=exp(c, f"y[j] < {c.number(-80)} ? {c.number(80)} : -y[j]"))
        return f"{c.name}_logistics(outputs)"
    c.helper(_SOFTMAX, power=exp(c, "y[j] - most"))
    if isinstance(target, Labels) and target.threshold != 0.5:
        return f"((void){c.name}_softmax(outputs), outputs[1] > {c.number(target.threshold)})"
    return f"{c.name}_softmax(outputs)"
