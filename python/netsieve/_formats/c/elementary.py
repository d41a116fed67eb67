"""Exponentials and the softmax, in either floating-point type."""

from .source import Source

# Cody and Waite's reduction, x = n·ln 2 + r with ln 2 split so that n times its first part is
# exact; then Taylor's series, whose next term is below 2e-8 of the sum for |r| ≤ ½ ln 2.
_EXP = """
/* exp(x) - less. The C library's would bring in errno, and with it RAM and flash. */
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


def softmax(c: Source) -> str:
    """The call that turns the logits in ``outputs`` into probabilities, and gives the likeliest."""
    c.helper(_SOFTMAX, power=exp(c, "y[j] - most"))
    return f"{c.name}_softmax(outputs)"
