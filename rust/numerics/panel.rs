//! The two products of panels, as register tiles that read their operands in place.
//!
//! A general product first copies its operands into a packed form, which costs as much as the
//! arithmetic at the sizes of a layer. `cargo bench` sets these beside [`super::matmul`].

use std::array::from_fn;

use ndarray::{ArrayRef2, s};
use pulp::{Simd, WithSimd};

use super::{Real, blocks, lanes::sum_each, simd::arch};

/// Terms of a sum that one sweep takes, so that its operands stay in the first-level cache.
const COMBINE_DEPTH: usize = 128;
const DOT_DEPTH: usize = 768;

/// What [`combine`] adds its product to.
#[derive(Clone, Copy)]
pub enum Start<'a, T> {
    /// Nothing: the output is overwritten.
    Zero,
    /// One constant for each row of the output.
    Bias(&'a [T]),
    /// What the output already holds.
    Current,
}

/// `out = start + coefficients · panel`, with shapes (m, n), (m, k) and (k, n).
///
/// The rows of `out` and `panel` must be contiguous; `coefficients` may have any strides. Each
/// column's result is the same, bit for bit, whichever other columns are beside it.
pub fn combine<T: Real>(
    out: &mut ArrayRef2<T>,
    start: Start<T>,
    coefficients: &ArrayRef2<T>,
    panel: &ArrayRef2<T>,
) {
    assert_eq!(out.dim(), (coefficients.nrows(), panel.ncols()));
    assert_eq!(coefficients.ncols(), panel.nrows());
    assert!(has_contiguous_rows(out) && has_contiguous_rows(panel));
    arch().dispatch(Combine { out, start, coefficients, panel });
}

/// `out += a · bᵀ`, with shapes (m, p), (m, n) and (p, n). Rows of `a` and `b` are contiguous.
pub fn dots<T: Real>(out: &mut ArrayRef2<T>, a: &ArrayRef2<T>, b: &ArrayRef2<T>) {
    dispatch_dots(Dots { out, a, b, lower: false });
}

/// Adds `a · aᵀ` to the lower triangle of `out`. What lies above it means nothing until
/// [`mirror_lower`].
pub fn dots_lower<T: Real>(out: &mut ArrayRef2<T>, a: &ArrayRef2<T>) {
    dispatch_dots(Dots { out, a, b: a, lower: true });
}

/// Copies the lower triangle of a square matrix onto the upper one.
pub fn mirror_lower<T: Copy>(matrix: &mut ArrayRef2<T>) {
    for band in blocks(0..matrix.nrows(), 32) {
        for j in 0..band.end {
            for i in band.start.max(j + 1)..band.end {
                matrix[[j, i]] = matrix[[i, j]];
            }
        }
    }
}

fn dispatch_dots<T: Real>(product: Dots<T>) {
    let Dots { out, a, b, .. } = &product;
    assert_eq!(out.dim(), (a.nrows(), b.nrows()));
    assert_eq!(a.ncols(), b.ncols());
    assert!(has_contiguous_rows(a) && has_contiguous_rows(b));
    arch().dispatch(product);
}

fn has_contiguous_rows<T>(matrix: &ArrayRef2<T>) -> bool {
    matrix.is_empty() || matrix.ncols() == 1 || matrix.strides()[1] == 1
}

#[inline(always)]
fn lanes<T: Real, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

/// Whether [`combine`] takes tiles of 6 × 2 registers and not 4 × 3. With its operands the latter
/// needs all 16 of AVX2's, and the compiler then keeps a sum in memory, which halves the speed.
#[inline(always)]
fn tall_tiles<T: Real, S: Simd>() -> bool {
    size_of::<T::Vector<S>>() == 32
}

/// The address of element (i, j), which is only computed and not read.
#[inline(always)]
fn address<T>(matrix: &ArrayRef2<T>, i: usize, j: usize) -> *const T {
    let strides = matrix.strides();
    matrix.as_ptr().wrapping_offset(i as isize * strides[0] + j as isize * strides[1])
}

