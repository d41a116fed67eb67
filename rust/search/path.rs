//! The best subset that a search has seen at each size.

use std::collections::BTreeMap;

use super::options::Options;

/// The best subset seen at one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its columns, ascending.
    pub subset: Vec<usize>,
    /// Its sum of squared errors over all outputs, plus the ridge's penalty.
    pub sse: f64,
    /// Its value of the criterion.
    pub score: f64,
    /// The additions and removals that had been made when the search first reached this size.
    pub moves: usize,
}

/// The outcome of a search.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// By size. The sizes are consecutive, and there are none if no column is usable.
    pub records: BTreeMap<usize, Record>,
    /// The columns added, not counting the subset that a pruning search starts from.
    pub additions: usize,
    /// The columns removed.
    pub removals: usize,
    /// The ridge α that was used.
    pub ridge: f64,
    /// By size: the score that SFFS's last removal promised. The next must beat it too, or
    /// rounding could make a cycle.
    pub(super) promised: BTreeMap<usize, f64>,
}

impl Path {
    /// The record that was asked for: the best, or the one nearest to the size.
    pub fn answer(&self, options: &Options) -> Option<&Record> {
        let mut within = self.records.range(..=options.size).map(|entry| entry.1);
        if options.free_size {
            within.min_by(|a, b| a.score.total_cmp(&b.score))
        } else {
            within.next_back()
        }
    }
}
