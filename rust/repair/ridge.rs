//! How far a repair may move the weights.

use ndarray::ArrayRef2;

use crate::Result;
use crate::network::Dataset;
use crate::numerics::{Job, LinearFit, NormalEquations};

/// The pull of a refitted layer towards the weights that it had.
#[derive(Clone, Copy, Debug)]
pub enum Ridge {
    /// This share of the mean variance of the layer's inputs; zero is plain least squares. The first
    /// layer gets none.
    Fixed(f64),
    /// For each layer, the first too, the ridge with the most evidence.
    Evidence {
        /// The effective number of rows.
        rows: f64,
    },
}

impl Ridge {
    /// The ridge that the evidence chooses on these rows.
    pub fn by_evidence(data: &Dataset) -> Self {
        Self::Evidence { rows: data.effective_rows() }
    }

    /// The fit, and its λ.
    pub(super) fn solve(
        self,
        sums: &NormalEquations,
        prior: &ArrayRef2<f64>,
        job: &Job,
    ) -> Result<(LinearFit, f64)> {
        match self {
            Self::Fixed(share) => {
                Ok((sums.solve(Some(prior), share, job)?, share * sums.mean_variance()))
            }
            Self::Evidence { rows } => sums.solve_by_evidence(prior, rows, job),
        }
    }
}
