//! Which columns the search will add next, so that their Gram rows can share one pass.
//!
//! A forecast decides only how many passes a search takes, never what it selects.

use ndarray::{Array2, ArrayView2, s};

use super::cache::Cache;
use crate::Result;
use crate::numerics::{Job, add_products, add_scaled, argmin, panel, row, row_mut, vectorized};

/// An approximate step may explain at most this share of what is left of a column.
const MOST_EXPLAINED: f64 = 0.99;

/// The parts of a search's state that a forecast starts from.
pub(super) struct Forecast<'a> {
    pub cache: &'a Cache,
    /// (subset, columns): each column in the subset's orthonormal basis.
    pub coordinates: ArrayView2<'a, f64>,
    /// Each column's remaining squared norm, without the ridge.
    pub squares: &'a [f64],
    /// (outputs, columns): each column's product with the residual.
    pub cross: &'a Array2<f64>,
    /// (columns): the criterion after adding each; infinite for those that cannot be added.
    pub scores: &'a [f64],
    pub ridge: f64,
}

impl Forecast<'_> {
    /// `column`, and others whose Gram rows are missing and likely to be needed, `batch` at most.
    pub fn batch(&self, column: usize, batch: usize, job: &Job) -> Result<Vec<usize>> {
        let mut wanted = vec![column];
        if self.cache.has_sketch() {
            self.look_ahead(&mut wanted, batch, job)?;
        }
        let open = |j: usize| if self.cache.get(j).is_none() { self.scores[j] } else { f64::NAN };
        let mut scores: Vec<f64> = (0..self.scores.len()).map(open).collect();
        while wanted.len() < batch {
            wanted.iter().for_each(|&j| scores[j] = f64::NAN);
            let Some(next) = argmin(&scores) else { break };
            wanted.push(next);
        }
        Ok(wanted)
    }

    /// Runs forward selection a few steps on from `wanted[0]`, with the sketch standing in for
    /// missing Gram rows. The runners-up of one step make a worse forecast: they are mostly the
    /// winner's neighbours, which are useless once it is in.
    fn look_ahead(&self, wanted: &mut Vec<usize>, batch: usize, job: &Job) -> Result<()> {
        let columns = self.scores.len();
        let open = |j: usize| self.scores[j].is_finite() || j == wanted[0];
        let norm = |j: usize| if open(j) { self.squares[j] + self.ridge } else { f64::NAN };
        let mut norms: Vec<f64> = (0..columns).map(norm).collect();
        let (mut cross, mut losses) = (self.cross.clone(), vec![0.0; columns]);
        let (mut ahead, mut column) = (panel(3 * batch, columns), wanted[0]);
        for step in 0..ahead.nrows() {
            let mut next = match self.cache.get(column) {
                Some(gram) => gram.to_vec(),
                None => self.cache.sketched(column, job)?,
            };
            add_products(&mut next, -1.0, &self.coordinates, column, job)?;
            add_products(&mut next, -1.0, &ahead.slice(s![..step, ..]), column, job)?;
            let share = std::mem::replace(&mut norms[column], f64::NAN).sqrt().recip();
            vectorized(
                #[inline(always)]
                |_| {
                    for (a, d) in next.iter_mut().zip(&mut norms) {
                        let most = (MOST_EXPLAINED * *d).sqrt();
                        *a = (*a * share).min(most).max(-most);
                        *d -= *a * *a;
                    }
                    losses.fill(0.0);
                    for output in 0..cross.nrows() {
                        let step = -share * cross[[output, column]];
                        add_scaled(row_mut(&mut cross, output), step, &next);
                        for ((loss, c), d) in losses.iter_mut().zip(row(&cross, output)).zip(&norms)
                        {
                            *loss -= c * c / d;
                        }
                    }
                },
            );
            row_mut(&mut ahead, step).copy_from_slice(&next);
            let Some(best) = argmin(&losses) else { break };
            column = best;
            wanted.extend(self.cache.get(column).is_none().then_some(column));
            if wanted.len() == batch {
                break;
            }
        }
        Ok(())
    }
}
