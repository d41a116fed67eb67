//! How well some inputs rebuild another, from their correlations alone.

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis};

use crate::Result;
use crate::network::Dataset;
use crate::numerics::{Cholesky, Job, argmin, factor_with_ridge, matmul};
use crate::repair::InputMoments;

/// Lets the correlations of exact duplicates be factored.
const JITTER: f64 = 1e-9;
/// An input's stand-in has left if its unexplained variance grows past `FACTOR·before + FLOOR`.
const GROWTH_FACTOR: f64 = 4.0;
const GROWTH_FLOOR: f64 = 1e-3;

/// The correlations between variables and the *terms*: those of them that may rebuild another.
pub struct Dependence<'a> {
    /// (variables, terms).
    pub correlation: ArrayView2<'a, f64>,
    /// (terms): the variable that each term is.
    pub variables: Vec<usize>,
    /// The number of rows on which the correlations were measured.
    pub rows: usize,
}

impl Dependence<'_> {
    /// The adjusted R² of the `wanted` variables on these terms, averaged. With the terms' own
    /// correlations C, a variable whose correlations with them are c has `R² = cᵀC⁻¹c`.
    pub fn explained(&self, wanted: &[usize], terms: &[usize], job: &Job) -> Result<f64> {
        let count = terms.len();
        if wanted.is_empty() || self.rows <= count + 1 {
            return Ok(0.0);
        }
        let entry = |variable: usize, term: usize| self.correlation[[variable, terms[term]]];
        let own =
            Array2::from_shape_fn((count, count), |(i, j)| entry(self.variables[terms[i]], j));
        let mut cross = Array2::from_shape_fn((count, wanted.len()), |(i, j)| entry(wanted[j], i));
        factor_with_ridge(&own, JITTER, job)?.0.solve_lower(&mut cross);
        let share = cross.pow2().sum() / wanted.len() as f64;
        Ok(1.0 - (1.0 - share) * (self.rows - 1) as f64 / (self.rows - count - 1) as f64)
    }

    /// Forward selection of up to `most` groups of terms, each of which must raise the adjusted R²
    /// by `least_gain`. Gives the groups in the order chosen, and their R².
    pub fn stand_ins(
        &self,
        wanted: &[usize],
        groups: &[Vec<usize>],
        most: usize,
        least_gain: f64,
        job: &Job,
    ) -> Result<(Vec<usize>, f64)> {
        let (mut chosen, mut terms, mut reached) = (Vec::new(), Vec::new(), 0.0);
        while chosen.len() < most {
            let mut best: Option<(usize, f64)> = None;
            for (index, group) in groups.iter().enumerate().filter(|g| !chosen.contains(&g.0)) {
                job.check()?;
                let trial = self.explained(wanted, &[&terms[..], group].concat(), job)?;
                if trial >= reached + least_gain && best.is_none_or(|(_, r2)| trial > r2) {
                    best = Some((index, trial));
                }
            }
            let Some((index, r2)) = best else { break };
            chosen.push(index);
            terms.extend(&groups[index]);
            reached = r2;
        }
        Ok((chosen, reached))
    }
}

/// The positions of those `leaving` groups whose scores still hold once the accepted ones before
/// them are gone. A score stands on what the other inputs cannot explain of the group, whose
/// covariance is the inverse of the group's block of the precision matrix P. A group g leaves by
/// `P ← P − P[:, g]·P[g, g]⁻¹·P[g, :]`.
pub fn separable(
    covariance: &ArrayRef2<f64>,
    leaving: &[Vec<usize>],
    job: &Job,
) -> Result<Vec<usize>> {
    let scales = covariance.diag().mapv(|v| if v > 0.0 { v.sqrt().recip() } else { 0.0 });
    let mut correlation = covariance.to_owned() * &scales * scales.view().insert_axis(Axis(1));
    correlation.diag_mut().fill(1.0);
    let block = |matrix: &Array2<f64>, at: &[usize]| matrix.select(Axis(0), at).select(Axis(1), at);
    let before = block(&inverse(&correlation, 10.0 * JITTER, job)?, &leaving.concat());
    let (mut after, mut accepted, mut start) = (before.clone(), Vec::new(), 0);
    for (position, group) in leaving.iter().enumerate() {
        let own: Vec<usize> = (start..start + group.len()).collect();
        start += group.len();
        let was = inverse(&block(&before, &own), JITTER, job)?;
        // Only a group that has lost a duplicate can lose all its digits.
        let Some(factor) = Cholesky::new(block(&after, &own), job)? else { continue };
        let now = factor.inverse(job)?;
        if now.diag().sum() <= GROWTH_FACTOR * was.diag().sum() + GROWTH_FLOOR {
            accepted.push(position);
            let side = after.select(Axis(1), &own);
            after -= &matmul(&matmul(&side, &now, job)?, &side.t(), job)?;
        }
    }
    Ok(accepted)
}

/// The position of the ridge on the `fitted` inputs' correlations under which the others best
/// rebuild each input on the `held` rows. With P the ridged matrix's inverse, input i of a
/// standardised row z leaves the residual `z·P[:, i] / P[i, i]`.
pub fn rebuilding_ridge(
    fitted: &Dataset,
    held: &ArrayRef2<f64>,
    ridges: &[f64],
    job: &Job,
) -> Result<usize> {
    let moments = InputMoments::new(fitted, job)?;
    let scales = moments.inverse_deviations();
    let correlation = &moments.covariance * &scales * scales.view().insert_axis(Axis(1));
    let standard = (held.to_owned() - &moments.means) * &scales;
    let cost = |ridge: &f64| {
        let precision = inverse(&correlation, *ridge, job)?;
        let residuals = matmul(&standard, &precision, job)? / precision.diag();
        Ok(residuals.pow2().sum_axis(Axis(0)).mapv(|squares| (squares + JITTER).ln()).sum())
    };
    let costs = ridges.iter().map(cost).collect::<Result<Vec<f64>>>()?;
    Ok(argmin(&costs).unwrap_or(0))
}

fn inverse(matrix: &ArrayRef2<f64>, ridge: f64, job: &Job) -> Result<Array2<f64>> {
    factor_with_ridge(matrix, ridge, job)?.0.inverse(job)
}
