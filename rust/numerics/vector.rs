//! Loops over slices, most of them to be inlined into [`super::vectorized`].

use ndarray::{ArrayRef2, ArrayViewMut2, Axis, s};

use super::{Job, PIECE_VALUES, Real, Start, blocks, combine};
use crate::Result;

/// Independent partial sums, which hide the latency of an addition.
const LANES: usize = 16;

/// `Σ aᵢ·bᵢ`.
#[inline(always)]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    assert_eq!(a.len(), b.len());
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [T::zero(); LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).fold(T::zero(), |sum, (&a, &b)| sum + a * b);
    sums.into_iter().fold(T::zero(), |total, sum| total + sum) + rest
}

/// `out += factor · values`.
#[inline(always)]
pub fn add_scaled<T: Real>(out: &mut [T], factor: T, values: &[T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out += factor * value;
    }
}

/// Adds `sign` times the row `column` of `matrixᵀ · matrix` to `out`.
pub fn add_products<T: Real>(
    out: &mut [T],
    sign: T,
    matrix: &ArrayRef2<T>,
    column: usize,
    job: &Job,
) -> Result<()> {
    let along = matrix.slice(s![.., column..=column]).t().mapv(|value| sign * value);
    let width = PIECE_VALUES.div_ceil(matrix.nrows() + 1).max(1024).next_multiple_of(48);
    job.map(out.chunks_mut(width).zip(matrix.axis_chunks_iter(Axis(1), width)), |(out, band)| {
        let mut out = ArrayViewMut2::from_shape((1, out.len()), out).expect("one row");
        // The hardware prefetcher follows only a few streams at a time.
        for rows in blocks(0..band.nrows(), 8) {
            let (along, band) = (along.slice(s![.., rows.clone()]), band.slice(s![rows, ..]));
            combine(&mut out, Start::Current, &along, &band);
        }
        Ok(())
    })?;
    Ok(())
}

/// The Givens rotation `(a, b) ← (cos·a + sin·b, cos·b − sin·a)`.
#[inline(always)]
pub fn rotate(a: &mut [f64], b: &mut [f64], (cos, sin): (f64, f64)) {
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}

/// Where the least finite value is; the first of equals.
pub fn argmin(values: &[f64]) -> Option<usize> {
    let mut best = (None, f64::INFINITY);
    for (index, &value) in values.iter().enumerate() {
        if value < best.1 {
            best = (Some(index), value);
        }
    }
    best.0
}
