//! The one least-squares solver: weighted normal equations, gathered panel by panel.

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use super::ridge::{LEAST_RIDGE, RidgeGrid, overflow};
use super::{
    Cholesky, Job, add_scaled, dot, dots, dots_lower, matmul_add, mirror_lower, panel, row,
    row_mut, vectorized,
};
use crate::Result;

/// Added to every fit's diagonal, relative to each feature's own variance: just above the rounding
/// of a Gram matrix. It is what lets duplicate features through.
const JITTER: f64 = 2e-15;
/// A feature with less than this share of the mean variance holds only rounding error.
const NEGLIGIBLE_VARIANCE: f64 = 1e-22;
/// A target is reproduced already if less than this share of its variance is left.
const REPRODUCED: f64 = 1e-10;

/// A block of targets, prepared once for any number of fits to them.
pub struct Targets {
    /// (targets + 1, rows): each target times √weight, then √weight itself.
    weighted: Array2<f64>,
    /// Σ weight·target for each target, then Σ weight.
    sums: Array1<f64>,
    /// (targets): Σ weight·(target − mean)².
    squares: Array1<f64>,
}

impl Targets {
    /// From a (targets, rows) panel and the rows' weights.
    pub fn new(values: &ArrayRef2<f64>, weights: Option<&[f64]>) -> Self {
        let (count, rows) = values.dim();
        let roots = Array1::from_shape_fn(rows, |i| weights.map_or(1.0, |all| all[i].sqrt()));
        let mut weighted = panel(count + 1, rows);
        weighted.slice_mut(s![..count, ..]).assign(values);
        weighted.row_mut(count).fill(1.0);
        weighted *= &roots;
        let sums = weighted.dot(&roots);
        let squares = Array1::from_shape_fn(count, |target| {
            let mean = sums[target] / sums[count].max(f64::MIN_POSITIVE);
            let mut deviations = row(&weighted, target).to_vec();
            add_scaled(&mut deviations, -mean, row(&weighted, count));
            dot(&deviations, &deviations)
        });
        Self { weighted, sums, squares }
    }
}

/// `targets ≈ features · weights + bias`.
pub struct LinearFit {
    /// (features, targets).
    pub weights: Array2<f64>,
    /// (targets).
    pub bias: Array1<f64>,
}

/// The sums that determine a least-squares fit with an intercept.
pub struct NormalEquations {
    /// Subtracted from the features first, so that centring them later cancels few digits.
    origin: Array1<f64>,
    /// (features, features), lower triangle.
    gram: Array2<f64>,
    /// (features, targets + 1); the last column holds the features' sums.
    cross: Array2<f64>,
    /// As in [`Targets`].
    target_sums: Array1<f64>,
    target_squares: Array1<f64>,
}

impl NormalEquations {
    /// Empty sums. `origin` is any typical value of the features.
    pub fn new(origin: Array1<f64>, targets: usize) -> Self {
        let features = origin.len();
        Self {
            origin,
            gram: Array2::zeros((features, features)),
            cross: Array2::zeros((features, targets + 1)),
            target_sums: Array1::zeros(targets + 1),
            target_squares: Array1::zeros(targets),
        }
    }

    pub(super) fn from_sums(
        origin: Array1<f64>,
        gram: Array2<f64>,
        cross: Array2<f64>,
        target_sums: Array1<f64>,
        target_squares: Array1<f64>,
    ) -> Self {
        Self { origin, gram, cross, target_sums, target_squares }
    }

    /// Adds a (features, rows) panel, which it overwrites.
    pub fn add(&mut self, features: &mut ArrayRef2<f64>, targets: &Targets) {
        let roots = row(&targets.weighted, targets.weighted.nrows() - 1);
        vectorized(
            #[inline(always)]
            |_| {
                for (index, &origin) in self.origin.iter().enumerate() {
                    for (value, root) in row_mut(features, index).iter_mut().zip(roots) {
                        *value = (*value - origin) * root;
                    }
                }
            },
        );
        dots_lower(&mut self.gram, features);
        dots(&mut self.cross, features, &targets.weighted);
        self.add_targets(&targets.sums, &targets.squares);
    }

    /// Adds the sums of other rows, taken about the same origin.
    pub fn merge(&mut self, other: Self) {
        vectorized(
            #[inline(always)]
            |_| {
                for i in 0..self.gram.nrows() {
                    add_scaled(&mut row_mut(&mut self.gram, i)[..=i], 1.0, row(&other.gram, i));
                }
            },
        );
        self.cross += &other.cross;
        self.add_targets(&other.target_sums, &other.target_squares);
    }

