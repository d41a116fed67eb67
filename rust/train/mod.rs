//! Training: Adam, L-BFGS and descent with momentum, each with early stopping.

mod descent;
pub mod lbfgs;
mod objective;
mod stopping;

use std::str::FromStr;

use crate::network::{Dataset, Layout, Network};
use crate::numerics::{BLOCK_ROWS, Job, ensure_memory};
use crate::{Error, Result};
use objective::Objective;
use stopping::Stopping;

/// How the weights move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solver {
    /// Adam on shuffled batches, in `f32`, with a running average of the weights.
    Adam,
    /// Backpropagation with momentum: `v ← momentum·v − rate·gradient`, `w ← w + v`.
    Momentum,
    /// L-BFGS on all rows.
    Lbfgs,
}

impl FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "adam" => Ok(Self::Adam),
            "sgd" => Ok(Self::Momentum),
            "lbfgs" => Ok(Self::Lbfgs),
            _ => Err(Error::Invalid(format!("unknown solver {name:?}"))),
        }
    }
}

/// Training minimises the mean error plus `½·decay·‖W‖²` plus `input_penalty·Σᵢ‖wᵢ‖`, where wᵢ
/// holds the weights that leave input i. Biases are not penalised.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How the weights move.
    pub solver: Solver,
    /// The weight decay.
    pub decay: f64,
    /// The group penalty, which silences inputs that do not help.
    pub input_penalty: f64,
    /// Rows in a batch.
    pub batch_size: usize,
    /// The first step size.
    pub learning_rate: f64,
    /// The momentum of [`Solver::Momentum`].
    pub momentum: f64,
    /// Whether the step size falls: over the last half of `max_iterations`, and at a plateau.
    pub anneal: bool,
    /// The most epochs, or L-BFGS iterations.
    pub max_iterations: usize,
    /// Iterations without progress that make a plateau.
    pub patience: usize,
    /// The fall in error that counts as progress.
    pub tolerance: f64,
    /// Seeds the shuffling.
    pub seed: u64,
}

/// The outcome of [`train`].
pub struct Trained {
    /// The network with the least watched error, which may be the one that training began with.
    pub network: Network,
    /// The watched error before training and after each iteration.
    pub errors: Vec<f64>,
}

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
