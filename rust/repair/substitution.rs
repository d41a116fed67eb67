//! The first layer's repair: an input that leaves is replaced by its regression on the others.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis, s};

use super::moments::InputMoments;
use super::ridge::Ridge;
use crate::network::Layer;
use crate::numerics::{Evidence, Job, RidgeGrid, factor_with_ridge, matmul};
use crate::{Error, Result};

/// Added to the correlation matrix's diagonal in a plain fit, so that exact duplicates can be
/// inverted. A pseudo-inverse would be wrong here: it makes a duplicated input look irreplaceable.
const JITTER: f64 = 1e-10;

/// What the other inputs cannot explain of each input in some groups.
pub struct Residuals {
    /// (grouped inputs, inputs): the residuals are `directions · x + offsets`.
    pub directions: Array2<f64>,
    /// (grouped inputs).
    pub offsets: Array1<f64>,
}

impl InputMoments {
    /// The layer on the `kept` inputs whose activity is closest to that of `layer` on them all:
    /// `W̃ = W_K + C_KK⁻¹·C_KR·W_R` for the removed inputs R (the paper's equation 3).
    pub fn substitute(
        &self,
        layer: &Layer,
        kept: &[usize],
        ridge: Ridge,
        job: &Job,
    ) -> Result<Layer> {
        let removed: Vec<usize> =
            (0..self.means.len()).filter(|i| kept.binary_search(i).is_err()).collect();
        let mut weights = layer.weights.select(Axis(0), kept);
        if !removed.is_empty() {
            let (correlation, scales) = self.correlation(kept);
            let (scales, lost) =
                (scales.insert_axis(Axis(1)), layer.weights.select(Axis(0), &removed));
            let mut change = matmul(&self.block(kept, &removed), &lost, job)? * &scales;
            let ridge = match ridge {
                Ridge::Fixed(_) => JITTER,
                Ridge::Evidence { rows } => {
                    let products = matmul(&self.block(&removed, &removed), &lost, job)? * &lost;
                    let grid = RidgeGrid::new(&correlation, 1.0, rows);
                    grid.best(&correlation, &change, &products.sum_axis(Axis(0)), job)?
                }
            };
            factor_with_ridge(&correlation, ridge, job)?.0.solve(&mut change);
            weights += &(change * &scales);
        }
        let bias = &layer.bias + self.means.dot(&layer.weights)
            - self.means.select(Axis(0), kept).dot(&weights);
        Ok(Layer { weights, bias, ..layer.clone() })
    }

    /// For each group of positions in `kept`, the residuals of its inputs given the other kept
    /// ones: `r = P_gg⁻¹·P_g·(x − mean)`, with P the inverse of the covariance plus the ridge.
    ///
    /// The evidence chooses a ridge for each group: a duplicate needs none, while an input that the
    /// others rebuild only by chance, as when there are few rows, is best replaced by its mean.
    pub fn residuals(
        &self,
        kept: &[usize],
        groups: &[Vec<usize>],
        ridge: Ridge,
        job: &Job,
    ) -> Result<Residuals> {
        let (correlation, scales) = self.correlation(kept);
        let mut directions = Array2::zeros((groups.iter().map(Vec::len).sum(), kept.len()));
        let rows = if let Ridge::Evidence { rows } = ridge { Some(rows) } else { None };
        let grid = rows.map(|rows| RidgeGrid::new(&correlation, 1.0, rows));
        let mut least_costs = vec![f64::INFINITY; groups.len()];
        // Regresses every group with one ridge, and keeps each regression that is its group's best.
        let mut regress = |ridge: f64| {
            let (factor, complexity) = factor_with_ridge(&correlation, ridge, job)?;
            let (precision, mut found, mut start) = (factor.inverse(job)?, Vec::new(), 0);
            for (group, least_cost) in groups.iter().zip(&mut least_costs) {
                job.check()?;
                let size = group.len();
                if size == 0 {
                    found.push(Evidence { misfit: 0.0, complexity });
                    continue;
                }
                let corner = DMatrix::from_fn(size, size, |i, j| precision[[group[i], group[j]]]);
                let corner = corner.lu();
                // P_gg⁻¹ is the Schur complement of the other inputs, so its diagonal holds E + λ.
                let schur = corner.try_inverse().ok_or_else(overflow)?;
                let varying = (0..size).filter(|&i| correlation[[group[i], group[i]]] > 0.0);
                let errors: Vec<f64> = varying.map(|i| schur[(i, i)] - ridge).collect();
                let own: f64 = corner.u().diagonal().iter().map(|u| (u.abs() * ridge).ln()).sum();
                let misfit = grid.as_ref().map_or(0.0, |grid| grid.misfit(&errors));
                let evidence = Evidence { misfit, complexity: complexity + own };
                if evidence.cost() < *least_cost {
                    *least_cost = evidence.cost();
                    let band = DMatrix::from_fn(size, kept.len(), |i, j| precision[[group[i], j]]);
                    let solved = corner.solve(&band).ok_or_else(overflow)?;
                    for ((i, j), value) in
                        directions.slice_mut(s![start..start + size, ..]).indexed_iter_mut()
                    {
                        *value = solved[(i, j)] * scales[j] / scales[group[i]];
                    }
                }
                found.push(evidence);
                start += size;
            }
            Ok(found)
        };
        match &grid {
            Some(grid) => drop(grid.scan(regress)?),
            None => drop(regress(JITTER)?),
        }
        let offsets = -directions.dot(&self.means.select(Axis(0), kept));
        Ok(Residuals { directions, offsets })
    }

    fn block(&self, rows: &[usize], columns: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| {
            self.covariance[[rows[i], columns[j]]]
        })
    }

    /// The kept inputs' correlations, which are zero for a constant, and one over their deviations.
    fn correlation(&self, kept: &[usize]) -> (Array2<f64>, Array1<f64>) {
        let scales = self.inverse_deviations().select(Axis(0), kept);
        let entry =
            |(i, j): (usize, usize)| self.covariance[[kept[i], kept[j]]] * scales[j] * scales[i];
        (Array2::from_shape_fn((kept.len(), kept.len()), entry), scales)
    }
}

fn overflow() -> Error {
    Error::Numerical("the inputs' covariances overflowed; scale X down".into())
}
