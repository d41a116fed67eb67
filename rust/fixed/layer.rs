//! A layer on integers, and the bound that keeps its sums within 32 bits.

use std::iter::zip;

use ndarray::{Array1, Array2, ArrayRef2};

use super::{FixedActivation, I16_MAX, I32_MAX, MOST_SHIFT};
use crate::numerics::{Job, matmul};
use crate::{Error, Result};

/// The least and the greatest that a value can be, for any row.
pub type Interval = (i64, i64);

pub(super) fn magnitude(&(low, high): &Interval) -> f64 {
    (high as f64).max(-(low as f64))
}

/// `activation((x·weights + bias) >> shifts)`.
#[derive(Clone, Debug)]
pub struct FixedLayer {
    /// (inputs, units).
    pub weights: Array2<i64>,
    /// (units). It holds the half that makes the shift round.
    pub bias: Array1<i64>,
    /// (units).
    pub shifts: Array1<i64>,
    /// The transfer function.
    pub activation: FixedActivation,
}

impl FixedLayer {
    /// (rows, units), from (rows, inputs). The integers are held as `f64`, in which sums below 2⁵³
    /// are exact in any order, and products are far quicker.
    pub(super) fn apply(&self, values: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
        let mut sums = matmul(values, &self.weights.mapv(|weight| weight as f64), job)?;
        for ((_, unit), sum) in sums.indexed_iter_mut() {
            *sum = self.activation.at((*sum as i64 + self.bias[unit]) >> self.shifts[unit]) as f64;
        }
        Ok(sums)
    }

    /// `|bias| + Σ|w|·max|x|` bounds every partial sum of the unit, in any order.
    pub(super) fn may_overflow(&self, unit: usize, inputs: &[Interval]) -> bool {
        let terms = zip(self.weights.column(unit), inputs);
        let sum: f64 = terms.map(|(&weight, x)| (weight as f64).abs() * magnitude(x)).sum();
        (self.bias[unit] as f64).abs() + sum > I32_MAX as f64
    }

    /// Bounds on what enters each unit's activation.
    fn activities(&self, inputs: &[Interval]) -> Vec<Interval> {
        let of_unit = |unit| {
            let (mut least, mut most) = (self.bias[unit], self.bias[unit]);
            for (weight, (low, high)) in zip(self.weights.column(unit), inputs) {
                least += (weight * low).min(weight * high);
                most += (weight * low).max(weight * high);
            }
            (least >> self.shifts[unit], most >> self.shifts[unit])
        };
        (0..self.bias.len()).map(of_unit).collect()
    }

    pub(super) fn outputs(&self, inputs: &[Interval]) -> Vec<Interval> {
        self.activities(inputs).into_iter().map(|z| self.activation.bounds(z)).collect()
    }
}

/// Fails unless the layers fit together, no weight passes ±`weight_limit`, and no row within the
/// bounds `inputs` can overflow. Gives the bounds on each unit's activity, layer by layer.
pub fn prove(
    layers: &[FixedLayer],
    inputs: &[Interval],
    weight_limit: i64,
) -> Result<Vec<Vec<Interval>>> {
    if layers.last().is_none_or(|last| last.activation != FixedActivation::LINEAR) {
        return Err(Error::Invalid("a network's last layer must be linear".into()));
    }
    let (mut inputs, mut activities) = (inputs.to_vec(), Vec::new());
    for (index, layer) in layers.iter().enumerate() {
        let shape = (inputs.len(), layer.bias.len());
        if layer.weights.dim() != shape || layer.shifts.len() != shape.1 {
            let cause = format!("layer {index} must have weights of shape {shape:?}");
            return Err(Error::Invalid(cause));
        }
        layer.activation.check()?;
        let is_safe = inputs.iter().all(|x| x.0 <= x.1 && magnitude(x) <= I16_MAX as f64)
            && layer.weights.iter().all(|weight| (-weight_limit..=weight_limit).contains(weight))
            && layer.shifts.iter().all(|shift| (0..=MOST_SHIFT).contains(shift))
            && !(0..shape.1).any(|unit| layer.may_overflow(unit, &inputs));
        if !is_safe {
            return Err(Error::Invalid(format!("layer {index} could overflow its integers")));
        }
        activities.push(layer.activities(&inputs));
        inputs = layer.outputs(&inputs);
    }
    Ok(activities)
}

/// The (rows, outputs) integers for (rows, inputs), from layers that [`prove`] has passed.
pub fn fixed_outputs(
    layers: &[FixedLayer],
    inputs: &ArrayRef2<i64>,
    job: &Job,
) -> Result<Array2<i64>> {
    let start = inputs.mapv(|x| x as f64);
    let outputs = layers.iter().try_fold(start, |values, layer| layer.apply(&values, job))?;
    Ok(outputs.mapv(|x| x as i64))
}
