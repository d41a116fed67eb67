//! Gram rows, kept because each costs a pass over the whole design matrix.

use super::Columns;
use super::vector::least;
use crate::Result;
use crate::numerics::{Job, ensure_memory, row};

/// The cache starts afresh when it holds this many values.
const MOST_VALUES: usize = 1 << 25;

pub(super) struct Cache {
    rows: Vec<Option<Vec<f64>>>,
    held: usize,
}

impl Cache {
    pub fn new(columns: usize) -> Self {
        Self { rows: vec![None; columns], held: 0 }
    }

    /// The Gram row of `column`. A miss also fetches those of the candidates with the lowest
    /// `scores`, which are likely to be wanted soon and share the same pass.
    pub fn get(
        &mut self,
        source: &dyn Columns,
        column: usize,
        scores: &[f64],
        job: &Job,
    ) -> Result<&[f64]> {
        if self.rows[column].is_none() {
            if self.held * self.rows.len() > MOST_VALUES {
                *self = Self::new(self.rows.len());
            }
            let mut wanted = vec![column];
            let open = |(score, row): (&f64, &Option<_>)| row.as_ref().map_or(*score, |_| f64::NAN);
            let mut scores: Vec<f64> = scores.iter().zip(&self.rows).map(open).collect();
            while wanted.len() < source.batch() {
                scores[wanted[wanted.len() - 1]] = f64::NAN;
                let Some(next) = least(&scores) else { break };
                wanted.push(next);
            }
            ensure_memory((8 * wanted.len() * self.rows.len()) as f64, "use fewer candidates")?;
            let fetched = source.gram_rows(&wanted, job)?;
            for (index, &column) in wanted.iter().enumerate() {
                self.rows[column] = Some(row(&fetched, index).to_vec());
            }
            self.held += wanted.len();
        }
        Ok(self.rows[column].as_deref().expect("just fetched"))
    }
}