/// Reads a whole register, or with `PART` only `count` values.
///
/// # Safety
/// That many values must be readable at `source`.
#[inline(always)]
unsafe fn load<T: Real, S: Simd, const PART: bool>(
    simd: S,
    source: *const T,
    count: usize,
) -> T::Vector<S> {
    if PART {
        // SAFETY: the caller vouches for `count` values.
        T::load_part(simd, unsafe { std::slice::from_raw_parts(source, count) })
    } else {
        // SAFETY: the caller vouches for a whole register, and the read needs no alignment.
        unsafe { source.cast::<T::Vector<S>>().read_unaligned() }
    }
}

struct Combine<'a, T> {
    out: &'a mut ArrayRef2<T>,
    start: Start<'a, T>,
    coefficients: &'a ArrayRef2<T>,
    panel: &'a ArrayRef2<T>,
}

impl<T: Real> WithSimd for Combine<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (depth, columns) = self.panel.dim();
        let lanes = lanes::<T, S>();
        let is_tall = tall_tiles::<T, S>() && self.out.nrows() > 3;
        // An empty sum still has to write its start.
        for terms in blocks(0..depth.max(1), COMBINE_DEPTH) {
            let terms = terms.start..terms.end.min(depth);
            let mut sweep = Combine {
                out: self.out,
                start: if terms.start == 0 { self.start } else { Start::Current },
                coefficients: &self.coefficients.slice(s![.., terms.clone()]),
                panel: &self.panel.slice(s![terms, ..]),
            };
            let mut j = 0;
            while j < columns {
                j += match (columns - j) / lanes {
                    0 => sweep.strip::<S, 1, true>(simd, j),
                    1 => sweep.strip::<S, 1, false>(simd, j),
                    2 | 4 => sweep.strip::<S, 2, false>(simd, j),
                    _ if is_tall => sweep.strip::<S, 2, false>(simd, j),
                    _ => sweep.strip::<S, 3, false>(simd, j),
                };
            }
        }
    }
}

impl<T: Real> Combine<'_, T> {
    /// Fills `N` registers' worth of columns from `j` on, and returns how many that is.
    #[inline(always)]
    fn strip<S: Simd, const N: usize, const PART: bool>(&mut self, simd: S, j: usize) -> usize {
        let is_tall = tall_tiles::<T, S>() && N < 3;
        for rows in blocks(0..self.out.nrows(), if is_tall { 6 } else { 4 }) {
            match rows.len() {
                6 if is_tall => self.tile::<S, 6, N, PART>(simd, rows.start, j),
                5 if is_tall => self.tile::<S, 5, N, PART>(simd, rows.start, j),
                4 => self.tile::<S, 4, N, PART>(simd, rows.start, j),
                3 => self.tile::<S, 3, N, PART>(simd, rows.start, j),
                2 => self.tile::<S, 2, N, PART>(simd, rows.start, j),
                _ => self.tile::<S, 1, N, PART>(simd, rows.start, j),
            }
        }
        N * lanes::<T, S>()
    }

    #[inline(always)]
    fn tile<S: Simd, const M: usize, const N: usize, const PART: bool>(
        &mut self,
        simd: S,
        i: usize,
        j: usize,
    ) {
        let lanes = lanes::<T, S>();
        let count = if PART { self.out.ncols() - j } else { N * lanes };
        assert!(i + M <= self.out.nrows() && j + count <= self.out.ncols());
        let out_stride = self.out.strides()[0];
        let corner = self.out.as_mut_ptr().wrapping_add(j);
        let out: [*mut T; M] = from_fn(|m| corner.wrapping_offset((i + m) as isize * out_stride));
        let mut sums = [[T::splat(simd, T::zero()); N]; M];
        // SAFETY: `combine` checked that the shapes agree and that rows are contiguous, and the
        // assertion above keeps this tile inside them.
        unsafe {
            for (m, sums) in sums.iter_mut().enumerate() {
                for (n, sum) in sums.iter_mut().enumerate() {
                    match self.start {
                        Start::Zero => {}
                        Start::Bias(bias) => *sum = T::splat(simd, bias[i + m]),
                        Start::Current => {
                            *sum = load::<T, S, PART>(simd, out[m].add(n * lanes), count)
                        }
                    }
                }
            }
            for k in 0..self.panel.nrows() {
                let source = address(self.panel, k, 0).add(j);
                let mut values = [T::splat(simd, T::zero()); N];
                for (n, value) in values.iter_mut().enumerate() {
                    *value = load::<T, S, PART>(simd, source.add(n * lanes), count);
                }
                for (m, sums) in sums.iter_mut().enumerate() {
                    let factor = T::splat(simd, *address(self.coefficients, i + m, k));
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum = T::multiply_add(simd, [factor, value, *sum]);
                    }
                }
            }
            for (out, sums) in out.into_iter().zip(sums) {
                if PART {
                    T::store_part(simd, std::slice::from_raw_parts_mut(out, count), sums[0]);
                } else {
                    out.cast::<[T::Vector<S>; N]>().write_unaligned(sums);
                }
            }
        }
    }
}

