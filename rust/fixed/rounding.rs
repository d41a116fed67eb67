//! Rounding one layer's weights, with least squares repairing the error as it arises.

use std::iter::zip;

use ndarray::{Array1, Array2, ArrayRef2, Axis};

use super::layer::magnitude;
use super::{FixedActivation, FixedLayer, I32_MAX, Interval, MOST_SHIFT};
use crate::network::Dataset;
use crate::numerics::{Cholesky, Job, LinearFit};
use crate::{Error, Result};

/// The ridge, as a share of the inputs' mean variance, when rows far outnumber inputs. It rises to
/// 1 as they stop doing so, since the repair would then fit only those rows.
const LEAST_RIDGE: f64 = 1e-6;
/// Rounding lengthens weights a little, so they are first scaled to this share of a sum's range.
const MARGIN: f64 = 0.98;
/// A step for a unit that has no weights: 2⁻¹⁰⁰.
pub(super) const LEAST_STEP: f64 = 1.0 / (1u128 << 100) as f64;

/// A layer's real weights on the integers that will enter it, ready to be rounded.
pub(super) struct Rounding {
    fit: LinearFit,
    /// (inputs).
    means: Array1<f64>,
    /// The order in which the inputs' weights are rounded.
    order: Vec<usize>,
    /// (inputs, inputs), in that order. Column i says how the later weights make up for an error in
    /// the i-th, in proportion to its diagonal entry.
    repairs: Array2<f64>,
}

impl Rounding {
    /// Partial retraining: fits the original layer's activities, which are the targets of `data`,
    /// from the rounded inputs. The weights stay at `prior` where the rows say nothing.
    pub fn new(data: &Dataset, prior: Array2<f64>, job: &Job) -> Result<Self> {
        let (width, mut order) = (prior.nrows(), Vec::from_iter(0..prior.nrows()));
        if prior.is_empty() {
            let fit = LinearFit { weights: prior, bias: data.means(&data.targets) };
            return Ok(Self {
                fit,
                means: Array1::zeros(width),
                order,
                repairs: Array2::eye(width),
            });
        }
        let ridge = LEAST_RIDGE.powf((1.0 - width as f64 / data.effective_rows()).max(0.0));
        let sums = data.normal_equations(job)?;
        let (fit, mut covariance) = (sums.solve(Some(&prior), ridge, job)?, sums.covariance());
        // The widest inputs go first, while there are most weights left to repair them.
        order.sort_by(|&a, &b| covariance[[b, b]].total_cmp(&covariance[[a, a]]));
        // Rounding an input adds a variance of 1/12.
        let damping = ridge * covariance.diag().sum() / width as f64 + 1.0 / 12.0;
        covariance.diag_mut().mapv_inplace(|variance| variance + damping);
        let factor = |matrix| {
            let cause = "the inputs' covariances cannot be inverted";
            Cholesky::new(matrix, job)?.ok_or_else(|| Error::Numerical(cause.into()))
        };
        // Column i of the inverse's Cholesky factor regresses input i on those after it.
        let inverse = factor(covariance)?.inverse(job)?;
        let repairs = factor(inverse.select(Axis(0), &order).select(Axis(1), &order))?;
        Ok(Self { fit, means: sums.means(), order, repairs: repairs.lower().clone() })
    }

    /// For each unit, the least real size of one step of its sum, at which its weights fit their
    /// type and the sum fits 32 bits.
    pub fn finest_steps(&self, inputs: &[Interval], weight_limit: i64) -> Array1<f64> {
        Array1::from_shape_fn(self.fit.bias.len(), |unit| {
            let (mut largest, mut sum) = (0.0f64, self.fit.bias[unit].abs());
            for (weight, x) in zip(self.fit.weights.column(unit), inputs) {
                (largest, sum) = (largest.max(weight.abs()), sum + weight.abs() * magnitude(x));
            }
            (largest / weight_limit as f64).max(sum / MARGIN / I32_MAX as f64).max(LEAST_STEP)
        })
    }

    /// A unit's least and greatest activity, over all inputs.
    pub fn extremes(&self, unit: usize, inputs: &[Interval]) -> (f64, f64) {
        let terms = zip(self.fit.weights.column(unit), inputs);
        let ends = terms.map(|(weight, &(low, high))| (weight * low as f64, weight * high as f64));
        let bias = self.fit.bias[unit];
        ends.fold((bias, bias), |(least, most), (a, b)| (least + a.min(b), most + a.max(b)))
    }

    /// The layer whose activities count in `steps`, none of which is below `finest`.
    pub fn rounded(
        &self,
        [finest, steps]: [&Array1<f64>; 2],
        activation: FixedActivation,
        weight_limit: i64,
    ) -> FixedLayer {
        let shift = |ratio: f64| (ratio.log2() + 1e-9).floor().clamp(0.0, MOST_SHIFT as f64);
        let shifts = (steps / finest).mapv(shift);
        let gains = shifts.mapv(f64::exp2) / steps;
        let wanted = &self.fit.weights * &gains;
        let weights = self.repaired(&wanted, weight_limit as f64);
        // A shift rounds down, which loses half of what it drops, on average.
        let mut bias = &self.fit.bias * &gains + shifts.mapv(|shift| (shift.exp2() - 1.0) / 2.0);
        zip(&self.means, (&wanted - &weights).rows())
            .for_each(|(&mean, errors)| bias.scaled_add(mean, &errors));
        FixedLayer {
            weights: weights.mapv(|weight| weight as i64),
            bias: bias.mapv(|bias| bias.round_ties_even() as i64),
            shifts: shifts.mapv(|shift| shift as i64),
            activation,
        }
    }

    fn repaired(&self, wanted: &ArrayRef2<f64>, limit: f64) -> Array2<f64> {
        let mut weights = wanted.to_owned();
        for (done, &input) in self.order.iter().enumerate() {
            let whole = weights.row(input).mapv(|w| w.round_ties_even().clamp(-limit, limit));
            let error = (&whole - &weights.row(input)) / self.repairs[[done, done]];
            weights.row_mut(input).assign(&whole);
            for (later, &other) in self.order.iter().enumerate().skip(done + 1) {
                weights.row_mut(other).scaled_add(self.repairs[[later, done]], &error);
            }
        }
        weights
    }
}
