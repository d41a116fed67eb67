//! Removing groups of parameters, with a least-squares update of all the others.
//!
//! With P the inverse of the error's matrix, setting group g to zero costs `½·θ_gᵀ·P_gg⁻¹·θ_g`, and
//! moves the parameters by `−P_·g·P_gg⁻¹·θ_g`. This is partial retraining on the simulation's
//! linearisation, so a weak input that the feedback builds up counts in full.

use ndarray::{Array2, ArrayRef2, Axis};

use crate::numerics::{Cholesky, Job, argmin, matmul_add};
use crate::{Error, Result};

/// The outcome of [`remove`].
pub struct Removal {
    /// What each group would cost if it left alone.
    pub costs: Vec<f64>,
    /// The groups that left, in order.
    pub order: Vec<usize>,
    /// The parameters after that.
    pub parameters: Vec<f64>,
}

/// Removes the cheapest of these disjoint groups, up to `count` times.
pub fn remove(
    matrix: &ArrayRef2<f64>,
    parameters: &[f64],
    groups: &[Vec<usize>],
    count: usize,
    job: &Job,
) -> Result<Removal> {
    let size = parameters.len();
    if matrix.dim() != (size, size) || groups.iter().flatten().any(|&at| at >= size) {
        return Err(Error::Invalid("the matrix and the groups do not fit the parameters".into()));
    }
    let mut inverse = factored(matrix, job)?.inverse(job)?;
    let mut weights = Array2::from_shape_fn((size, 1), |(at, _)| parameters[at]);
    let (mut first, mut order) = (None, Vec::new());
    loop {
        let block = |g: &[usize]| factored(&inverse.select(Axis(0), g).select(Axis(1), g), job);
        let mut costs = vec![f64::INFINITY; groups.len()];
        for (at, group) in groups.iter().enumerate().filter(|(at, _)| !order.contains(at)) {
            let mut own = weights.select(Axis(0), group);
            block(group)?.solve_lower(&mut own);
            costs[at] = own.iter().map(|value| value * value).sum::<f64>() / 2.0;
        }
        let next = argmin(&costs).filter(|_| order.len() < count);
        let costs = first.take().unwrap_or(costs);
        let Some(next) = next else {
            return Ok(Removal { costs, order, parameters: weights.into_iter().collect() });
        };
        let (group, factor) = (&groups[next], block(&groups[next])?);
        let [mut rows, mut own] = [&inverse, &weights].map(|all| all.select(Axis(0), group));
        factor.solve_lower(&mut rows);
        factor.solve_lower(&mut own);
        matmul_add(&mut weights, -1.0, &rows.t(), &own, job)?;
        matmul_add(&mut inverse, -1.0, &rows.t(), &rows, job)?;
        group.iter().for_each(|&at| weights[[at, 0]] = 0.0);
        first = Some(costs);
        order.push(next);
    }
}

/// With the least jitter that outweighs the rounding in a singular matrix.
fn factored(matrix: &ArrayRef2<f64>, job: &Job) -> Result<Cholesky> {
    let floor = 1e-6 * matrix.diag().fold(1e-200, |most: f64, value| most.max(value.abs()));
    for power in (0..=12).step_by(2) {
        let mut own = matrix.as_standard_layout().into_owned();
        own.diag_mut().mapv_inplace(|v| v.abs() + (v.abs() + floor) * 10f64.powi(power - 12));
        if let Some(factor) = Cholesky::new(own, job)? {
            return Ok(factor);
        }
    }
    Err(Error::Numerical("the simulation's derivatives are not finite".into()))
}