struct Dots<'a, T> {
    out: &'a mut ArrayRef2<T>,
    a: &'a ArrayRef2<T>,
    b: &'a ArrayRef2<T>,
    lower: bool,
}

impl<T: Real> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for terms in blocks(0..self.a.ncols(), DOT_DEPTH) {
            let mut sweep = Dots {
                out: self.out,
                a: &self.a.slice(s![.., terms.clone()]),
                b: &self.b.slice(s![.., terms]),
                lower: self.lower,
            };
            // AVX-512 has 32 registers, and the others 16.
            let wide = size_of::<T::Vector<S>>() == 64;
            let mut i = 0;
            while i < self.a.nrows() {
                i += match self.a.nrows() - i {
                    6.. if wide => sweep.band::<S, 6>(simd, i),
                    1 => sweep.band::<S, 1>(simd, i),
                    2 | 4 => sweep.band::<S, 2>(simd, i),
                    _ => sweep.band::<S, 3>(simd, i),
                };
            }
        }
    }
}

impl<T: Real> Dots<'_, T> {
    /// Fills `M` rows from `i` on, and returns `M`.
    #[inline(always)]
    fn band<S: Simd, const M: usize>(&mut self, simd: S, i: usize) -> usize {
        let end = if self.lower { i + M } else { self.b.nrows() };
        for columns in blocks(0..end, 4) {
            match columns.len() {
                4 => self.tile::<S, M, 4>(simd, i, columns.start),
                3 => self.tile::<S, M, 3>(simd, i, columns.start),
                2 => self.tile::<S, M, 2>(simd, i, columns.start),
                _ => self.tile::<S, M, 1>(simd, i, columns.start),
            }
        }
        M
    }

    #[inline(always)]
    fn tile<S: Simd, const M: usize, const N: usize>(&mut self, simd: S, i: usize, j: usize) {
        assert!(i + M <= self.a.nrows() && j + N <= self.b.nrows());
        let a: [*const T; M] = from_fn(|m| address(self.a, i + m, 0));
        let b: [*const T; N] = from_fn(|n| address(self.b, j + n, 0));
        let (length, lanes) = (self.a.ncols(), lanes::<T, S>());
        let (whole, strides) = (length / lanes, [self.out.strides()[0], self.out.strides()[1]]);
        let corner = self
            .out
            .as_mut_ptr()
            .wrapping_offset(i as isize * strides[0] + j as isize * strides[1]);
        let mut sums = [[T::splat(simd, T::zero()); N]; M];
        // SAFETY: `dispatch_dots` checked the shapes and that rows are contiguous, the assertion
        // above keeps this tile inside them, and each step ends within the rows' length.
        unsafe {
            for step in 0..whole {
                dot_step::<T, S, M, N, false>(simd, &mut sums, a, b, step * lanes, lanes);
            }
            if whole * lanes < length {
                dot_step::<T, S, M, N, true>(simd, &mut sums, a, b, whole * lanes, length % lanes);
            }
            for (m, sums) in sums.into_iter().enumerate() {
                let totals = sum_each::<T, S>(simd, from_fn(|n| sums[n % N]));
                let (out, stride) = (corner.offset(m as isize * strides[0]), strides[1]);
                if stride == 1 {
                    let out = out.cast::<[T; N]>();
                    let before = out.read();
                    out.write(from_fn(|n| before[n] + totals[n]));
                } else {
                    (0..N).for_each(|n| *out.offset(n as isize * stride) += totals[n]);
                }
            }
        }
    }
}