    /// Pools sums of squares that are each about their own mean, which cancels no digits.
    fn add_targets(&mut self, sums: &Array1<f64>, squares: &Array1<f64>) {
        let (own, other) = (self.total_weight(), sums[squares.len()]);
        self.target_squares += squares;
        if own > 0.0 && other > 0.0 {
            for (target, square) in self.target_squares.iter_mut().enumerate() {
                let gap = self.target_sums[target] / own - sums[target] / other;
                *square += gap * gap * own * (other / (own + other));
            }
        }
        self.target_sums += sums;
    }

    /// [`Self::merge`] for each of several fits.
    pub fn merge_each(all: &mut impl AsMut<[Self]>, others: Vec<Self>) {
        all.as_mut().iter_mut().zip(others).for_each(|(sums, other)| sums.merge(other));
    }

    /// The features' weighted means.
    pub fn means(&self) -> Array1<f64> {
        self.offsets() + &self.origin
    }

    /// The features' weighted covariance matrix.
    pub fn covariance(&self) -> Array2<f64> {
        let (offsets, share) = (self.offsets(), self.total_weight().recip());
        let mut covariance = self.gram.clone();
        for (mut line, own) in covariance.rows_mut().into_iter().zip(&offsets) {
            line.zip_mut_with(&offsets, |value, other| *value = *value * share - own * other);
        }
        mirror_lower(&mut covariance);
        covariance
    }

    /// The (features, targets) matrix of their weighted covariances.
    pub fn cross_covariance(&self) -> Array2<f64> {
        &self.cross.slice(s![.., ..-1]) / self.total_weight()
            - self.offsets().insert_axis(Axis(1)) * self.target_means()
    }

    /// The sums of only these features, in ascending order.
    pub fn of_features(&self, features: &[usize]) -> Self {
        Self {
            origin: self.origin.select(Axis(0), features),
            gram: self.gram.select(Axis(0), features).select(Axis(1), features),
            cross: self.cross.select(Axis(0), features),
            target_sums: self.target_sums.clone(),
            target_squares: self.target_squares.clone(),
        }
    }

    /// Minimises `mean ‖target − features·W − b‖² + λ‖W − prior‖²`, where λ is `ridge` times
    /// the features' mean variance. Features may be constant or dependent: where the rows do
    /// not determine `W`, it stays at `prior` (zero if there is none).
    pub fn solve(
        &self,
        prior: Option<&ArrayRef2<f64>>,
        ridge: f64,
        job: &Job,
    ) -> Result<LinearFit> {
        let (covariance, mut cross) = (self.covariance(), self.cross_covariance());
        if let Some(prior) = prior {
            matmul_add(&mut cross, -1.0, &covariance, prior, job)?;
        }
        self.fit(&covariance, cross, prior, ridge * self.mean_variance(), job)
    }

    /// As [`Self::solve`], with the λ that has the most evidence on so many `rows`, and that λ.
    pub fn solve_by_evidence(
        &self,
        prior: &ArrayRef2<f64>,
        rows: f64,
        job: &Job,
    ) -> Result<(LinearFit, f64)> {
        let (covariance, plain) = (self.covariance(), self.cross_covariance());
        // The moments of what the prior leaves of the targets.
        let mut cross = plain.clone();
        matmul_add(&mut cross, -1.0, &covariance, prior, job)?;
        let totals = self.target_variances();
        let mut variances = &totals - ((plain + &cross) * prior).sum_axis(Axis(0));
        variances.zip_mut_with(&totals, |left, total| {
            *left = if *left > REPRODUCED * total { *left + REPRODUCED * total } else { 0.0 }
        });
        let grid = RidgeGrid::new(&covariance, self.mean_square(), rows);
        let ridge = grid.best(&covariance, &cross, &variances, job)?;
        Ok((self.fit(&covariance, cross, Some(prior), ridge, job)?, ridge))
    }

    /// The least `ridge` for [`Self::solve`] whose weights bear rounding to `f32`.
    pub fn least_ridge(&self) -> f64 {
        let square = self.mean_square().max(f64::MIN_POSITIVE);
        LEAST_RIDGE / (self.mean_variance() / square).max(f64::EPSILON)
    }

