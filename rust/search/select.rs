//! A whole search: chooses the ridge, follows the strategy, and fits the answer.

use ndarray::Array2;

use super::options::Options;
use super::path::Path;
use super::ridge;
use super::source::Columns;
use super::state::State;
use super::strategy::follow;
use super::walk::Walk;
use crate::numerics::{Job, LinearFit};
use crate::{Error, Result};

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
    follow(&mut walk, options)?;
    Ok(walk)
}

/// An empty subset, with its ridge chosen.
pub(super) fn start<'a>(
    source: &'a dyn Columns,
    options: &Options,
    job: &'a Job,
) -> Result<State<'a>> {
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
