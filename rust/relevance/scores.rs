//! What a relevance method returns.

use crate::network::Score;

/// The relevance of some groups of inputs.
pub struct Scores {
    /// Performance with all of them.
    pub baseline: f64,
    /// The performance lost without each.
    pub losses: Vec<Score>,
}
