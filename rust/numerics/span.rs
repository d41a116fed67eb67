//! Least squares by an orthonormal basis, for fits that grow a few terms at a time. Matrices hold
//! one vector in each row.

use nalgebra::DMatrix;
use ndarray::{Array2, ArrayRef2};

use super::{Job, matmul};
use crate::{Error, Result};

/// The principal directions of `vectors` whose sum of squares is above `least`, each of length 1,
/// the weakest first.
pub fn orthonormal(vectors: &ArrayRef2<f64>, least: f64, job: &Job) -> Result<Array2<f64>> {
    let (count, gram) = (vectors.nrows(), matmul(vectors, &vectors.t(), job)?);
    if count == 0 {
        return Ok(vectors.to_owned());
    }
    if !gram.sum().is_finite() {
        return Err(Error::Numerical("the terms of a fit overflow; scale the data down".into()));
    }
    let eigen = DMatrix::from_fn(count, count, |i, j| gram[[i, j]]).symmetric_eigen();
    let (squares, axes) = (eigen.eigenvalues, eigen.eigenvectors);
    let mut kept = Vec::from_iter((0..count).filter(|&k| squares[k] > least));
    kept.sort_by(|&a, &b| squares[a].total_cmp(&squares[b]));
    let mix = |(k, i): (usize, usize)| axes[(i, kept[k])] / squares[kept[k]].sqrt();
    matmul(&Array2::from_shape_fn((kept.len(), count), mix), vectors, job)
}

/// What the orthonormal `basis` leaves of each of `targets`: `T − T·Bᵀ·B`.
pub fn residuals(
    basis: &ArrayRef2<f64>,
    targets: &ArrayRef2<f64>,
    job: &Job,
) -> Result<Array2<f64>> {
    let mut fits = matmul(&matmul(targets, &basis.t(), job)?, basis, job)?;
    fits.zip_mut_with(targets, |fit, target| *fit = target - *fit);
    Ok(fits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::random;

    #[test]
    fn residuals_of_dependent_vectors_are_those_of_a_qr_of_their_span() {
        let span = random(4, 50, 1);
        let vectors = random(7, 4, 0).dot(&span);
        let (targets, job) = (random(2, 50, 2), Job::default());
        let basis = orthonormal(&vectors, 1e-9, &job).unwrap();
        assert_eq!(basis.nrows(), 4);
        let q = DMatrix::from_fn(50, 4, |i, j| span[[j, i]]).qr().q();
        let wanted = DMatrix::from_fn(50, 2, |i, j| targets[[j, i]]);
        let expected = &wanted - &q * (q.transpose() * &wanted);
        for ((j, i), found) in residuals(&basis, &targets, &job).unwrap().indexed_iter() {
            assert!((found - expected[(i, j)]).abs() < 1e-9);
        }
    }
}