    /// `cross` is that of the targets less the prior's fit, and `ridge` is λ itself.
    fn fit(
        &self,
        covariance: &Array2<f64>,
        cross: Array2<f64>,
        prior: Option<&ArrayRef2<f64>>,
        ridge: f64,
        job: &Job,
    ) -> Result<LinearFit> {
        let mut weights = cross;
        self.factor(covariance, ridge, job)?.solve_many(&mut weights, job)?;
        if let Some(prior) = prior {
            weights += &prior.view();
        }
        let bias = self.target_means() - self.means().dot(&weights);
        Ok(LinearFit { weights, bias })
    }

    /// The mean of the features' variances.
    pub fn mean_variance(&self) -> f64 {
        let variances = &self.gram.diag() / self.total_weight() - self.offsets().pow2();
        variances.mean().unwrap_or(0.0).max(0.0)
    }

    /// The features' mean square about zero, which is what their rounding is relative to.
    pub(super) fn mean_square(&self) -> f64 {
        self.mean_variance() + self.means().pow2().mean().unwrap_or(0.0)
    }

    /// Raises the jitter until it outweighs the rounding in a singular matrix.
    fn factor(&self, covariance: &Array2<f64>, ridge: f64, job: &Job) -> Result<Cholesky> {
        // Rounding is relative to the sums before centring.
        let squares = &self.gram.diag() / self.total_weight();
        let shared = ridge + NEGLIGIBLE_VARIANCE * self.mean_variance();
        for attempt in 0..12 {
            let least = JITTER * 10f64.powi(attempt);
            let mut damped = covariance.t().to_owned();
            damped.diag_mut().zip_mut_with(&squares, |variance, square| {
                // A constant feature gets a unit pivot, which leaves its weight at the prior.
                let constant = *variance <= 1e-12 * square + 1e-280;
                *variance += if constant { 1.0 + square } else { least * square + shared };
            });
            if let Some(factor) = Cholesky::new(damped, job)? {
                return Ok(factor);
            }
        }
        Err(overflow())
    }

    pub(super) fn target_variances(&self) -> Array1<f64> {
        &self.target_squares / self.total_weight()
    }

    fn target_means(&self) -> Array1<f64> {
        &self.target_sums.slice(s![..-1]) / self.total_weight()
    }

    fn total_weight(&self) -> f64 {
        self.target_sums[self.target_sums.len() - 1]
    }

    /// The features' means, less the origin.
    fn offsets(&self) -> Array1<f64> {
        &self.cross.column(self.cross.ncols() - 1) / self.total_weight()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use proptest::prelude::*;

    use super::*;
    use crate::numerics::testing::{assert_close, random, seeded};

    /// The fitted values by a QR decomposition, as (rows, targets).
    fn fit_by_qr(features: &Array2<f64>, targets: &Array2<f64>, weights: &[f64]) -> Array2<f64> {
        let (count, rows) = features.dim();
        let plain = DMatrix::from_fn(rows, count + 1, |i, j| *features.get([j, i]).unwrap_or(&1.0));
        let design = DMatrix::from_fn(rows, count + 1, |i, j| plain[(i, j)] * weights[i].sqrt());
        let right = DMatrix::from_fn(rows, 2, |i, j| targets[[j, i]] * weights[i].sqrt());
        let (q, r) = design.qr().unpack();
        let fitted = plain * r.solve_upper_triangular(&(q.transpose() * right)).unwrap();
        Array2::from_shape_fn((rows, 2), |index| fitted[index])
    }

    proptest! {
        #![proptest_config(seeded(40))]
        #[test]
        fn singular_weighted_fits_match_a_qr_fit_of_the_independent_features(count in 3..12usize, seed: u64, power in -4..5) {
            let (mut features, targets) = (random(count, 50, seed), random(2, 50, !seed));
            let first = features.row(0).to_owned();
            features.row_mut(1).assign(&first);
            features.row_mut(2).fill(0.3);
            let weights: Vec<f64> = random(1, 50, 7).iter().map(|value| value + 1.1).collect();
            let others: Vec<usize> = std::iter::once(0).chain(3..count).collect();
            let independent = features.select(Axis(0), &others);
            let expected = fit_by_qr(&independent, &targets, &weights);

            features *= 10f64.powi(power);
            let mut sums = NormalEquations::new(Array1::zeros(count), 2);
            sums.add(&mut features.clone(), &Targets::new(&targets, Some(&weights)));
            let fit = sums.solve(Some(&random(count, 2, 9)), 0.0, &Job::default()).unwrap();
            assert_close(&(features.t().dot(&fit.weights) + &fit.bias), &expected, 1e-7);
        }
    }
}
