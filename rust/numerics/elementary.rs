//! Branch-free exponentials, which the compiler can vectorise.
//!
//! With `x = k·ln 2 + r` and `|r| ≤ ½ ln 2`, `eˣ = 2ᵏ·(1 + p)`, where `p = eʳ − 1` is a Taylor
//! polynomial. NaN passes through, so that a diverged network cannot look finite.

use super::Real;

/// `1/n!` for n = 0 to 13.
const INVERSE_FACTORIALS: [f64; 14] = {
    let mut values = [1.0; 14];
    let mut n = 1;
    while n < values.len() {
        values[n] = values[n - 1] / n as f64;
        n += 1;
    }
    values
};

/// Without the instruction, `mul_add` is a slow library call.
#[inline(always)]
pub(super) fn multiply_add<T: Real>(a: T, b: T, c: T, fused: bool) -> T {
    if fused { a.mul_add(b, c) } else { a * b + c }
}

/// `(k + rounder, p)`. Adding `rounder` rounds to a whole number and leaves it in the low bits.
/// `ln 2` comes in two parts, the first so short that its product with k is exact.
#[inline(always)]
fn reduce<T: Real, const DEGREE: usize>(x: T, rounder: T, ln2: [T; 2], fused: bool) -> (T, T) {
    let shifted = multiply_add(x, T::of(std::f64::consts::LOG2_E), rounder, fused);
    let k = shifted - rounder;
    let r = multiply_add(k, -ln2[1], multiply_add(k, -ln2[0], x, fused), fused);
    // Even and odd terms form two chains, which halves the latency of Horner's rule.
    let square = r * r;
    let mut odd = T::of(INVERSE_FACTORIALS[DEGREE]);
    let mut even = T::of(INVERSE_FACTORIALS[DEGREE - 1]);
    for pair in (1..DEGREE / 2).rev() {
        odd = multiply_add(odd, square, T::of(INVERSE_FACTORIALS[2 * pair + 1]), fused);
        even = multiply_add(even, square, T::of(INVERSE_FACTORIALS[2 * pair]), fused);
    }
    let tail = multiply_add(odd, r, even, fused);
    (shifted, multiply_add(tail, square, r, fused))
}

/// `(2ᵏ, p)`. At the ends of the clamp the exponent bits spell zero and infinity.
#[inline(always)]
pub(super) fn split_f64(x: f64, fused: bool) -> (f64, f64) {
    let ln2 = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    let rounder = (3u64 << 51) as f64;
    let (shifted, p) = reduce::<_, 13>(x.clamp(-709.0, 710.0), rounder, ln2, fused);
    (f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52), p)
}

/// The `f32` form of [`split_f64`].
#[inline(always)]
pub(super) fn split_f32(x: f32, fused: bool) -> (f32, f32) {
    let ln2 = [0.693_359_4, -2.121_944_4e-4];
    let rounder = (3u32 << 22) as f32;
    let (shifted, p) = reduce::<_, 7>(x.clamp(-88.0, 89.0), rounder, ln2, fused);
    (f32::from_bits(shifted.to_bits().wrapping_add(127) << 23), p)
}

#[inline(always)]
pub(super) fn exp<T: Real>((power, p): (T, T)) -> T {
    power * (T::one() + p)
}

#[inline(always)]
pub(super) fn exp_m1<T: Real>((power, p): (T, T)) -> T {
    power * p + (power - T::one())
}

#[cfg(test)]
mod tests {
    use crate::numerics::{Real, testing::on_every_instruction_set, vectorized};

    fn check_against_libm<T: Real>(largest: f64) {
        let wide = (-4000..=4000).map(|step| f64::from(step) / 4000.0 * largest);
        let narrow = (-900..60).map(|step| 1.05f64.powi(step));
        for x in wide.chain(narrow).map(T::of) {
            let (exp, tanh) = vectorized(|fused| (x.fast_exp(fused), x.fast_tanh(fused)));
            for (ours, exact) in [(exp, x.widen().exp()), (tanh, x.widen().tanh())] {
                let allowed = 4.0 * T::epsilon().widen() * exact.abs();
                assert!((ours.widen() - exact).abs() <= allowed, "at {x}: {ours}");
            }
        }
    }

    fn check_extremes<T: Real>() {
        vectorized(|fused| {
            assert_eq!(T::neg_infinity().fast_exp(fused), T::zero());
            assert_eq!(T::of(1e4).fast_exp(fused), T::infinity());
            assert_eq!(T::neg_infinity().fast_tanh(fused), -T::one());
            assert!(T::nan().fast_exp(fused).is_nan() && T::nan().fast_tanh(fused).is_nan());
        });
    }

    #[test]
    fn exp_and_tanh_are_within_four_ulp() {
        on_every_instruction_set(|| {
            check_against_libm::<f64>(700.0);
            check_against_libm::<f32>(85.0);
        });
    }

    #[test]
    fn extremes_saturate_and_nan_passes_through() {
        on_every_instruction_set(|| {
            check_extremes::<f64>();
            check_extremes::<f32>();
        });
    }
}
