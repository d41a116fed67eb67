//! Normal equations whose products are taken in `f32`, at twice the speed.
//!
//! The sums are those of what a prior fit leaves of the targets. The rounding of the Gram matrix
//! then multiplies only the change of the weights, which is small, and not the weights themselves.

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use super::{
    LinearFit, NormalEquations, Start, combine, dot, dots, dots_lower, mirror_lower, row, row_mut,
    vectorized,
};

/// The panels whose products are summed in `f32` before they join the `f64` sums.
const MOST_PENDING: usize = 4;
/// The rounding of such a sum, relative to its features' mean square.
const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
/// Outside this range, mean squares are too near the ends of `f32`.
const SAFE_SQUARES: std::ops::Range<f64> = 1e-20..1e20;

/// With features v, less their origin, and residuals e, each times √weight.
pub struct NarrowEquations {
    origin: Array1<f32>,
    /// (features, targets): the prior's weights, rounded.
    prior: Array2<f32>,
    /// The prior's fit at the origin.
    offsets: Array1<f64>,
    /// (features, features + targets + 1): the lower triangle of Σ v·vᵀ, then Σ v·e, then Σ v.
    sums: Array2<f64>,
    pending: (Array2<f32>, usize),
    /// (2, targets + 1): Σ e and Σ e², each with Σ weight last.
    residuals: Array2<f64>,
}

impl NarrowEquations {
    /// Empty sums. `origin` is any typical value of the features.
    pub fn new(origin: &Array1<f64>, weights: &Array2<f64>, bias: &Array1<f64>) -> Self {
        let (origin, prior) = (origin.mapv(|x| x as f32), weights.mapv(|w| w as f32));
        let offsets = origin.mapv(f64::from).dot(weights) + bias;
        let shape = (origin.len(), origin.len() + bias.len() + 1);
        let (sums, residuals) = (Array2::zeros(shape), Array2::zeros((2, bias.len() + 1)));
        Self { origin, prior, offsets, sums, pending: (Array2::zeros(shape), 0), residuals }
    }

    /// Adds a (features, rows) panel, which it overwrites, and its (targets, rows). `scratch` is
    /// (targets + 1, rows), and its last variable holds √weight.
    pub fn add(
        &mut self,
        features: &mut ArrayRef2<f32>,
        targets: &ArrayRef2<f64>,
        scratch: &mut ArrayRef2<f32>,
    ) {
        let (mut residuals, roots) = scratch.view_mut().split_at(Axis(0), targets.nrows());
        let roots = row(&roots, 0);
        vectorized(
            #[inline(always)]
            |_| {
                for (index, &origin) in self.origin.iter().enumerate() {
                    for (value, root) in row_mut(features, index).iter_mut().zip(roots) {
                        *value = (*value - origin) * root;
                    }
                }
                // Negated, so that adding the prior's fit gives −e.
                for (index, &offset) in self.offsets.iter().enumerate() {
                    let values = row(targets, index).iter().zip(roots);
                    for (out, (target, root)) in
                        row_mut(&mut residuals, index).iter_mut().zip(values)
                    {
                        *out = (offset - target) as f32 * root;
                    }
                }
            },
        );
        combine(&mut residuals, Start::Current, &self.prior.t(), features);
        let (mut gram, mut cross) = self.pending.0.view_mut().split_at(Axis(1), features.nrows());
        dots_lower(&mut gram, features);
        dots(&mut cross, features, scratch);
        vectorized(
            #[inline(always)]
            |_| {
                for index in 0..scratch.nrows() {
                    let own = row(scratch, index);
                    self.residuals[[0, index]] +=
                        f64::from(dot(own, row(scratch, targets.nrows())));
                    self.residuals[[1, index]] += f64::from(dot(own, own));
                }
            },
        );
        self.pending.1 += 1;
        if self.pending.1 == MOST_PENDING {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if std::mem::take(&mut self.pending.1) > 0 {
            self.sums.zip_mut_with(&self.pending.0, |sum, &part| *sum += f64::from(part));
            self.pending.0.fill(0.0);
        }
    }

    /// Adds the sums of other rows.
    pub fn merge(&mut self, mut other: Self) {
        other.flush();
        self.sums += &other.sums;
        self.residuals += &other.residuals;
    }

    /// The equations for the targets `e + priorᵀ·v + offsets`.
    pub fn widened(mut self) -> NormalEquations {
        self.flush();
        let (count, prior) = (self.origin.len(), self.prior.mapv(f64::from));
        let mut gram = self.sums.slice(s![.., ..count]).to_owned();
        mirror_lower(&mut gram);
        let mut cross = self.sums.slice(s![.., count..]).to_owned();
        let (left, features) =
            (-&cross.slice(s![.., ..-1]), self.sums.column(self.sums.ncols() - 1));
        let (whole, weight) = (gram.dot(&prior) + &left, self.residuals[[0, prior.ncols()]]);
        let sums = features.dot(&prior) - self.residuals.slice(s![0, ..-1]);
        let fitted = ((&whole + left) * &prior).sum_axis(Axis(0));
        let squares = fitted + self.residuals.slice(s![1, ..-1]) - sums.pow2() / weight;
        cross
            .slice_mut(s![.., ..-1])
            .assign(&(whole + &features.insert_axis(Axis(1)) * &self.offsets));
        let sums = (sums + &self.offsets * weight).into_iter().chain([weight]).collect();
        NormalEquations::from_sums(self.origin.mapv(f64::from), gram, cross, sums, squares)
    }

    /// About how far rounding may have moved the fitted values, over the targets' deviation.
    ///
    /// An error δ in the covariances moves them by at most `δ·‖change‖/√λ`, and the rounding of the
    /// features moves them in proportion to the weights. It is infinite where `f32` has no room.
    pub fn doubt(sums: &NormalEquations, prior: &Array2<f64>, fit: &LinearFit, ridge: f64) -> f64 {
        let (square, variance) = (sums.mean_square(), sums.target_variances());
        let norm =
            |weights: &Array2<f64>| (weights.pow2().sum_axis(Axis(0)) / &variance).sum().sqrt();
        if !SAFE_SQUARES.contains(&square) || !variance.iter().all(|v| SAFE_SQUARES.contains(v)) {
            return f64::INFINITY;
        }
        let (change, weights) = (norm(&(&fit.weights - prior)), norm(&fit.weights));
        let total = ROUNDING * (square * change / ridge.sqrt() + square.sqrt() * weights);
        total / (variance.len() as f64).sqrt()
    }
}
