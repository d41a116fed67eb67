//! What a search is asked: its strategy (Barrio, Romero and Belanche, section 2.1) and criterion.

use std::str::FromStr;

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

/// How a subset is judged; lower is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Criterion {
    /// `E = ‖Y − ΦW‖² + α‖W‖²`.
    Sse,
    /// Minus the log evidence (MacKay, 1992) for noise of variance σ² and weights of variance
    /// σ²/α, at the best σ². With n degrees of freedom and m outputs it is
    /// `½m·(n·ln(2πe·E/nm) + ln det(I + ΦᵀΦ/α))`.
    Evidence,
    /// The squared leave-one-out errors, `Σ (rᵢ / (1 − hᵢ))²` for residuals r and leverages h.
    LeaveOneOut,
    /// The squared errors on the source's validation rows.
    Validation,
}

impl Criterion {
    pub(super) fn needs_rows(self) -> bool {
        matches!(self, Self::LeaveOneOut | Self::Validation)
    }
}

impl FromStr for Criterion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "sse" => Ok(Self::Sse),
            "evidence" => Ok(Self::Evidence),
            "loo" => Ok(Self::LeaveOneOut),
            "validation" => Ok(Self::Validation),
            _ => Err(Error::Invalid(format!("unknown criterion {text:?}"))),
        }
    }
}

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

impl Default for Options {
    /// SFFS up to 50 columns, with the size and the ridge that have the most evidence.
    fn default() -> Self {
        let (strategy, criterion) = (Strategy::Sffs, Criterion::Evidence);
        Self { size: 50, free_size: true, strategy, criterion, ridge: None }
    }
}

impl Options {
    /// The paper's search: the sum of squared errors, without a ridge.
    pub fn new(strategy: Strategy, size: usize) -> Self {
        Self { size, free_size: false, strategy, criterion: Criterion::Sse, ridge: Some(0.0) }
    }
}
