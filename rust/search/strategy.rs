//! The ways to move through subsets (Barrio, Romero and Belanche, section 2.1).

use super::state::State;
use super::{Options, Path, Record};
use crate::{Error, Result};

/// A search strategy. A growing one ends when it would first pass the size asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// Plus l and take away r. With `add < remove` it prunes a full-rank subset.
    Pta {
        /// l.
        add: usize,
        /// r.
        remove: usize,
    },
    /// Sequential forward floating selection: after each addition, removals for as long as they
    /// beat the best subset of their size.
    Sffs,
    /// SFFS, then best exchanges and random perturbations of its answer.
    Swap {
        /// The number of perturbations.
        effort: usize,
        /// What they are drawn from.
        seed: u64,
    },
}

impl Strategy {
    /// Forward selection, or orthogonal least squares.
    pub const FORWARD: Self = Self::Pta { add: 1, remove: 0 };
    /// Backward elimination.
    pub const BACKWARD: Self = Self::Pta { add: 0, remove: 1 };

    pub(super) fn prunes(self) -> bool {
        matches!(self, Self::Pta { add, remove } if add < remove)
    }

    pub(super) fn check(self) -> Result<()> {
        if matches!(self, Self::Pta { add, remove } if add == remove) {
            return Err(Error::Invalid("PTA needs add and remove to differ".into()));
        }
        Ok(())
    }
}

/// A state, and the record of where it has been.
pub(super) struct Walk<'a> {
    pub state: State<'a>,
    pub path: Path,
    /// Whether each new size counts as a step of the job.
    reports: bool,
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

    pub fn follow(&mut self, options: &Options) -> Result<()> {
        match options.strategy {
            Strategy::Pta { add, remove } if add < remove => {
                return self.prune(add, remove, if options.free_size { 1 } else { options.size });
            }
            _ => self.grow(options)?,
        }
        match options.strategy {
            Strategy::Swap { effort, seed } => self.swap(options, effort, seed),
            _ => Ok(()),
        }
    }

    /// On a smooth target the best column is often the neighbour of a member, and a few such pairs
    /// use up all the digits. So a search that stops short runs again with threshold pivoting, and
    /// the one that came closer is kept.
    fn grow(&mut self, options: &Options) -> Result<()> {
        while self.step(options)? {}
        if self.state.size() == self.state.capacity() || self.state.explicit.is_none() {
            return Ok(());
        }
        let (error, empty) =
            (self.state.error(), Path { ridge: self.path.ridge, ..Path::default() });
        let plain = std::mem::replace(&mut self.path, empty);
        self.state.restart(self.state.ridge, self.state.criterion)?;
        (self.state.pivots, self.reports) = (true, false);
        while self.step(options)? {}
        if self.path.records.len() <= plain.records.len() || self.state.error() >= error {
            self.path = plain;
        }
        Ok(())
    }

    /// One round of a growing strategy's additions and removals; `false` once it has ended.
    pub fn step(&mut self, options: &Options) -> Result<bool> {
        let Strategy::Pta { add, remove } = options.strategy else { return self.float() };
        for _ in 0..add {
            if !self.add_best(&[])? {
                return Ok(false);
            }
        }
        (0..remove).try_for_each(|_| self.remove_best())?;
        Ok(true)
    }

    fn prune(&mut self, add: usize, remove: usize, size: usize) -> Result<()> {
        self.state.pivots = true;
        while let Some(column) = self.state.best_addition(&[])? {
            self.state.add(column)?;
        }
        self.state.pivots = false;
        self.record();
        loop {
            for _ in 0..remove {
                if self.state.size() <= size {
                    return Ok(());
                }
                self.remove_best()?;
            }
            for _ in 0..add {
                self.add_best(&[])?;
            }
        }
    }

    fn float(&mut self) -> Result<bool> {
        if !self.add_best(&[])? {
            return Ok(false);
        }
        while let Some(smaller) = self.path.records.get(&(self.state.size() - 1)) {
            let size = smaller.subset.len();
            let bar = smaller.score.min(*self.path.promised.get(&size).unwrap_or(&f64::INFINITY));
            let Some((position, score)) = self.state.best_removal()? else { break };
            if score >= bar - self.state.margin(bar) || score.is_nan() {
                break;
            }
            self.path.promised.insert(size, score);
            self.remove(position)?;
        }
        Ok(true)
    }

    /// Adds the best column that is not `barred`, if there is one.
    pub fn add_best(&mut self, barred: &[usize]) -> Result<bool> {
        let Some(column) = self.state.best_addition(barred)? else { return Ok(false) };
        self.state.add(column)?;
        self.path.additions += 1;
        self.record();
        Ok(true)
    }

    fn remove_best(&mut self) -> Result<()> {
        self.state.best_removal()?.map_or(Ok(()), |(position, _)| self.remove(position))
    }

    pub fn remove(&mut self, position: usize) -> Result<()> {
        self.state.remove(position)?;
        self.path.removals += 1;
        self.record();
        Ok(())
    }

    fn record(&mut self) {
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
