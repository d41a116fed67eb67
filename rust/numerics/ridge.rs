//! The ridge with the most evidence (MacKay, 1992), for a linear fit that is known by its moments.
//!
//! Take normal noise of variance σ², and normal weights of variance σ²/nλ, with n degrees of
//! freedom. For features with the covariance matrix C, minus twice the log evidence at the best σ²
//! is `n·ln E + ln det(I + C/λ)`, where `E = mean error² + λ‖w‖²`. Each target has its own σ², and
//! all share λ.

use ndarray::{Array1, Array2, ArrayRef2};

use super::{Cholesky, Job};
use crate::{Error, Result};

/// The least ridge, as a share of the features' mean square. Targets without noise give the
/// evidence no reason to keep weights small. A ridge λ keeps them below `‖target‖ / 2√λ`, so this
/// one magnifies the features' rounding at most 500 times, which `f32` can bear.
pub const LEAST_RIDGE: f64 = 1e-6;
/// The greatest ridge, as a multiple of the mean non-zero eigenvalue of C: next to no fit at all.
const GREATEST_RIDGE: f64 = 10.0;
/// Each costs a factorisation, and all together less than C's eigenvalues would.
const GRID_POINTS: usize = 6;

/// The two terms of minus twice the log evidence, for each target on average.
#[derive(Clone, Copy)]
pub struct Evidence {
    /// `n·ln E`, which rises with λ.
    pub misfit: f64,
    /// `ln det(I + C/λ)`, which falls with λ.
    pub complexity: f64,
}

impl Evidence {
    /// Lower is better.
    pub fn cost(self) -> f64 {
        self.misfit + self.complexity
    }
}

/// The ridges that are tried: evenly spaced in their logarithm, from the least to the greatest.
pub struct RidgeGrid {
    least: f64,
    ratio: f64,
    degrees_of_freedom: f64,
}

impl RidgeGrid {
    /// For features with this covariance matrix and mean square about zero, measured on `rows`.
    pub fn new(covariance: &ArrayRef2<f64>, mean_square: f64, rows: f64) -> Self {
        let degrees_of_freedom = (rows - 1.0).max(1.0);
        let rank = degrees_of_freedom.min(covariance.nrows().max(1) as f64);
        let least = (LEAST_RIDGE * mean_square).max(f64::MIN_POSITIVE);
        let span = (GREATEST_RIDGE * covariance.diag().sum() / rank / least).max(1.0);
        Self { least, ratio: span.powf(1.0 / (GRID_POINTS - 1) as f64), degrees_of_freedom }
    }

    /// `n·ln E`, averaged over the targets' errors; zero if there are none.
    pub fn misfit(&self, errors: &[f64]) -> f64 {
        let logarithms: f64 = errors.iter().map(|error| error.max(f64::MIN_POSITIVE).ln()).sum();
        self.degrees_of_freedom * logarithms / errors.len().max(1) as f64
    }

    /// Each problem's cost at each ridge, ascending. `evidence` evaluates all the problems at one
    /// ridge. Ridges that cannot be best for any problem are skipped, and cost infinity.
    pub fn scan(
        &self,
        mut evidence: impl FnMut(f64) -> Result<Vec<Evidence>>,
    ) -> Result<Vec<[f64; GRID_POINTS]>> {
        let loosest = evidence(self.least)?;
        let mut costs = vec![[f64::INFINITY; GRID_POINTS]; loosest.len()];
        costs.iter_mut().zip(&loosest).for_each(|(costs, loosest)| costs[0] = loosest.cost());
        for point in (1..GRID_POINTS).rev() {
            let (found, mut is_open) = (evidence(self.ridge(point as f64))?, false);
            for ((costs, here), loosest) in costs.iter_mut().zip(found).zip(&loosest) {
                costs[point] = here.cost();
                // No smaller ridge has a lower misfit than the least, nor a lower complexity.
                is_open |= costs.iter().all(|&cost| loosest.misfit + here.complexity < cost);
            }
            if !is_open {
                break;
            }
        }
        Ok(costs)
    }

