//! What training minimises, and how.

use std::str::FromStr;

use crate::{Error, Result};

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

/// A regressor's error on one row. A classifier's is always the log-loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RegressionLoss {
    /// `½·Σ (output − target)²`, which fits the mean.
    Squared,
    /// `Σ |output − target|`, which fits the median.
    Absolute,
}

impl FromStr for RegressionLoss {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "squared_error" => Ok(Self::Squared),
            "absolute_error" => Ok(Self::Absolute),
            _ => Err(Error::Invalid(format!("unknown loss {name:?}"))),
        }
    }
}

/// Training minimises the mean error plus `½·decay·‖W‖²` plus `input_penalty·Σᵢ‖wᵢ‖`, where wᵢ
/// holds the weights that leave input i. Biases are not penalised.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How the weights move.
    pub solver: Solver,
    /// The error that is minimised and watched, if the targets are values.
    pub loss: RegressionLoss,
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

impl Default for Settings {
    /// Adam with light penalties, for standardised inputs and targets of some thousand rows.
    fn default() -> Self {
        Self {
            solver: Solver::Adam,
            loss: RegressionLoss::Squared,
            decay: 1e-4,
            input_penalty: 1e-4,
            batch_size: 32,
            learning_rate: 0.01,
            momentum: 0.9,
            anneal: true,
            max_iterations: 200,
            patience: 10,
            tolerance: 1e-5,
            seed: 0,
        }
    }
}
