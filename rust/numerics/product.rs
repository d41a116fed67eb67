//! Large matrix products: faer's kernels over bands that the job spreads across threads.

use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayRef2, Axis};

use super::{Job, try_zeros};
use crate::Result;

/// Operations in one band: enough to repay packing, few enough to stop soon when interrupted.
const BAND_OPERATIONS: usize = 1 << 26;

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
pub fn matmul_add<T: RealField + Copy>(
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
    let height = (BAND_OPERATIONS / b.len()).max(96);
    let bands = out.axis_chunks_iter_mut(Axis(0), height);
    job.map(bands.zip(a.axis_chunks_iter(Axis(0), height)), |(mut out, a)| {
        let (out, a, b) = (as_faer_mut(&mut out), as_faer(&a), as_faer(b));
        faer::linalg::matmul::matmul(out, Accum::Add, a, b, factor, Par::Seq);
        Ok(())
    })?;
    Ok(())
}

/// `a · b`, for any strides.
pub fn matmul(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
    let mut out = try_zeros(a.nrows(), b.ncols(), "use fewer rows, inputs or units")?;
    matmul_add(&mut out, 1.0, a, b, job)?;
    Ok(out)
}
