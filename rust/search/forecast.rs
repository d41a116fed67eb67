//! Which columns the search will add next, so that their Gram rows can share one pass.
//!
//! A copy of the search runs on ahead, with an `f32` sketch standing in for the missing Gram rows,
//! and single products to tell which of its leading candidates is the best.
//! The search itself then takes its steps on the exact rows. So a forecast decides only how many
//! passes a search takes, never what it selects. The runners-up of one step would make a worse
//! forecast: they are mostly the winner's neighbours, which are useless once it is in.

use ndarray::{Array1, Array2, Axis};

use super::cache::Cache;
use super::entries::Entries;
use super::source::{Columns, Summary};
use super::walk::Walk;
use crate::Result;
use crate::numerics::Job;

/// A forecast reaches one row ahead for so many in the sketch. Further on it would mostly be wrong,
/// and the rest of the batch does more by improving the sketch.
const RANK_PER_ROW: usize = 4;
/// A forecast ends after this many steps for each row of the batch.
const STEPS_PER_ROW: usize = 8;

/// Gram rows that cost no pass: the cached ones, and estimates of the others.
struct Sketched<'a> {
    cache: &'a Cache,
    exact: &'a dyn Columns,
}

impl Columns for Sketched<'_> {
    fn summary(&self) -> &Summary {
        self.exact.summary()
    }

    fn gram_rows(&self, columns: &[usize], job: &Job) -> Result<Array2<f64>> {
        let gram = match self.cache.get(columns[0]) {
            Some(exact) => exact.to_vec(),
            None => self.cache.sketched(columns[0], job)?,
        };
        Ok(Array1::from(gram).insert_axis(Axis(0)))
    }

    fn is_estimated(&self, column: usize) -> bool {
        self.cache.get(column).is_none()
    }

    fn checks(&self) -> usize {
        Entries::affordable(self.exact)
    }

    fn products(&self, members: &[usize], candidates: &[usize]) -> Array2<f64> {
        let mut entries = self.cache.entries.lock().expect("no panic while it is held");
        Array2::from_shape_fn((members.len(), candidates.len()), |(i, j)| {
            let (member, candidate) = (members[i], candidates[j]);
            let known = self.cache.get(member).map(|gram| gram[candidate]);
            known.unwrap_or_else(|| entries.get(self.exact, member, candidate))
        })
    }
}

/// If the next addition, of a column that is not `barred`, needs a pass, makes that pass for the
/// columns that further calls of `step` will add too. `step` returns `false` at its end.
pub(super) fn fetch_ahead(
    walk: &mut Walk,
    barred: &[usize],
    step: impl Fn(&mut Walk) -> Result<bool>,
) -> Result<()> {
    let state = &mut walk.state;
    if state.cache.rank() == 0 || state.explicit.is_some() {
        return Ok(());
    }
    let Some(next) = state.best_addition(barred)? else { return Ok(()) };
    if state.explicit.is_some() || state.cache.get(next).is_some() {
        return Ok(());
    }
    let source = Sketched { cache: &state.cache, exact: state.source };
    let mut ahead = Walk::new(state.with_source(&source)?, false);
    ahead.path = walk.path.clone();
    let (batch, mut wanted) = (state.source.batch(), vec![next]);
    for _ in 0..STEPS_PER_ROW * batch {
        if wanted.len() >= batch.min(state.cache.rank() / RANK_PER_ROW) || !step(&mut ahead)? {
            break;
        }
        let added = ahead.state.cache.held.iter().copied();
        wanted.splice(1.., added.filter(|&j| j != next && source.is_estimated(j)));
    }
    wanted.truncate(batch);
    state.cache.fill(&mut wanted, &ahead.state.scores, batch);
    state.cache.fetch(state.source, &wanted, state.job)
}
