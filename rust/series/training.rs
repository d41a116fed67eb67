//! Levenberg–Marquardt on the simulation's error, with Nielsen's rule for the damping.

use ndarray::Array2;

use super::error::Scoring;
use super::network::Recurrent;
use super::simulation::Record;
use crate::numerics::{Cholesky, Job, dot};
use crate::{Error, Result};

/// The first damping, as a share of the matrix's mean diagonal.
const FIRST_DAMPING: f64 = 1e-6;
const MOST_REFUSALS: usize = 10;
/// Training ends after so many steps in a row that gain less than the tolerance.
const PATIENCE: usize = 3;

/// Minimises `error + ½·Σ penalty·parameter²` in at most so many `steps`. `tolerance` is a share of
/// that sum. Returns the network and its error without the penalties.
pub fn train(
    start: &Recurrent,
    record: &Record,
    scoring: &Scoring,
    penalties: &[f64],
    (steps, tolerance): (usize, f64),
    job: &Job,
) -> Result<(Recurrent, f64)> {
    let mut parameters = start.parameters();
    if penalties.len() != parameters.len() {
        return Err(Error::Invalid("each parameter needs a penalty".into()));
    }
    let penalty =
        |all: &[f64]| all.iter().zip(penalties).map(|(w, p)| p * w * w).sum::<f64>() / 2.0;
    let (mut network, mut error) = (start.clone(), start.error(record, scoring, job)?);
    let (mut damping, mut idle) = (None, 0);
    for _ in 0..steps {
        let mut near = network.quadratic(record, scoring, job)?;
        for (at, (penalty, weight)) in penalties.iter().zip(&parameters).enumerate() {
            near.gradient[at] += penalty * weight;
            near.matrix[[at, at]] += penalty;
        }
        let scale = near.matrix.diag().mean().unwrap_or(1.0);
        let damping = damping.get_or_insert(FIRST_DAMPING * scale);
        let (before, mut gain) = (error + penalty(&parameters), 0.0);
        for refusals in 0..MOST_REFUSALS {
            let mut matrix = near.matrix.clone();
            matrix.diag_mut().mapv_inplace(|value| value + *damping);
            if let Some(factor) = Cholesky::new(matrix, job)? {
                let mut step =
                    Array2::from_shape_fn((parameters.len(), 1), |(i, _)| near.gradient[i]);
                factor.solve(&mut step);
                let step: Vec<f64> = step.into_iter().collect();
                let moved: Vec<f64> = parameters.iter().zip(&step).map(|(w, d)| w - d).collect();
                let trial = network.with_parameters(&moved);
                let own = trial.error(record, scoring, job)?;
                if own + penalty(&moved) < before {
                    gain = before - own - penalty(&moved);
                    let hoped = (dot(&step, &near.gradient) + *damping * dot(&step, &step)) / 2.0;
                    *damping *= (1.0 - (2.0 * gain / hoped - 1.0).powi(3)).clamp(0.1, 2.0);
                    (network, error, parameters) = (trial, own, moved);
                    break;
                }
            }
            *damping *= f64::from(2 << refusals);
        }
        job.advance();
        idle = if gain < tolerance * before { idle + 1 } else { 0 };
        if gain == 0.0 || idle == PATIENCE {
            break;
        }
    }
    Ok((network, error))
}
