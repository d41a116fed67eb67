//! The Cholesky factorisation, in blocks so that it is parallel and can be interrupted.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use ndarray::{Array2, ArrayRef2, Axis, s};

use super::product::{as_faer, as_faer_mut};
use super::{Job, blocks, matmul_add, mirror_lower, row_mut, try_zeros};
use crate::Result;

const BLOCK: usize = 144;

/// `A = L·Lᵀ` for a symmetric positive definite `A`.
pub struct Cholesky {
    lower: Array2<f64>,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle is given; `None` unless it is positive definite.
    pub fn new(mut matrix: Array2<f64>, job: &Job) -> Result<Option<Self>> {
        for block in blocks(0..matrix.nrows(), BLOCK) {
            let below = matrix.slice_mut(s![block.start.., ..block.end]);
            let (done, mut strip) = below.split_at(Axis(1), block.start);
            matmul_add(&mut strip, -1.0, &done, &done.slice(s![..block.len(), ..]).t(), job)?;
            let (mut diagonal, mut rest) = strip.split_at(Axis(0), block.len());
            if !factor_block(&mut diagonal) {
                return Ok(None);
            }
            job.map(rest.axis_chunks_iter_mut(Axis(0), 4 * BLOCK), |mut band| {
                let transposed = as_faer_mut(&mut band).transpose_mut();
                solve_lower_triangular_in_place(as_faer(&diagonal), transposed, Par::Seq);
                Ok(())
            })?;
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
        solve_factored(&self.lower, right);
    }

    /// `A⁻¹`.
    pub fn inverse(&self, job: &Job) -> Result<Array2<f64>> {
        let size = self.lower.nrows();
        let mut inverse = try_zeros(size, size, "use fewer inputs or units")?;
        // A trailing block of L⁻¹ is the inverse of that block of L, so each strip of columns
        // needs only the rows from its diagonal down.
        let strips = inverse.axis_chunks_iter_mut(Axis(1), BLOCK).enumerate();
        job.map(strips, |(index, mut strip)| {
            let start = index * BLOCK;
            let mut columns = Array2::zeros((strip.ncols(), size - start)).reversed_axes();
            columns.diag_mut().fill(1.0);
            solve_in_blocks(&self.lower.slice(s![start.., start..]), &mut columns, job)?;
            strip.slice_mut(s![start.., ..]).assign(&columns);
            Ok(())
        })?;
        for block in blocks(0..size, BLOCK) {
            job.check()?;
            let (above, below) = inverse.view_mut().split_at(Axis(0), block.start);
            let (left, mut diagonal) =
                below.slice_move(s![..block.len(), ..block.end]).split_at(Axis(1), block.start);
            above.slice_move(s![.., block]).assign(&left.t());
            mirror_lower(&mut diagonal);
        }
        Ok(inverse)
    }
}

fn solve_factored(lower: &ArrayRef2<f64>, right: &mut ArrayRef2<f64>) {
    solve_lower_triangular_in_place(as_faer(lower), as_faer_mut(right), Par::Seq);
    solve_upper_triangular_in_place(as_faer(lower).transpose(), as_faer_mut(right), Par::Seq);
}

/// As [`solve_factored`], in steps short enough to be interrupted.
fn solve_in_blocks(lower: &ArrayRef2<f64>, right: &mut ArrayRef2<f64>, job: &Job) -> Result<()> {
    let steps: Vec<_> = blocks(0..lower.nrows(), 8 * BLOCK).collect();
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

fn factor_block(block: &mut ArrayRef2<f64>) -> bool {
    // faer's kernel is fastest on contiguous columns.
    if block.nrows() > 1 && block.strides()[0] != 1 {
        let mut copy = Array2::zeros(block.dim()).reversed_axes();
        copy.assign(block);
        let is_definite = factor_block(&mut copy);
        block.assign(&copy);
        return is_definite;
    }
    let needed = cholesky_in_place_scratch::<f64>(block.nrows(), Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(needed);
    let (matrix, stack) = (as_faer_mut(block), MemStack::new(&mut scratch));
    let outcome =
        cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default());
    outcome.is_ok() && block.diag().iter().all(|pivot| pivot.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::{assert_close, random};

    #[test]
    fn factor_solve_and_inverse_leave_no_residual() {
        for size in [0, 1, 7, BLOCK, 2 * BLOCK + 5] {
            let (root, job) = (random(size, size + 3, 0), Job::default());
            let matrix = root.dot(&root.t()) + Array2::<f64>::eye(size);
            let factor = Cholesky::new(matrix.clone(), &job).unwrap().unwrap();
            assert_close(&factor.lower().dot(&factor.lower().t()), &matrix, 1e-10);
            assert_close(&factor.inverse(&job).unwrap().dot(&matrix), &Array2::eye(size), 1e-10);
            let mut solution = random(size, 2, 1);
            factor.solve(&mut solution);
            assert_close(&matrix.dot(&solution), &random(size, 2, 1), 1e-10);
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
