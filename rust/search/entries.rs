//! Single entries of ΦᵀΦ in `f32`, for the few candidates that lead a forecast.

use std::collections::HashMap;

use super::source::Columns;
use crate::numerics::{dot, vectorized};

/// They start afresh when their columns hold this many values.
const MOST_VALUES: usize = 1 << 24;
/// The fewest columns for which there must be room.
const LEAST_COLUMNS: usize = 256;
/// An entry costs far more by itself than in a pass, so one candidate in so many is checked.
const COLUMNS_PER_CHECK: usize = 256;
const MOST_CHECKS: usize = 16;

/// The same candidates lead for many steps, so their columns and products are kept.
#[derive(Default)]
pub(super) struct Entries {
    directions: HashMap<usize, Vec<f32>>,
    cosines: HashMap<(usize, usize), f32>,
}

impl Entries {
    /// How many candidates a step can check for much less than a pass would cost.
    pub fn affordable(source: &dyn Columns) -> usize {
        let summary = source.summary();
        let has_room = summary.degrees_of_freedom * LEAST_COLUMNS <= MOST_VALUES;
        usize::from(has_room) * (summary.squares.len() / COLUMNS_PER_CHECK).min(MOST_CHECKS)
    }

    pub fn get(&mut self, source: &dyn Columns, first: usize, second: usize) -> f64 {
        let summary = source.summary();
        if self.directions.len() * summary.degrees_of_freedom > MOST_VALUES {
            *self = Self::default();
        }
        let cosine = self.cosines.entry((first, second)).or_insert_with(|| {
            for column in [first, second] {
                self.directions.entry(column).or_insert_with(|| source.direction(column));
            }
            let (a, b) = (&self.directions[&first], &self.directions[&second]);
            vectorized(
                #[inline(always)]
                |_| dot(a, b),
            )
        });
        f64::from(*cosine) * summary.squares[first].sqrt() * summary.squares[second].sqrt()
    }
}
