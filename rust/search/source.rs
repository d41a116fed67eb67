//! What the search asks of a source of columns, and the source that holds only their products.

use ndarray::{Array1, Array2, ArrayRef2, Axis};

use crate::Result;
use crate::numerics::Job;

/// A column with less than this share of the largest squared norm holds only rounding error.
const NEGLIGIBLE_SQUARE: f64 = 1e-22;

/// Sums over the rows. They are weighted, and taken about the means if there is an intercept.
#[derive(Clone)]
pub struct Summary {
    /// (columns): ‖φ‖².
    pub squares: Array1<f64>,
    /// (columns): what the rounding error of ‖φ‖² is relative to.
    pub scales: Array1<f64>,
    /// (outputs, columns): yᵀφ.
    pub cross: Array2<f64>,
    /// (outputs): ‖y‖².
    pub target_squares: Array1<f64>,
    /// (columns); zero without an intercept.
    pub means: Array1<f64>,
    /// (outputs); zero without an intercept.
    pub target_means: Array1<f64>,
    /// The intercept's variance over the noise's, 1 / Σ weight; zero without an intercept.
    pub intercept_variance: f64,
    /// The rows that have weight, less one for an intercept.
    pub degrees_of_freedom: usize,
}

impl Summary {
    pub(super) fn is_finite(&self) -> bool {
        let sums =
            self.squares.iter().chain(&self.scales).chain(&self.cross).chain(&self.target_squares);
        sums.into_iter().all(|sum| sum.is_finite())
    }
}

/// The columns themselves, centred and multiplied by √weight.
pub struct Rows {
    /// (columns + outputs, training rows + spare + validation rows), with the targets last.
    pub values: Array2<f64>,
    /// (training rows): each row's leverage under the intercept alone.
    pub leverage: Vec<f64>,
}

/// The candidates of a search.
pub trait Columns: Sync {
    /// The sums that a search starts from.
    fn summary(&self) -> &Summary;

    /// These rows of the Gram matrix ΦᵀΦ, of which there are at most [`Self::batch`].
    fn gram_rows(&self, columns: &[usize], job: &Job) -> Result<Array2<f64>>;

    /// How many Gram rows cost little more than one.
    fn batch(&self) -> usize {
        1
    }

    /// The rank of an approximate ΦᵀΦ that repays its upkeep by saving batches; zero for none.
    fn sketch_rank(&self) -> usize {
        0
    }

    /// Whether a column's Gram row is only an estimate.
    fn is_estimated(&self, _column: usize) -> bool {
        false
    }

    /// A column, centred and multiplied by √weight, over its norm. Only a source with a sketch is
    /// asked.
    fn direction(&self, _column: usize) -> Vec<f32> {
        unreachable!("this source has no sketch")
    }

    /// Where rows are estimates, how many of the best candidates to check before each addition.
    fn checks(&self) -> usize {
        0
    }

    /// The entries of ΦᵀΦ that such a check needs, as (members, candidates).
    fn products(&self, _members: &[usize], _candidates: &[usize]) -> Array2<f64> {
        unreachable!("this source has no estimates")
    }

    /// Whether [`Self::rows`] can be called.
    fn has_rows(&self) -> bool {
        false
    }

    /// The columns, with `spare` zeros between their training and validation rows.
    fn rows(&self, _spare: usize, _job: &Job) -> Result<Rows> {
        unreachable!("this source has no rows")
    }
}

/// Columns known only by their products. They may be dependent or zero.
///
/// Products carry half the digits of the columns, so the search takes as dependent whatever the
/// other columns explain to within about 10⁻⁶ of its norm.
pub struct Gram {
    pub(super) matrix: Array2<f64>,
    pub(super) summary: Summary,
}

impl Gram {
    /// From the full (columns, columns) matrix ΦᵀΦ, the (columns, outputs) matrix ΦᵀY and ‖Y‖²,
    /// all about the means if the fit has an intercept. Only the evidence uses `rows`.
    pub fn new(
        matrix: Array2<f64>,
        cross: &ArrayRef2<f64>,
        target_squares: f64,
        rows: usize,
    ) -> Self {
        let (columns, outputs) = cross.dim();
        assert_eq!(matrix.dim(), (columns, columns));
        let floor = NEGLIGIBLE_SQUARE * matrix.diag().fold(0.0, |most: f64, &next| most.max(next));
        let squares = matrix.diag().mapv(|square| if square <= floor { 0.0 } else { square });
        let summary = Summary {
            scales: squares.clone(),
            squares,
            cross: cross.t().as_standard_layout().into_owned(),
            // A search needs only the sum over the outputs.
            target_squares: Array1::from_elem(outputs, target_squares / outputs as f64),
            means: Array1::zeros(columns),
            target_means: Array1::zeros(outputs),
            intercept_variance: 0.0,
            degrees_of_freedom: rows,
        };
        Self { matrix, summary }
    }
}

impl Columns for Gram {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn gram_rows(&self, columns: &[usize], _: &Job) -> Result<Array2<f64>> {
        Ok(self.matrix.select(Axis(0), columns))
    }
}
