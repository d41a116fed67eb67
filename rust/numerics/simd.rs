//! The choice of instruction set at run time, and the two float types that kernels take.

use std::sync::LazyLock;

use ndarray::{ArrayRef2, NdFloat};
use pulp::{Arch, Simd, WithSimd};

use super::elementary;

/// The instruction sets that this processor runs, slowest first.
pub(crate) fn available() -> Vec<(&'static str, Arch)> {
    let mut found = vec![("portable", Arch::Scalar)];
    #[cfg(target_arch = "x86_64")]
    {
        found.extend(pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))));
        found.extend(pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))));
    }
    #[cfg(target_arch = "aarch64")]
    found.extend(pulp::aarch64::Neon::try_new().map(|simd| ("neon", Arch::Neon(simd))));
    found
}

static CHOSEN: LazyLock<(&str, Arch)> = LazyLock::new(|| {
    let wanted = std::env::var("NETSIEVE_SIMD").unwrap_or_default();
    let found = available();
    let named = found.iter().find(|(name, _)| *name == wanted);
    *named.unwrap_or(&found[found.len() - 1])
});

/// The name of the instruction set in use: the fastest, unless `NETSIEVE_SIMD` names another.
pub fn instruction_set() -> &'static str {
    CHOSEN.0
}

#[inline]
pub(super) fn arch() -> Arch {
    #[cfg(test)]
    if let Some(forced) = super::testing::FORCED_ARCH.get() {
        return forced;
    }
    CHOSEN.1
}

/// Compiles `body` once for each instruction set and runs the chosen one.
///
/// Mark the closure `#[inline(always)]`, and keep its loops over plain slices. Its argument is
/// a constant that tells whether the processor has a fused multiply-add. Copy captured numbers
/// to locals before a loop: one that is read through a reference may keep the loop scalar.
/// Write `for` around anything long: `for_each` is not always inlined, and then each fused
/// multiply-add is a library call.
#[inline]
pub fn vectorized<R>(body: impl FnOnce(bool) -> R) -> R {
    struct Body<F>(F);
    impl<R, F: FnOnce(bool) -> R> WithSimd for Body<F> {
        type Output = R;
        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            (self.0)(S::F64_LANES > 1)
        }
    }
    arch().dispatch(Body(body))
}

/// Row `index` of a matrix whose rows are contiguous.
#[inline(always)]
pub fn row<T>(matrix: &ArrayRef2<T>, index: usize) -> &[T] {
    matrix.row(index).to_slice().expect("contiguous rows")
}

/// The mutable form of [`row`].
#[inline(always)]
pub fn row_mut<T>(matrix: &mut ArrayRef2<T>, index: usize) -> &mut [T] {
    matrix.row_mut(index).into_slice().expect("contiguous rows")
}

/// `f64`, or the `f32` in which stochastic training runs twice as fast.
pub trait Real: NdFloat + Default + faer::traits::RealField {
    /// One register of this type.
    type Vector<S: Simd>: Copy;
    /// The nearest value to `value`.
    fn of(value: f64) -> Self;
    /// The value as an `f64`.
    fn widen(self) -> f64;
    /// `eˣ` without branches; `fused` comes from [`vectorized`]. Underflows to zero.
    fn fast_exp(self, fused: bool) -> Self;
    /// `eˣ − 1` for x ≤ 0, accurate near zero.
    fn fast_exp_m1(self, fused: bool) -> Self;
    /// `value` in every lane.
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    /// `a·b + c` in every lane.
    fn multiply_add<S: Simd>(simd: S, abc: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    /// The sum of the lanes.
    fn sum_lanes<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;
    /// Loads fewer values than a register holds, padded with zeros.
    fn load_part<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    /// Stores as many lanes as `values` holds.
    fn store_part<S: Simd>(simd: S, values: &mut [Self], vector: Self::Vector<S>);

    /// `tanh x = −m / (m + 2)` with `m = e^(−2|x|) − 1`, signed.
    #[inline(always)]
    fn fast_tanh(self, fused: bool) -> Self {
        let m = (Self::of(-2.0) * self.abs()).fast_exp_m1(fused);
        (m / (m + Self::of(2.0))).copysign(self)
    }
}

impl Real for f64 {
    type Vector<S: Simd> = S::f64s;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }
    #[inline(always)]
    fn fast_exp(self, fused: bool) -> Self {
        elementary::exp(elementary::split_f64(self, fused))
    }
    #[inline(always)]
    fn fast_exp_m1(self, fused: bool) -> Self {
        elementary::exp_m1(elementary::split_f64(self, fused))
    }
    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> S::f64s {
        simd.splat_f64s(value)
    }
    #[inline(always)]
    fn multiply_add<S: Simd>(simd: S, [a, b, c]: [S::f64s; 3]) -> S::f64s {
        simd.mul_add_e_f64s(a, b, c)
    }
    #[inline(always)]
    fn sum_lanes<S: Simd>(simd: S, vector: S::f64s) -> Self {
        simd.reduce_sum_f64s(vector)
    }
    #[inline(always)]
    fn load_part<S: Simd>(simd: S, values: &[Self]) -> S::f64s {
        simd.partial_load_f64s(values)
    }
    #[inline(always)]
    fn store_part<S: Simd>(simd: S, values: &mut [Self], vector: S::f64s) {
        simd.partial_store_f64s(values, vector);
    }
}

impl Real for f32 {
    type Vector<S: Simd> = S::f32s;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn widen(self) -> f64 {
        f64::from(self)
    }
    #[inline(always)]
    fn fast_exp(self, fused: bool) -> Self {
        elementary::exp(elementary::split_f32(self, fused))
    }
    #[inline(always)]
    fn fast_exp_m1(self, fused: bool) -> Self {
        elementary::exp_m1(elementary::split_f32(self, fused))
    }
    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> S::f32s {
        simd.splat_f32s(value)
    }
    #[inline(always)]
    fn multiply_add<S: Simd>(simd: S, [a, b, c]: [S::f32s; 3]) -> S::f32s {
        simd.mul_add_e_f32s(a, b, c)
    }
    #[inline(always)]
    fn sum_lanes<S: Simd>(simd: S, vector: S::f32s) -> Self {
        simd.reduce_sum_f32s(vector)
    }
    #[inline(always)]
    fn load_part<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        simd.partial_load_f32s(values)
    }
    #[inline(always)]
    fn store_part<S: Simd>(simd: S, values: &mut [Self], vector: S::f32s) {
        simd.partial_store_f32s(values, vector);
    }
}
