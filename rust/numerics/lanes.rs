//! The sums of four registers at once. Short dot products would otherwise spend as long on
//! adding up their lanes as on multiplying.

use pulp::Simd;

use super::Real;

/// The sum of each register's lanes.
#[inline(always)]
pub fn sum_each<T: Real, S: Simd>(simd: S, vectors: [T::Vector<S>; 4]) -> [T; 4] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: on x86-64 only pulp's AVX2 and AVX-512 tokens have registers of these sizes, and
    // holding `simd` proves that the processor has them. The copies are between equal sizes.
    unsafe {
        use std::mem::transmute_copy as cast;
        match (size_of::<T>(), size_of::<T::Vector<S>>()) {
            (8, 32) => return cast(&x86::doubles_256(cast(&vectors))),
            (8, 64) => return cast(&x86::doubles_512(cast(&vectors))),
            (4, 32) => return cast(&x86::singles_256(cast(&vectors))),
            (4, 64) => return cast(&x86::singles_512(cast(&vectors))),
            _ => {}
        }
    }
    let [a, b, c, d] = vectors;
    [T::sum_lanes(simd, a), T::sum_lanes(simd, b), T::sum_lanes(simd, c), T::sum_lanes(simd, d)]
}

/// Each step interleaves two registers and adds the halves, as in a transposition.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_op_in_unsafe_fn)]
mod x86 {
    use std::arch::x86_64::*;

    /// # Safety
    /// The processor must have AVX.
    #[inline(always)]
    pub unsafe fn doubles_256([a, b, c, d]: [__m256d; 4]) -> __m256d {
        let ab = _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
        let cd = _mm256_add_pd(_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
        _mm256_add_pd(_mm256_permute2f128_pd(ab, cd, 0x21), _mm256_blend_pd(ab, cd, 0b1100))
    }

    /// # Safety
    /// The processor must have AVX-512F.
    #[inline(always)]
    pub unsafe fn doubles_512([a, b, c, d]: [__m512d; 4]) -> __m256d {
        let ab = _mm512_add_pd(_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b));
        let cd = _mm512_add_pd(_mm512_unpacklo_pd(c, d), _mm512_unpackhi_pd(c, d));
        // Pairs of lanes: ab, ab, cd, cd.
        let all =
            _mm512_add_pd(_mm512_shuffle_f64x2(ab, cd, 0x88), _mm512_shuffle_f64x2(ab, cd, 0xdd));
        let sorted = _mm512_shuffle_f64x2(all, all, 0xd8);
        _mm256_add_pd(_mm512_castpd512_pd256(sorted), _mm512_extractf64x4_pd(sorted, 1))
    }

    /// # Safety
    /// The processor must have AVX.
    #[inline(always)]
    pub unsafe fn singles_256([a, b, c, d]: [__m256; 4]) -> __m128 {
        let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
        let all = _mm256_add_ps(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xee));
        _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1))
    }

    /// # Safety
    /// The processor must have AVX-512F and AVX-512DQ.
    #[inline(always)]
    pub unsafe fn singles_512([a, b, c, d]: [__m512; 4]) -> __m128 {
        let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
        let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
        let all = _mm512_add_ps(_mm512_shuffle_ps(ab, cd, 0x44), _mm512_shuffle_ps(ab, cd, 0xee));
        let half = _mm256_add_ps(_mm512_castps512_ps256(all), _mm512_extractf32x8_ps(all, 1));
        _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1))
    }
}