/// # Safety
/// `count` values from `offset` on must be readable at each of `a` and `b`.
#[inline(always)]
unsafe fn dot_step<T: Real, S: Simd, const M: usize, const N: usize, const PART: bool>(
    simd: S,
    sums: &mut [[T::Vector<S>; N]; M],
    a: [*const T; M],
    b: [*const T; N],
    offset: usize,
    count: usize,
) {
    let mut left = [T::splat(simd, T::zero()); M];
    for (value, source) in left.iter_mut().zip(a) {
        // SAFETY: the caller vouches for these values of `a`.
        *value = unsafe { load::<T, S, PART>(simd, source.add(offset), count) };
    }
    for (n, source) in b.into_iter().enumerate() {
        // SAFETY: the caller vouches for these values of `b`.
        let right = unsafe { load::<T, S, PART>(simd, source.add(offset), count) };
        for (sums, left) in sums.iter_mut().zip(left) {
            sums[n] = T::multiply_add(simd, [left, right, sums[n]]);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};
    use proptest::prelude::*;

    use super::*;
    use crate::numerics::testing::{assert_close, on_every_instruction_set, random, seeded};

    fn check_products<T: Real>(m: usize, k: usize, n: usize, tolerance: f64) {
        let (a, b, bias) = (random(k, m, 1).reversed_axes(), random(k, n, 2), random(1, m, 3));
        let (narrow_bias, narrow_b) = (bias.mapv(T::of), b.mapv(T::of));
        let mut out = Array2::from_elem((m, n), T::nan());
        let start = Start::Bias(narrow_bias.as_slice().unwrap());
        combine(&mut out, start, &a.mapv(T::of), &narrow_b);
        combine(&mut out, Start::Current, &a.mapv(T::of), &narrow_b);
        let expected = 2.0 * a.dot(&b) + bias.row(0).insert_axis(Axis(1));
        assert_close(&out.mapv(T::widen), &expected, tolerance);

        let c = random(m, n, 4);
        let mut cross = Array2::ones((m, k));
        dots(&mut cross, &c.mapv(T::of), &narrow_b);
        assert_close(&cross.mapv(T::widen), &(c.dot(&b.t()) + 1.0), tolerance);

        let mut gram = Array2::zeros((m, m));
        dots_lower(&mut gram, &c.mapv(T::of));
        let mut gram = gram.mapv(T::widen);
        mirror_lower(&mut gram);
        assert_close(&gram, &c.dot(&c.t()), tolerance);
    }

    proptest! {
        #![proptest_config(seeded(60))]
        #[test]
        fn every_instruction_set_matches_a_plain_product(
            m in 0..40usize,
            k in prop_oneof![0..6usize, 120..140usize],
            n in prop_oneof![0..70usize, 760..800usize],
        ) {
            on_every_instruction_set(|| {
                check_products::<f64>(m, k, n, 1e-11);
                check_products::<f32>(m, k, n, 2e-3);
            });
        }
    }
}
