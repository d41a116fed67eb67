//! Training: Adam, L-BFGS and descent with momentum, each with early stopping.

mod curves;
mod descent;
pub mod lbfgs;
mod objective;
mod settings;
mod stopping;

pub use curves::{Curve, train_with_curves};
pub use settings::{RegressionLoss, Settings, Solver};
pub use stopping::Trained;

use crate::Result;
use crate::network::{Dataset, Layout, Network};
use crate::numerics::{BLOCK_ROWS, Job, ensure_memory};
use objective::Objective;
use stopping::Stopping;

/// Trains from `start`. It watches the mean error on `validation`, or without it the training
/// objective.
pub fn train(
    start: &Network,
    data: &Dataset,
    validation: Option<&Dataset>,
    settings: &Settings,
    job: &Job,
) -> Result<Trained> {
    let layout = Layout::of(start)?;
    data.check_fits(start)?;
    validation.map_or(Ok(()), |rows| rows.check_fits(start))?;
    // L-BFGS's history and each shard's gradient, and each shard's panels.
    let panels = 3 * objective::MOST_SHARDS * BLOCK_ROWS * layout.sizes.iter().sum::<usize>();
    ensure_memory(48.0 * layout.parameters() as f64 + panels as f64, "lower hidden_layer_sizes")?;
    match settings.solver {
        Solver::Adam => descent::descend::<f32>(start, data, validation, settings, job),
        Solver::Momentum => descent::descend::<f64>(start, data, validation, settings, job),
        Solver::Lbfgs => quasi_newton(start, data, validation, settings, job),
    }
}

fn quasi_newton(
    start: &Network,
    data: &Dataset,
    validation: Option<&Dataset>,
    settings: &Settings,
    job: &Job,
) -> Result<Trained> {
    let layout = Layout::of(start)?;
    let mut objective = Objective::<f64>::new(&layout, data, data.rows(), settings);
    let mut parameters = Layout::flatten(start);
    let mut stopping = Stopping::new(&layout, data, validation, settings, &parameters, job)?;
    let rows: Vec<usize> = (0..data.rows()).collect();
    lbfgs::minimize(
        &mut parameters,
        settings.max_iterations,
        |parameters, gradient| objective.value_and_gradient(&rows, parameters, gradient, job),
        |parameters, value| Ok(!stopping.is_plateau(parameters, Some(value), job)?),
    )?;
    Ok(stopping.finish())
}
