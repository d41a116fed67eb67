//! The neuron search: which columns of a design matrix Φ approximate the targets best.
//!
//! There is one search. RBF centres, SAOCIF's random units and a trained layer's units are
//! sources of [`Columns`] for it; a [`Strategy`] moves through subsets, and a [`Criterion`]
//! judges them. Every move updates an orthogonal basis of the subset, and nothing is refitted.

mod cache;
mod criterion;
mod design;
mod explicit;
mod forecast;
mod pass;
mod path;
pub mod radial;
mod ridge;
pub mod saocif;
mod source;
mod state;
mod strategy;
mod swap;
#[cfg(test)]
mod tests;
mod units;
mod vector;

use ndarray::Array2;

pub use criterion::Criterion;
pub use design::Design;
pub use path::{Path, Record};
pub use source::{Columns, Gram, Rows, Summary};
pub use strategy::Strategy;
pub use units::select_units;

use crate::numerics::{Job, LinearFit};
use crate::{Error, Result};
use state::State;
use strategy::Walk;

/// What to search for, and how.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Where a growing search stops, or a pruning one.
    pub size: usize,
    /// Whether the criterion picks the answer among all the sizes on the path.
    pub free_size: bool,
    /// How to move through subsets.
    pub strategy: Strategy,
    /// What to minimise.
    pub criterion: Criterion,
    /// The α of the penalty α‖w‖²; `None` takes the one with the most evidence.
    pub ridge: Option<f64>,
}

impl Options {
    /// The paper's search: the sum of squared errors, without a ridge.
    pub fn new(strategy: Strategy, size: usize) -> Self {
        Self { size, free_size: false, strategy, criterion: Criterion::Sse, ridge: Some(0.0) }
    }
}

/// The best subset that a search saw at each size.
pub fn search(source: &dyn Columns, options: &Options, job: &Job) -> Result<Path> {
    Ok(walk(source, options, job)?.path)
}

/// A search's answer, with its output weights.
pub struct Fitted {
    /// The best subset at each size.
    pub path: Path,
    /// The columns of the answer, ascending.
    pub subset: Vec<usize>,
    /// The weights of those columns.
    pub fit: LinearFit,
    /// (columns + 1, columns + 1): F such that the variance of the fit at φ is the noise's times
    /// `‖[φ, 1]·F‖²`.
    pub factor: Array2<f64>,
    /// Each output's noise variance, for a row of unit weight.
    pub noise: Vec<f64>,
}

/// As [`search`], and fits the subset that answers the request.
pub fn search_and_fit(source: &dyn Columns, options: &Options, job: &Job) -> Result<Fitted> {
    let Walk { mut state, path, .. } = walk(source, options, job)?;
    let subset = path.answer(options).map_or(Vec::new(), |record| record.subset.clone());
    state.move_to(&subset)?;
    let (fit, factor) = state.solution();
    Ok(Fitted { path, subset, fit, factor, noise: state.noise() })
}

fn walk<'a>(source: &'a dyn Columns, options: &Options, job: &'a Job) -> Result<Walk<'a>> {
    options.strategy.check()?;
    let mut walk = Walk::new(start(source, options, job)?, true);
    walk.follow(options)?;
    Ok(walk)
}

/// An empty subset, with its ridge chosen.
fn start<'a>(source: &'a dyn Columns, options: &Options, job: &'a Job) -> Result<State<'a>> {
    if !source.summary().is_finite() {
        return Err(Error::Numerical("the columns or targets overflow; scale them down".into()));
    }
    let mut state = State::new(source, options, job)?;
    if options.ridge.is_none() {
        state = ridge::tune(state, options)?;
    }
    state.restart(state.ridge, options.criterion)?;
    Ok(state)
}
