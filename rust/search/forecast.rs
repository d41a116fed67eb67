//! Which columns the search will add next, so that their Gram rows can share one pass.
//!
//! A forecast decides only how many passes a search takes, never what it selects.

use ndarray::s;

use super::state::State;
use super::vector::{add_products, add_scaled, least};
use crate::Result;
use crate::numerics::{panel, row, row_mut, vectorized};

/// An approximate step may explain at most this share of what is left of a column.
const MOST_EXPLAINED: f64 = 0.99;

impl State<'_> {
    /// `column`, and up to a batch of others whose Gram rows are missing and likely to be needed.
    pub fn wanted_with(&self, column: usize) -> Result<Vec<usize>> {
        let mut wanted = vec![column];
        if self.cache.has_sketch() {
            self.look_ahead(&mut wanted)?;
        }
        let open = |j: usize| if self.cache.get(j).is_none() { self.scores[j] } else { f64::NAN };
        let mut scores: Vec<f64> = (0..self.columns()).map(open).collect();
        while wanted.len() < self.source.batch() {
            wanted.iter().for_each(|&j| scores[j] = f64::NAN);
            let Some(next) = least(&scores) else { break };
            wanted.push(next);
        }
        Ok(wanted)
    }

    /// Runs forward selection a few steps on from `wanted[0]`, with the sketch standing in for
    /// missing Gram rows. The runners-up of one step make a worse forecast: they are mostly the
    /// winner's neighbours, which are useless once it is in.
    fn look_ahead(&self, wanted: &mut Vec<usize>) -> Result<()> {
        let (columns, batch) = (self.columns(), self.source.batch());
        let open = |j: usize| self.scores[j].is_finite() || j == wanted[0];
        let norm = |j: usize| if open(j) { self.squares[j] + self.ridge } else { f64::NAN };
        let mut norms: Vec<f64> = (0..columns).map(norm).collect();
        let (mut cross, mut losses) = (self.cross.clone(), vec![0.0; columns]);
        let known = self.coordinates.slice(s![..self.size(), ..columns]);
        let (mut ahead, mut column) = (panel(3 * batch, columns), wanted[0]);
        for step in 0..ahead.nrows() {
            let mut next = match self.cache.get(column) {
                Some(gram) => gram.to_vec(),
                None => self.cache.sketched(column, self.job)?,
            };
            add_products(&mut next, -1.0, &known, column, self.job)?;
            add_products(&mut next, -1.0, &ahead.slice(s![..step, ..]), column, self.job)?;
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
            let Some(best) = least(&losses) else { break };
            column = best;
            wanted.extend(self.cache.get(column).is_none().then_some(column));
            if wanted.len() == batch {
                break;
            }
        }
        Ok(())
    }
}
