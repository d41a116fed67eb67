//! Backward elimination of groups of columns, for thousands of columns and hundreds of outputs.
//!
//! A unit, an attention head and a channel are each a group of columns that enters a linear map.
//! With `P = G⁻¹` and the map's weights W, removing group g raises the error by
//! `tr Wᵍᵀ·(Pᵍᵍ)⁻¹·Wᵍ`, and takes `Pᵍ·(Pᵍᵍ)⁻¹·Pᵍᵀ` from P and `Pᵍ·(Pᵍᵍ)⁻¹·Wᵍ` from W. One such
//! update reads all of both matrices for a few operations on each value. So the choices are made
//! one at a time among a shortlist of the cheapest groups, and each round of them reaches the
//! matrices as one product.
//!
//! Up to [`SHORTLIST`] columns, this makes the moves of [`super::Strategy::BACKWARD`].

mod fit;
mod shortlist;
#[cfg(test)]
mod tests;

use ndarray::{Array2, ArrayViewMut2};

use crate::numerics::{Cholesky, Job, Real, argmin};
use crate::{Error, Result};
use fit::Fit;
pub use shortlist::Listed;
use shortlist::Shortlist;

/// The columns that leave in one round.
const ROUND: usize = 128;
/// The columns that a round chooses among. A removal makes the columns like it dear, so of
/// cheap pairs only half can go.
pub const SHORTLIST: usize = 3 * ROUND;

/// A linear map that reads the groups. The error of other weights V is
/// `tr (V − W)ᵀ·G·(V − W)`. Both matrices have contiguous rows, and are used up.
pub struct Reader<'a, T> {
    /// The lower triangle of the positive definite `G = ΦᵀΦ + αI`.
    pub gram: ArrayViewMut2<'a, T>,
    /// The (columns, outputs) fit W on all columns.
    pub weights: ArrayViewMut2<'a, T>,
    /// The group of each column. One that has none never leaves.
    pub groups: Vec<Option<usize>>,
}

/// The order in which groups leave.
#[derive(Debug, Default)]
pub struct Elimination {
    /// The first to leave comes first.
    pub order: Vec<usize>,
    /// What each removal adds to the readers' errors, times its group's price.
    pub costs: Vec<f64>,
}

/// Removes groups from all `readers` at once, until `size` are left. In choosing, the error that a
/// group's removal adds counts times its entry of `prices`. Each removal is a step of the job.
/// The large matrices are of type `T`, and the choices are made in `f64`.
pub fn eliminate<T: Real>(
    readers: Vec<Reader<T>>,
    prices: &[f64],
    size: usize,
    job: &Job,
) -> Result<Elimination> {
    let fits = readers.into_iter().map(|reader| Fit::new(reader, prices.len(), job));
    let mut search = Search {
        fits: fits.collect::<Result<_>>()?,
        prices,
        left: (0..prices.len()).collect(),
        found: Elimination::default(),
    };
    while search.left.len() > size {
        let leaving = search.choose(search.left.len() - size, job)?;
        search.left.retain(|group| !leaving.contains(group));
        if search.left.len() > size {
            search.fits.iter_mut().try_for_each(|fit| fit.remove(&leaving, job))?;
        }
        leaving.iter().for_each(|_| job.advance());
    }
    Ok(search.found)
}

struct Search<'a, 'b, T> {
    fits: Vec<Fit<'b, T>>,
    prices: &'a [f64],
    left: Vec<usize>,
    found: Elimination,
}

impl<T: Real> Search<'_, '_, T> {
    /// The most columns that the group has in one reader.
    fn width(&self, group: usize) -> usize {
        self.fits.iter().map(|fit| fit.positions(group).len()).fold(1, usize::max)
    }

