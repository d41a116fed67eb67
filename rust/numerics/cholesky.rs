//! The Cholesky factorisation, in blocks so that it is parallel and can be interrupted.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use ndarray::{Array2, ArrayRef2, Axis, s};

use super::product::{as_faer, as_faer_mut};
use super::{Job, Real, blocks, matmul_add, mirror_lower, panel, row_mut, try_zeros};
use crate::Result;

const BLOCK: usize = 144;

/// `A = L·Lᵀ` for a symmetric positive definite `A`.
pub struct Cholesky {
    lower: Array2<f64>,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle is given; `None` unless it is positive definite.
    pub fn new(mut matrix: Array2<f64>, job: &Job) -> Result<Option<Self>> {
        if !factor_in_place(&mut matrix, job)? {
            return Ok(None);
        }
        if matrix.is_standard_layout() {
            (0..matrix.nrows()).for_each(|i| row_mut(&mut matrix, i)[i + 1..].fill(0.0));
        } else {
            (0..matrix.nrows()).for_each(|j| matrix.column_mut(j).split_at(Axis(0), j).0.fill(0.0));
        }
        Ok(Some(Self { lower: matrix }))
    }

    /// `L`, with zeros above the diagonal.
    pub fn lower(&self) -> &Array2<f64> {
        &self.lower
    }

    /// Replaces `B` by `L⁻¹·B`.
    pub fn solve_lower(&self, right: &mut ArrayRef2<f64>) {
        solve_lower_triangular_in_place(as_faer(&self.lower), as_faer_mut(right), Par::Seq);
    }

    /// Replaces `B` by `A⁻¹·B`.
    pub fn solve(&self, right: &mut ArrayRef2<f64>) {
        self.solve_lower(right);
        let upper = as_faer(&self.lower).transpose();
        solve_upper_triangular_in_place(upper, as_faer_mut(right), Par::Seq);
    }

    /// As [`Self::solve`], in parallel and in steps short enough to be interrupted.
    pub fn solve_many(&self, right: &mut ArrayRef2<f64>, job: &Job) -> Result<()> {
        let strips = right.axis_chunks_iter_mut(Axis(1), 2 * BLOCK);
        job.map(strips, |mut strip| solve_in_blocks(&self.lower, &mut strip, job)).map(drop)
    }

    /// `A⁻¹`.
    pub fn inverse(&self, job: &Job) -> Result<Array2<f64>> {
        let size = self.lower.nrows();
        let mut inverse = try_zeros(size, size, "use fewer inputs or units")?;
        for rows in blocks(0..size, BLOCK) {
            job.check()?;
            let band = s![rows.clone(), ..rows.end];
            inverse.slice_mut(band).assign(&self.lower.slice(band));
        }
        invert_factor(&mut inverse, job)?;
        job.check()?;
        mirror_lower(&mut inverse);
        Ok(inverse)
    }
}

/// Replaces the lower triangle of a matrix by that of its inverse, and the rest by anything.
/// `false` unless it is positive definite.
pub fn invert_in_place<T: Real>(matrix: &mut ArrayRef2<T>, job: &Job) -> Result<bool> {
    let is_definite = factor_in_place(matrix, job)?;
    if is_definite {
        invert_factor(matrix, job)?;
    }
    Ok(is_definite)
}

fn factor_in_place<T: Real>(matrix: &mut ArrayRef2<T>, job: &Job) -> Result<bool> {
    for block in blocks(0..matrix.nrows(), BLOCK) {
        let below = matrix.slice_mut(s![block.start.., ..block.end]);
        let (done, mut strip) = below.split_at(Axis(1), block.start);
        matmul_add(&mut strip, -T::of(1.0), &done, &done.slice(s![..block.len(), ..]).t(), job)?;
        let (mut diagonal, mut rest) = strip.split_at(Axis(0), block.len());
        if !factor_block(&mut diagonal) {
            return Ok(false);
        }
        job.map(rest.axis_chunks_iter_mut(Axis(0), 4 * BLOCK), |mut band| {
            let transposed = as_faer_mut(&mut band).transpose_mut();
            solve_lower_triangular_in_place(as_faer(&diagonal), transposed, Par::Seq);
            Ok(())
        })?;
    }
    Ok(true)
}

