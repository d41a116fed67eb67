//! Gram rows, kept because each costs a pass over the whole design matrix.

use ndarray::{Array2, s};

use super::source::Columns;
use crate::Result;
use crate::numerics::{Job, add_products, ensure_memory, panel, row, row_mut};

/// The cache starts afresh when it holds this many values.
const MOST_VALUES: usize = 1 << 25;
/// A column joins the sketch unless the sketch explains all but this share of its squared norm.
const LEAST_PIVOT: f64 = 1e-5;

pub(super) struct Cache {
    rows: Vec<Option<Vec<f64>>>,
    held: usize,
    /// (the source's sketch rank, columns), of which the first `rank` rows are filled: B with
    /// `BᵀB ≈ ΦᵀΦ`. A forecast reads all of it at each step, and needs few digits.
    sketch: Array2<f32>,
    rank: usize,
}

impl Cache {
    pub fn new(source: &dyn Columns) -> Result<Self> {
        let (columns, most) = (source.summary().squares.len(), source.sketch_rank());
        ensure_memory(most as f64 * columns as f64, "use fewer candidates")?;
        Ok(Self { rows: vec![None; columns], held: 0, sketch: panel(most, columns), rank: 0 })
    }

    pub fn get(&self, column: usize) -> Option<&[f64]> {
        self.rows[column].as_deref()
    }

    pub fn has_sketch(&self) -> bool {
        self.rank > 0
    }

    /// The Nyström approximation of a row, from the first rows that were fetched.
    pub fn sketched(&self, column: usize, job: &Job) -> Result<Vec<f64>> {
        let mut gram = vec![0.0; self.rows.len()];
        add_products(&mut gram, 1.0, &self.sketch.slice(s![..self.rank, ..]), column, job)?;
        Ok(gram.into_iter().map(f64::from).collect())
    }

    /// Gets the rows of these columns in one pass.
    pub fn fetch(&mut self, source: &dyn Columns, columns: &[usize], job: &Job) -> Result<()> {
        if self.held * self.rows.len() > MOST_VALUES {
            self.rows.fill(None);
            self.held = 0;
        }
        ensure_memory((8 * columns.len() * self.rows.len()) as f64, "use fewer candidates")?;
        let fetched = source.gram_rows(columns, job)?;
        for (index, &column) in columns.iter().enumerate() {
            self.rows[column] = Some(row(&fetched, index).to_vec());
            if self.rank < self.sketch.nrows() {
                self.extend_sketch(column, row(&fetched, index), job)?;
            }
        }
        self.held += columns.len();
        Ok(())
    }

    /// One step of a Cholesky factorisation.
    fn extend_sketch(&mut self, column: usize, gram: &[f64], job: &Job) -> Result<()> {
        let mut residual = self.sketched(column, job)?;
        residual.iter_mut().zip(gram).for_each(|(residual, value)| *residual = value - *residual);
        if residual[column] > LEAST_PIVOT * gram[column].abs() {
            let share = residual[column].sqrt().recip();
            let next = row_mut(&mut self.sketch, self.rank);
            next.iter_mut().zip(residual).for_each(|(next, value)| *next = (share * value) as f32);
            self.rank += 1;
        }
        Ok(())
    }
}
