//! Large matrix products: faer's kernels over bands that the job spreads across threads.

use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayRef2, Axis, s};

use super::{Job, Real, blocks, panel, try_zeros};
use crate::Result;

/// Operations in one band: enough to repay packing, few enough to stop soon when interrupted.
const BAND_OPERATIONS: usize = 1 << 26;
/// The terms that one packed product sums, and the fewest columns that repay packing.
const DEPTH: usize = 256;
const LEAST_PACKED: usize = 192;

pub(super) fn as_faer<T>(matrix: &ArrayRef2<T>) -> MatRef<'_, T> {
    let ((rows, columns), strides) = (matrix.dim(), matrix.strides());
    // SAFETY: the same elements under the same borrow.
    unsafe { MatRef::from_raw_parts(matrix.as_ptr(), rows, columns, strides[0], strides[1]) }
}

pub(super) fn as_faer_mut<T>(matrix: &mut ArrayRef2<T>) -> MatMut<'_, T> {
    let ((rows, columns), down, across) = (matrix.dim(), matrix.strides()[0], matrix.strides()[1]);
    // SAFETY: the same elements under the same exclusive borrow.
    unsafe { MatMut::from_raw_parts_mut(matrix.as_mut_ptr(), rows, columns, down, across) }
}

/// `out += factor · a · b`, for any strides.
pub fn matmul_add<T: Real>(
    out: &mut ArrayRef2<T>,
    factor: T,
    a: &ArrayRef2<T>,
    b: &ArrayRef2<T>,
    job: &Job,
) -> Result<()> {
    assert_eq!(out.dim(), (a.nrows(), b.ncols()));
    if out.is_empty() || a.is_empty() {
        return Ok(());
    }
    if out.nrows() > 1
        && out.ncols() > 1
        && out.strides()[0] == 1
        && a.len().min(b.len()) > DEPTH * DEPTH
    {
        return matmul_add(&mut out.view_mut().reversed_axes(), factor, &b.t(), &a.t(), job);
    }
    let height = (BAND_OPERATIONS / b.len()).max(144);
    let bands = out.axis_chunks_iter_mut(Axis(0), height);
    job.map(bands.zip(a.axis_chunks_iter(Axis(0), height)), |(mut out, a)| {
        let mut add = |a: &ArrayRef2<T>, b: &ArrayRef2<T>| {
            let (out, a, b) = (as_faer_mut(&mut out), as_faer(a), as_faer(b));
            faer::linalg::matmul::matmul(out, Accum::Add, a, b, factor, Par::Seq);
        };
        if b.ncols() < LEAST_PACKED || a.strides()[1] == 1 {
            add(&a, b);
            return Ok(());
        }
        // faer reads `a` in place, term by term. In a large transposed matrix each is on a page of
        // its own, and at a power of two they all evict each other.
        let mut packed = panel(a.nrows(), DEPTH.min(a.ncols()));
        for terms in blocks(0..a.ncols(), DEPTH) {
            job.check()?;
            let mut packed = packed.slice_mut(s![.., ..terms.len()]);
            transpose_into(&mut packed, &a.slice(s![.., terms.clone()]).t(), |value, _, _| value);
            add(&packed, &b.slice(s![terms, ..]));
        }
        Ok(())
    })?;
    Ok(())
}

/// `out[i, j] = convert(values[j, i], i, j)`, eight of the source's rows at a time.
pub fn transpose_into<T: Copy, U>(
    out: &mut ArrayRef2<U>,
    values: &ArrayRef2<T>,
    convert: impl Fn(T, usize, usize) -> U,
) {
    assert_eq!(out.dim(), values.t().dim());
    for rows in blocks(0..values.nrows(), 8) {
        for i in 0..values.ncols() {
            for j in rows.clone() {
                out[[i, j]] = convert(values[[j, i]], i, j);
            }
        }
    }
}

/// `a · b`, for any strides.
pub fn matmul(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
    let mut out = try_zeros(a.nrows(), b.ncols(), "use fewer rows, inputs or units")?;
    matmul_add(&mut out, 1.0, a, b, job)?;
    Ok(out)
}
