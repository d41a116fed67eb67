//! A subset on the move, and the record of the best one at each size.

use super::path::{Path, Record};
use super::state::State;
use crate::Result;

/// A state, and the record of where it has been.
pub(super) struct Walk<'a> {
    pub state: State<'a>,
    pub path: Path,
    /// Whether each new size counts as a step of the job.
    pub reports: bool,
    /// The ascending numbers by which the path knows the columns, unless by their positions.
    numbers: Option<Vec<usize>>,
}

impl<'a> Walk<'a> {
    pub fn new(state: State<'a>, reports: bool) -> Self {
        let path = Path { ridge: state.ridge, ..Path::default() };
        Self { path, state, reports, numbers: None }
    }

    /// Goes on with a `path` that began among other candidates.
    pub fn resume(state: State<'a>, path: Path, numbers: Vec<usize>) -> Self {
        Self { path, numbers: Some(numbers), ..Self::new(state, true) }
    }

    /// The subset, as the path knows it.
    pub fn subset(&self) -> Vec<usize> {
        let number = |column: usize| self.numbers.as_ref().map_or(column, |all| all[column]);
        self.state.subset().into_iter().map(number).collect()
    }

    /// Moves to the best subset of this size.
    pub fn return_to(&mut self, size: usize) -> Result<()> {
        let column = |&number: &usize| match &self.numbers {
            Some(all) => all.binary_search(&number).expect("a current candidate"),
            None => number,
        };
        let subset: Vec<usize> = self.path.records[&size].subset.iter().map(column).collect();
        self.state.move_to(&subset)
    }

    /// Adds the best column that is not `barred`, if there is one.
    pub fn add_best(&mut self, barred: &[usize]) -> Result<bool> {
        let Some(column) = self.state.best_addition(barred)? else { return Ok(false) };
        self.state.add(column)?;
        self.path.additions += 1;
        self.record();
        Ok(true)
    }

    pub fn remove_best(&mut self) -> Result<()> {
        self.state.best_removal()?.map_or(Ok(()), |(position, _)| self.remove(position))
    }

    pub fn remove(&mut self, position: usize) -> Result<()> {
        self.state.remove(position)?;
        self.path.removals += 1;
        self.record();
        Ok(())
    }

    /// Keeps the subset if it is the best so far of its size.
    pub fn record(&mut self) {
        let (state, score) = (&self.state, self.state.score());
        let moves = match self.path.records.get(&state.size()) {
            _ if state.size() == 0 => return,
            Some(best) if score < best.score - state.margin(best.score) => best.moves,
            Some(_) => return,
            None => {
                if self.reports {
                    state.job.advance();
                }
                self.path.additions + self.path.removals
            }
        };
        let record = Record { subset: self.subset(), sse: state.error(), score, moves };
        self.path.records.insert(state.size(), record);
    }
}
