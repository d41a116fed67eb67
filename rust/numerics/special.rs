//! Branch-free forms of the rarer transfer functions, which the compiler can vectorise. `fused`
//! comes from [`super::vectorized`], and NaN passes through.

use std::f64::consts::{FRAC_1_PI, PI};

use super::Real;
use super::elementary::multiply_add;

/// Chebyshev interpolants of `Φ(−x)·exp(x²/2) / t` in `2t − 1`, with `t = 1 / (1 + x/4)`, as powers
/// from the constant up: for `f64`, and for `f32`.
const TAIL: [f64; 22] = [
    0.18882128260393785,
    0.15197416049297172,
    0.09678435018556088,
    0.0466304644900296,
    0.015099143722381376,
    0.0018850472387078904,
    -0.0008699230850601325,
    -0.0004077045793850234,
    3.333601046461923e-05,
    5.777350877419441e-05,
    -4.766685049092387e-07,
    -8.785312050453023e-06,
    1.7771192361954873e-07,
    1.4780276904268755e-06,
    -1.539778081370251e-07,
    -2.5252731833738033e-07,
    6.268678613774809e-08,
    3.6506576678310364e-08,
    -1.634334301306823e-08,
    -2.712853929778622e-09,
    2.204239480317123e-09,
    -1.8372048181659805e-10,
];
const SHORT_TAIL: [f64; 10] = [
    0.188821279,
    0.151974134,
    0.0967844963,
    0.0466311683,
    0.0150981397,
    0.00188017826,
    -0.000867653326,
    -0.000394233307,
    3.14639029e-05,
    4.10360974e-05,
];
/// `1 / (2n + 1)`.
const ATANH: [f64; 16] = {
    let (mut values, mut n) = ([1.0; 16], 1);
    while n < values.len() {
        values[n] = 1.0 / (2 * n + 1) as f64;
        n += 1;
    }
    values
};
/// `(−1)ⁿ / (2n + 1)!`.
const SINE: [f64; 11] = {
    let (mut values, mut n) = ([1.0; 11], 1);
    while n < values.len() {
        values[n] = -values[n - 1] / (2 * n * (2 * n + 1)) as f64;
        n += 1;
    }
    values
};

#[inline(always)]
fn polynomial<T: Real, const N: usize>(coefficients: &[f64; N], x: T, fused: bool) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    for n in (0..N - 1).rev() {
        sum = multiply_add(sum, x, T::of(coefficients[n]), fused);
    }
    sum
}

/// The first `SHORT` terms of a series are enough for `f32`.
#[inline(always)]
fn series<T: Real, const N: usize, const SHORT: usize>(terms: &[f64; N], x: T, fused: bool) -> T {
    match terms.first_chunk::<SHORT>() {
        Some(short) if size_of::<T>() == 4 => polynomial(short, x, fused),
        _ => polynomial(terms, x, fused),
    }
}

/// The normal distribution function Φ.
#[inline(always)]
pub fn normal_distribution<T: Real>(h: T, fused: bool) -> T {
    let t = (T::one() + T::of(0.25) * h.abs()).recip();
    let u = t + t - T::one();
    let rest = if size_of::<T>() == 4 {
        polynomial(&SHORT_TAIL, u, fused)
    } else {
        polynomial(&TAIL, u, fused)
    };
    let tail = (T::of(-0.5) * h * h).fast_exp(fused) * t * rest;
    if h > T::zero() { T::one() - tail } else { tail }
}

/// `ln(1 + eʰ)`, by `ln(1 + x) = 2·atanh(x / (2 + x))`.
#[inline(always)]
pub fn softplus<T: Real>(h: T, fused: bool) -> T {
    let x = (-h.abs()).fast_exp(fused);
    let z = x / (T::of(2.0) + x);
    let positive = if h > T::zero() { h } else { T::zero() };
    positive + (z + z) * series::<T, 16, 7>(&ATANH, z * z, fused)
}

/// `sin(h + shift·π)`, to within the rounding of h.
#[inline(always)]
pub fn sine<T: Real>(h: T, shift: f64, fused: bool) -> T {
    // Adding this and taking it off again rounds to a whole number.
    let rounder = T::of(1.5) / T::epsilon();
    let turns = (h * T::of(FRAC_1_PI) + T::of(shift) + rounder) - rounder;
    let (high, k) = (T::of(PI), turns - T::of(shift));
    let low = T::of(PI - high.widen() + 1.224_646_799_147_353_2e-16);
    let r = multiply_add(k, -low, multiply_add(k, -high, h, fused), fused);
    // Where h has no digits left after the point, the result is at least bounded.
    let r = if r.abs() > T::of(2.0) { r * T::zero() } else { r };
    let half = turns * T::of(0.5);
    let r = if (half + rounder) - rounder == half { r } else { -r };
    r * series::<T, 11, 7>(&SINE, r * r, fused)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::{testing::on_every_instruction_set, vectorized};

    fn check_against_libm<T: Real>() {
        for x in (-4000..=4000).map(|step| T::of(f64::from(step).powi(3) / 5e9)) {
            let found = vectorized(|fused| {
                let waves = [0.0, 0.5].map(|shift| sine(x, shift, fused));
                [normal_distribution(x, fused), softplus(x, fused), waves[0], waves[1]]
            });
            let h = x.widen();
            let (normal, soft) = (0.5 * libm::erfc(-h / 2f64.sqrt()), h.exp().ln_1p());
            let sizes = [normal * (1.0 + h * h), soft, 1.0 + h.abs(), 1.0 + h.abs()];
            for ((ours, exact), size) in
                found.iter().zip([normal, soft, h.sin(), h.cos()]).zip(sizes)
            {
                let allowed = 8.0 * T::epsilon().widen() * size + T::min_positive_value().widen();
                assert!((ours.widen() - exact).abs() <= allowed, "at {h}: {ours} for {exact}");
            }
        }
        vectorized(|fused| {
            assert!(sine(T::of(1e30), 0.0, fused).abs() <= T::one());
            assert_eq!(normal_distribution(T::infinity(), fused), T::one());
            assert_eq!(softplus(T::neg_infinity(), fused), T::zero());
        });
    }

    #[test]
    fn each_is_within_a_few_ulp_of_the_library() {
        on_every_instruction_set(|| {
            check_against_libm::<f64>();
            check_against_libm::<f32>();
        });
    }
}
