//! The criterion's value for a subset, and after every possible addition and removal.

use std::f64::consts::{E, TAU};

use ndarray::{Axis, s};

use super::explicit::Explicit;
use super::options::Criterion;
use super::state::State;
use crate::Result;
use crate::numerics::{PIECE_VALUES, Start, argmin, combine, dot, panel, row, vectorized};

/// A column depends on the subset if adding it would magnify the rounding of ΦᵀΦ more than this:
/// in the explicit form, and where there are only products.
const EXPLICIT_RANK: f64 = 1e24;
const GRAM_RANK: f64 = 1e12;
/// Threshold pivoting passes over a column with less than the first share of its squared norm
/// left, if that is also less than the second share of what another column has left.
const SMALL_PIVOT: f64 = 1e-8;
const PIVOT_THRESHOLD: f64 = 1e-3;
/// A row whose leverage is this close to one is interpolated, and cannot be left out.
const LEAST_GAP: f64 = 1e-9;
/// With many outputs, a narrower band of candidates would spend its time going from row to row.
const LEAST_BAND: usize = 320;
/// Errors below this share of the targets' sum of squares are rounding.
const ROUNDING: f64 = 1e-28;

impl State<'_> {
    /// The criterion's value for the subset.
    pub fn score(&self) -> f64 {
        match &self.explicit {
            Some(explicit) if self.criterion.needs_rows() => {
                let (any, outputs) = (row(&explicit.residuals, 0), self.cross.nrows());
                self.row_error(explicit, any, 0.0, &vec![0.0; outputs])
            }
            _ => self.score_of()(self.error(), 1.0),
        }
    }

    /// The criterion as a function of the error, and of the factor by which a move multiplies
    /// `det(I + ΦᵀΦ/α)`. For a criterion that needs rows it is the error.
    pub fn score_of(&self) -> impl Fn(f64, f64) -> f64 + Sync + use<> {
        let evidence = self.criterion == Criterion::Evidence;
        let (rows, outputs) =
            (self.summary.degrees_of_freedom.max(1) as f64, self.cross.nrows() as f64);
        let floor = (ROUNDING * self.summary.target_squares.sum()).max(1e-300);
        let pivots = self.members.iter().enumerate().filter(|_| evidence);
        let pivots = pivots.map(|(level, member)| self.coordinates[[level, member.column]]);
        let volume: f64 = pivots.map(|pivot| (pivot * pivot / self.ridge).ln()).sum();
        move |error, factor| {
            if !evidence {
                return error;
            }
            let misfit = rows * (TAU * E * error.max(floor) / (rows * outputs)).ln();
            0.5 * outputs * (misfit + volume + factor.ln())
        }
    }

    /// The least difference between two scores that is more than rounding.
    pub fn margin(&self, score: f64) -> f64 {
        match self.criterion {
            Criterion::Evidence => {
                1e-9 * (self.summary.degrees_of_freedom * self.cross.nrows()) as f64
            }
            _ => 1e-9 * score + ROUNDING * self.summary.target_squares.sum(),
        }
    }

    /// The candidate whose addition scores best, other than those `barred`; `None` at the rank.
    pub fn best_addition(&mut self, barred: &[usize]) -> Result<Option<usize>> {
        if self.size() == self.capacity() {
            return Ok(None);
        }
        self.score_additions()?;
        let members = self.members.iter().map(|member| &member.column);
        members.chain(barred).for_each(|&column| self.scores[column] = f64::INFINITY);
        if self.pivots {
            self.bar_small_pivots();
        }
        if self.source.checks() > 1 {
            self.check_leaders();
        }
        while let Some(column) = argmin(&self.scores) {
            self.job.check()?;
            let magnification = self.magnification(column);
            if self.can_stabilize() && !Self::gram_form_is_accurate(magnification) {
                self.stabilize()?;
                return self.best_addition(barred);
            }
            if magnification <= self.rank_limit() {
                return Ok(Some(column));
            }
            (self.dependent[column], self.scores[column]) = (true, f64::INFINITY);
        }
        Ok(None)
    }

    /// Estimates find the leading candidates, but seldom the best among them. So those are scored
    /// truly, and no other is left in the running.
    fn check_leaders(&mut self) {
        let count = self.source.checks();
        let mut leaders: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
        for (column, &score) in self.scores.iter().enumerate() {
            if score < leaders.get(count - 1).map_or(f64::INFINITY, |last| last.0) {
                leaders.insert(leaders.partition_point(|own| own.0 <= score), (score, column));
                leaders.truncate(count);
            }
        }
        let leaders: Vec<usize> = leaders.into_iter().map(|own| own.1).collect();
        self.correct(&leaders);
        self.scores.fill(f64::INFINITY);
        let (score_of, error) = (self.score_of(), self.error());
        for column in leaders {
            let d = self.remaining(column);
            let gain = self.cross.column(column).fold(0.0, |sum, c| sum + c * (c / d));
            self.scores[column] = score_of(error - gain, d / self.ridge);
        }
    }

    fn bar_small_pivots(&mut self) {
        let left = |j: usize| (self.squares[j] + self.ridge) / self.summary.scales[j];
        let open = (0..self.columns()).filter(|&j| self.scores[j].is_finite());
        let least = SMALL_PIVOT.min(PIVOT_THRESHOLD * open.clone().map(left).fold(0.0, f64::max));
        let barred: Vec<usize> = open.filter(|&j| left(j) < least).collect();
        barred.into_iter().for_each(|j| self.scores[j] = f64::INFINITY);
    }

    pub fn rank_limit(&self) -> f64 {
        if self.source.has_rows() { EXPLICIT_RANK } else { GRAM_RANK }
    }

    fn score_additions(&mut self) -> Result<()> {
        let mut scores = std::mem::take(&mut self.scores);
        let rows = self.explicit.as_ref().filter(|_| self.criterion.needs_rows());
        let cost = self.cross.nrows() * rows.map_or(8, |explicit| explicit.residuals.ncols());
        let width = PIECE_VALUES.div_ceil(cost).max(if rows.is_some() { 1 } else { LEAST_BAND });
        let (score_of, error) = (self.score_of(), self.error());
        self.job.map(scores.chunks_mut(width).enumerate(), |(band, scores)| {
            let columns = band * width..band * width + scores.len();
            let norms: Vec<f64> = columns.clone().map(|j| self.remaining(j)).collect();
            scores.fill(error);
            vectorized(
                #[inline(always)]
                |_| {
                    for output in 0..self.cross.nrows() {
                        let cross = &row(&self.cross, output)[columns.clone()];
                        for ((score, c), d) in scores.iter_mut().zip(cross).zip(&norms) {
                            *score -= c * (c / d);
                        }
                    }
                },
            );
            for ((score, &d), j) in scores.iter_mut().zip(&norms).zip(columns) {
                *score = match rows {
                    _ if d.is_nan() => f64::INFINITY,
                    None => score_of(*score, d / self.ridge),
                    Some(explicit) => {
                        let steps: Vec<f64> = self.cross.column(j).iter().map(|c| c / d).collect();
                        self.row_error(explicit, row(&explicit.residuals, j), d.recip(), &steps)
                    }
                };
            }
            Ok(())
        })?;
        self.scores = scores;
        Ok(())
    }

    /// A candidate's d, or NaN if it cannot be added. Where the Gram form has lost d to rounding
    /// it gets the least that the explicit form accepts, so that no good column is overlooked.
    #[inline]
    fn remaining(&self, column: usize) -> f64 {
        let (d, scale) = (self.squares[column] + self.ridge, self.summary.scales[column]);
        if self.dependent[column] || scale + self.ridge == 0.0 {
            f64::NAN
        } else if d * GRAM_RANK > scale || (self.explicit.is_some() && d * EXPLICIT_RANK > scale) {
            d
        } else if self.can_stabilize() {
            scale / EXPLICIT_RANK + self.ridge
        } else {
            f64::NAN
        }
    }

    /// The position of the member whose removal scores best, and that score.
    pub fn best_removal(&self) -> Result<Option<(usize, f64)>> {
        let scores = match &self.explicit {
            Some(explicit) if self.criterion.needs_rows() => self.removal_row_errors(explicit)?,
            _ => {
                let (score_of, error) = (self.score_of(), self.error());
                let score = |slot: usize| {
                    let variance = self.variances[slot];
                    let cost =
                        self.weights.column(slot).fold(0.0, |sum, w| sum + w * (w / variance));
                    score_of(error + cost, variance * self.ridge)
                };
                self.members.iter().map(|member| score(member.slot)).collect()
            }
        };
        let column = |position: usize| self.members[position].column;
        let order = |a: &(usize, f64), b: &(usize, f64)| {
            a.1.total_cmp(&b.1).then_with(|| column(a.0).cmp(&column(b.0)))
        };
        Ok(scores.into_iter().enumerate().min_by(order))
    }

    /// Member i alone spans the direction `Q·Tᵢ`, whose squared norm is its variance.
    fn removal_row_errors(&self, explicit: &Explicit) -> Result<Vec<f64>> {
        let used = s![..self.size(), ..];
        let errors = self.job.map(self.members.chunks(8), |members| {
            let slots: Vec<usize> = members.iter().map(|member| member.slot).collect();
            let mixes = self.inverse.slice(used).select(Axis(1), &slots);
            let mut directions = panel(slots.len(), explicit.basis.ncols());
            combine(&mut directions, Start::Zero, &mixes.t(), &explicit.basis.slice(used));
            let error = |(index, &slot): (usize, &usize)| {
                let share = -self.variances[slot].recip();
                let steps: Vec<f64> = self.weights.column(slot).iter().map(|w| w * share).collect();
                self.row_error(explicit, row(&directions, index), share, &steps)
            };
            Ok(slots.iter().enumerate().map(error).collect::<Vec<f64>>())
        })?;
        Ok(errors.concat())
    }

    /// The leave-one-out or validation error, were each output's fit to move by its step along
    /// `direction`, and the leverages by `share · direction²`.
    fn row_error(&self, explicit: &Explicit, direction: &[f64], share: f64, steps: &[f64]) -> f64 {
        let left_out = self.criterion == Criterion::LeaveOneOut;
        let rows = if left_out { 0..explicit.leverage.len() } else { explicit.validation() };
        let (direction, mut errors) = (&direction[rows.clone()], vec![0.0; rows.len()]);
        let mut total = 0.0;
        vectorized(
            #[inline(always)]
            |_| {
                for (output, step) in steps.iter().enumerate() {
                    let residual = &row(&explicit.residuals, self.columns() + output)[rows.clone()];
                    for ((error, r), q) in errors.iter_mut().zip(residual).zip(direction) {
                        *error = r - step * q;
                    }
                    if left_out {
                        let worst = self.summary.target_squares[output].sqrt();
                        for ((error, h), q) in
                            errors.iter_mut().zip(&explicit.leverage).zip(direction)
                        {
                            let gap = 1.0 - h - share * q * q;
                            *error = if gap > LEAST_GAP { *error / gap } else { worst };
                        }
                    }
                    total += dot(&errors, &errors);
                }
            },
        );
        total
    }
}