    /// The groups that are likely to leave next, with their costs. The first is certain to.
    fn cheapest(&self, job: &Job) -> Result<Vec<(usize, f64)>> {
        let costs = job.map(self.left.chunks(ROUND), |groups| {
            let priced = |&group: &usize| {
                let errors = self.fits.iter().map(|fit| fit.cost(group, job));
                Ok((group, self.prices[group] * errors.sum::<Result<f64>>()?))
            };
            groups.iter().map(priced).collect::<Result<Vec<_>>>()
        })?;
        let mut listed = costs.concat();
        if listed.iter().any(|(_, cost)| !cost.is_finite()) {
            return Err(breakdown());
        }
        listed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut columns = 0;
        let is_past = |&(group, _): &(usize, f64)| {
            columns += self.width(group);
            columns >= SHORTLIST
        };
        let last = listed.iter().position(is_past);
        listed.truncate(last.map_or(listed.len(), |index| index + 1));
        Ok(listed)
    }

    /// One round's removals, at most `count`, which it records.
    fn choose(&mut self, count: usize, job: &Job) -> Result<Vec<usize>> {
        let (listed, costs): (Vec<usize>, Vec<f64>) = self.cheapest(job)?.into_iter().unzip();
        // A first group that fills the round leaves nothing to choose.
        let round = if count == 1 || self.width(listed[0]) >= ROUND {
            Elimination { order: vec![0], costs: vec![costs[0].max(0.0)] }
        } else {
            let prices: Vec<f64> = listed.iter().map(|&group| self.prices[group]).collect();
            choose(job.map(&self.fits, |fit| fit.listed(&listed, job))?, &prices, count, job)?
        };
        let leaving: Vec<usize> = round.order.iter().map(|&index| listed[index]).collect();
        self.found.order.extend(&leaving);
        self.found.costs.extend(round.costs);
        Ok(leaving)
    }
}

/// One round's removals, at most `count`, as places in a shortlist with these `prices`. It needs
/// only small blocks of each reader's matrices, so the large ones may be on another device.
pub fn choose(
    readers: Vec<Listed>,
    prices: &[f64],
    count: usize,
    job: &Job,
) -> Result<Elimination> {
    let width = |index: usize| readers.iter().map(|own| own.widths[index]).fold(1, usize::max);
    let widths: Vec<usize> = (0..prices.len()).map(width).collect();
    let mut shortlists: Vec<Shortlist> = readers.into_iter().map(Shortlist::new).collect();
    let (mut found, mut columns) = (Elimination::default(), 0);
    loop {
        let priced = |(index, price): (usize, &f64)| {
            Ok(price * shortlists.iter().map(|list| list.cost(index, job)).sum::<Result<f64>>()?)
        };
        let costs: Vec<f64> = prices.iter().enumerate().map(priced).collect::<Result<_>>()?;
        let Some(index) = argmin(&costs) else {
            return if found.order.is_empty() { Err(breakdown()) } else { Ok(found) };
        };
        found.order.push(index);
        found.costs.push(costs[index].max(0.0));
        columns += widths[index];
        if found.order.len() >= count || columns >= ROUND {
            return Ok(found);
        }
        shortlists.iter_mut().try_for_each(|list| list.remove(index, job))?;
    }
}

/// `tr P⁻¹·S`, the cost of a group with the blocks P of `G⁻¹` and S of `W·Wᵀ`.
fn block_cost(inverse: &Array2<f64>, squares: &Array2<f64>, job: &Job) -> Result<f64> {
    if let (Some([variance]), Some([square])) = (inverse.as_slice(), squares.as_slice()) {
        return Ok(square / variance);
    }
    let mut quotient = squares.clone();
    factor(inverse.clone(), job)?.solve(&mut quotient);
    Ok(quotient.diag().sum())
}

fn factor(matrix: Array2<f64>, job: &Job) -> Result<Cholesky> {
    Cholesky::new(matrix, job)?.ok_or_else(breakdown)
}

fn breakdown() -> Error {
    Error::Numerical("a layer's Gram matrix or weights are singular or not finite".into())
}