/// From L to the lower triangle of `XᵀX`, with `X = L⁻¹`. A band of X's rows needs only those
/// above it, and a band of the product only those below, so each can take its source's place.
fn invert_factor<T: Real>(matrix: &mut ArrayRef2<T>, job: &Job) -> Result<()> {
    let (size, height) = (matrix.nrows(), 2 * BLOCK);
    let mut buffer = panel(height.min(size), size);
    for rows in blocks(0..size, height) {
        let mut band = buffer.slice_mut(s![..rows.len(), ..rows.end]);
        let strips = band.axis_chunks_iter_mut(Axis(1), height).zip(blocks(0..rows.end, height));
        job.map(strips, |(mut strip, columns)| {
            strip.fill(T::of(0.0));
            if columns == rows {
                strip.diag_mut().fill(T::of(1.0));
            }
            let between = columns.start..rows.start;
            let (own, known) = (s![rows.clone(), between.clone()], s![between, columns]);
            matmul_add(&mut strip, -T::of(1.0), &matrix.slice(own), &matrix.slice(known), job)?;
            let diagonal = matrix.slice(s![rows.clone(), rows.clone()]);
            solve_lower_triangular_in_place(as_faer(&diagonal), as_faer_mut(&mut strip), Par::Seq);
            Ok(())
        })?;
        matrix.slice_mut(s![rows.clone(), ..rows.end]).assign(&band);
    }
    for rows in blocks(0..size, height) {
        let mut band = buffer.slice_mut(s![..rows.len(), ..rows.end]);
        let below = matrix.slice(s![rows.start.., ..rows.end]);
        let strips = band.axis_chunks_iter_mut(Axis(1), height);
        job.map(strips.zip(below.axis_chunks_iter(Axis(1), height)), |(mut strip, columns)| {
            strip.fill(T::of(0.0));
            matmul_add(
                &mut strip,
                T::of(1.0),
                &below.slice(s![.., rows.clone()]).t(),
                &columns,
                job,
            )
        })?;
        matrix.slice_mut(s![rows.clone(), ..rows.end]).assign(&band);
    }
    Ok(())
}

fn solve_in_blocks(lower: &ArrayRef2<f64>, right: &mut ArrayRef2<f64>, job: &Job) -> Result<()> {
    let steps: Vec<_> = blocks(0..lower.nrows(), 4 * BLOCK).collect();
    for step in &steps {
        let (mut own, mut later) =
            right.slice_mut(s![step.start.., ..]).split_at(Axis(0), step.len());
        let (diagonal, below) =
            lower.slice(s![step.start.., step.clone()]).split_at(Axis(0), step.len());
        solve_lower_triangular_in_place(as_faer(&diagonal), as_faer_mut(&mut own), Par::Seq);
        matmul_add(&mut later, -1.0, &below, &own, job)?;
    }
    for step in steps.iter().rev() {
        let (mut earlier, mut own) =
            right.slice_mut(s![..step.end, ..]).split_at(Axis(0), step.start);
        let (above, diagonal) =
            lower.t().slice_move(s![..step.end, step.clone()]).split_at(Axis(0), step.start);
        solve_upper_triangular_in_place(as_faer(&diagonal), as_faer_mut(&mut own), Par::Seq);
        matmul_add(&mut earlier, -1.0, &above, &own, job)?;
    }
    Ok(())
}

fn factor_block<T: Real>(block: &mut ArrayRef2<T>) -> bool {
    // faer's kernel is fastest on contiguous columns.
    if block.nrows() > 1 && block.strides()[0] != 1 {
        let mut copy = Array2::<T>::zeros(block.dim()).reversed_axes();
        copy.assign(block);
        let is_definite = factor_block(&mut copy);
        block.assign(&copy);
        return is_definite;
    }
    let needed = cholesky_in_place_scratch::<T>(block.nrows(), Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(needed);
    let (matrix, stack) = (as_faer_mut(block), MemStack::new(&mut scratch));
    let outcome =
        cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default());
    outcome.is_ok() && block.diag().iter().all(|pivot| pivot.widen().is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::{assert_close, random};

    #[test]
    fn factor_solve_and_inverse_leave_no_residual() {
        for size in [0, 1, 7, BLOCK, 4 * BLOCK + 5] {
            let (root, job) = (random(size, size + 3, 0), Job::default());
            let matrix = root.dot(&root.t()) + Array2::<f64>::eye(size);
            let factor = Cholesky::new(matrix.clone(), &job).unwrap().unwrap();
            assert_close(&factor.lower().dot(&factor.lower().t()), &matrix, 1e-10);
            assert_close(&factor.inverse(&job).unwrap().dot(&matrix), &Array2::eye(size), 1e-10);
            let mut solution = random(size, 2, 1);
            factor.solve(&mut solution);
            assert_close(&matrix.dot(&solution), &random(size, 2, 1), 1e-10);
            let mut solutions = matrix.clone();
            factor.solve_many(&mut solutions, &job).unwrap();
            assert_close(&solutions, &Array2::eye(size), 1e-10);
        }
    }

    #[test]
    fn indefinite_and_nan_matrices_have_no_factor() {
        for corner in [-1.0, f64::NAN] {
            let matrix = ndarray::array![[1.0, 0.0], [0.5, corner]];
            assert!(Cholesky::new(matrix, &Job::default()).unwrap().is_none());
        }
    }
}