    /// The ridge for targets with these `variances` and (features, targets) covariances `cross`.
    /// A target whose variance is zero has no say.
    ///
    /// A parabola through the best point and its neighbours makes it continuous in the moments, so
    /// that two networks that hardly differ get ridges that hardly differ.
    pub fn best(
        &self,
        covariance: &ArrayRef2<f64>,
        cross: &ArrayRef2<f64>,
        variances: &Array1<f64>,
        job: &Job,
    ) -> Result<f64> {
        if variances.iter().all(|&variance| variance <= 0.0) {
            return Ok(self.ridge((GRID_POINTS - 1) as f64));
        }
        // Contiguous columns, as the factor has.
        let cross = cross.t().as_standard_layout().into_owned().reversed_axes();
        let costs = self.scan(|ridge| {
            let (factor, complexity) = factor_with_ridge(covariance, ridge, job)?;
            let mut whitened = cross.clone();
            factor.solve_lower(&mut whitened);
            let explained = whitened.columns().into_iter().map(|column| column.dot(&column));
            let pairs = variances.iter().zip(explained).filter(|pair| *pair.0 > 0.0);
            let errors: Vec<f64> = pairs.map(|(all, explained)| all - explained).collect();
            Ok(vec![Evidence { misfit: self.misfit(&errors), complexity }])
        })?[0];
        let best = super::argmin(&costs).ok_or_else(overflow)?;
        let shift = match costs.get(best.wrapping_sub(1)..best + 2) {
            Some(&[below, at, above]) => 0.5 * (below - above) / (below - 2.0 * at + above),
            _ => 0.0,
        };
        Ok(self.ridge(best as f64 + if shift.is_finite() { shift } else { 0.0 }))
    }

    fn ridge(&self, point: f64) -> f64 {
        self.least * self.ratio.powf(point)
    }
}

/// The factor of `C + λI`, and `ln det(I + C/λ)`.
pub fn factor_with_ridge(
    covariance: &ArrayRef2<f64>,
    ridge: f64,
    job: &Job,
) -> Result<(Cholesky, f64)> {
    job.check()?;
    // The transpose is the same matrix, with the contiguous columns that factor fastest.
    let mut damped: Array2<f64> = covariance.t().to_owned();
    damped.diag_mut().mapv_inplace(|variance| variance + ridge);
    let factor = Cholesky::new(damped, job)?.ok_or_else(overflow)?;
    let complexity = factor.lower().diag().iter().map(|pivot| (pivot * pivot / ridge).ln()).sum();
    Ok((factor, complexity))
}

pub(super) fn overflow() -> Error {
    Error::Numerical("a least-squares fit overflowed; scale the inputs down".into())
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use ndarray::Axis;
    use proptest::prelude::*;

    use super::*;
    use crate::numerics::testing::{random, seeded};

    /// Minus twice the log density of centred targets, from the rows' own covariance matrix.
    fn cost_by_rows(features: &Array2<f64>, targets: &Array2<f64>, ridge: f64) -> f64 {
        let rows = features.nrows();
        let kernel = features.dot(&features.t()) / (rows as f64 * ridge);
        let marginal = DMatrix::from_fn(rows, rows, |i, j| kernel[[i, j]] + f64::from(i == j));
        let (y, factor) = (DMatrix::from_fn(rows, 1, |i, _| targets[[i, 0]]), marginal.cholesky());
        let factor = factor.unwrap();
        (rows - 1) as f64 * y.dot(&factor.solve(&y)).ln() + factor.ln_determinant()
    }

    proptest! {
        #![proptest_config(seeded(30))]
        #[test]
        fn the_ridge_has_nearly_the_most_evidence(count in 3..60usize, power in -2..2, seed: u32) {
            let (rows, seed) = (40, u64::from(seed));
            let centred = |values: Array2<f64>| &values - values.mean_axis(Axis(0)).unwrap();
            let features = centred(random(rows, count, seed));
            let noise = centred(random(rows, 1, seed + 1)) * 10f64.powi(power);
            let targets = features.dot(&random(count, 1, seed + 2)) + noise;
            let moment = |a: &Array2<f64>, b: &Array2<f64>| a.t().dot(b) / rows as f64;
            let (covariance, cross) = (moment(&features, &features), moment(&features, &targets));
            let grid = RidgeGrid::new(&covariance, covariance.diag().mean().unwrap(), rows as f64);
            let variances = moment(&targets, &targets).diag().to_owned();
            let ridge = grid.best(&covariance, &cross, &variances, &Job::default()).unwrap();

            let cost = |ridge: f64| cost_by_rows(&features, &targets, ridge);
            let finer = (0..=50).map(|step| grid.ridge(f64::from(step) / 10.0));
            let best = finer.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap();
            let steps_apart = (ridge / best).ln().abs() / grid.ratio.ln();
            prop_assert!(steps_apart < 0.6 || cost(ridge) < cost(best) + 2.0, "{ridge} and {best}");
        }
    }
}
