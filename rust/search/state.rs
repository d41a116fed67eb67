//! A subset of columns with an orthonormal basis Q of their span, kept up to date move by move.
//!
//! With `A = QᵀΦ`, each candidate's remaining squared norm d and its product c with the
//! residual, adding a candidate lowers the error by `c²/d`. The selected columns of A form a
//! triangle R; with `T = R⁻¹`, removing column i raises the error by `wᵢ²/‖Tᵢ‖²`. A ridge α is
//! an extra row of √α under each column.
//!
//! The state starts in the *Gram form*, which needs one row of ΦᵀΦ for each addition and never
//! forms Q, and changes to the [`Explicit`] form before rounding would show.

use ndarray::{Array2, ArrayRef2, Axis, s};

use super::cache::Cache;
use super::explicit::{Explicit, Measures};
use super::options::{Criterion, Options};
use super::source::{Columns, Summary};
use crate::numerics::{
    Job, Start, add_products, add_scaled, combine, ensure_memory, panel, rotate, row, row_mut,
    vectorized,
};
use crate::{Error, Result};

/// The most columns in a subset.
const MOST_SELECTED: usize = 8192;
/// The Gram form ends where rounding is magnified this much, in a pivot or in the error.
const GRAM_MAGNIFICATION: f64 = 1e8;
/// T is computed afresh once its updates have cancelled this much of a row's squared norm.
const MOST_CANCELLATION: f64 = 1e6;
/// An estimated Gram row may explain at most this share of what is left of a column.
const MOST_EXPLAINED: f64 = 0.99;

/// A selected column. Its slot indexes the weights, and stays the same while it is selected.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub column: usize,
    pub slot: usize,
}

pub(super) struct State<'a> {
    pub source: &'a dyn Columns,
    pub job: &'a Job,
    pub summary: Summary,
    pub ridge: f64,
    pub criterion: Criterion,
    /// In the order that makes R triangular.
    pub members: Vec<Member>,
    /// (capacity, columns + outputs): `Qᵀ[Φ Y]`.
    pub coordinates: Array2<f64>,
    /// (capacity, slots): Tᵀ, which gives each basis vector in terms of the selected columns.
    pub inverse: Array2<f64>,
    /// (columns + outputs): d without the ridge, then each output's error with it.
    pub squares: Vec<f64>,
    /// (outputs, columns): c.
    pub cross: Array2<f64>,
    /// (outputs, slots).
    pub weights: Array2<f64>,
    /// (slots): ‖Tᵢ‖², the diagonal of `(ΦᵀΦ + αI)⁻¹`.
    pub variances: Vec<f64>,
    /// (columns): the criterion after adding each, as last scored.
    pub scores: Vec<f64>,
    /// (columns): which were found to depend on the subset.
    pub dependent: Vec<bool>,
    /// Whether additions use threshold pivoting.
    pub pivots: bool,
    pub explicit: Option<Explicit>,
    pub cache: Cache,
    peak_variances: Vec<f64>,
}

impl<'a> State<'a> {
    /// Reserves room; [`Self::restart`] comes next.
    pub fn new(source: &'a dyn Columns, options: &Options, job: &'a Job) -> Result<Self> {
        let summary = source.summary().clone();
        let (outputs, columns) = summary.cross.dim();
        let rank = if options.ridge == Some(0.0) {
            columns.min(summary.degrees_of_freedom)
        } else {
            columns
        };
        let capacity = if options.strategy.prunes() { rank } else { rank.min(options.size) };
        if capacity > MOST_SELECTED {
            return Err(Error::Invalid(format!(
                "the search would hold {capacity} columns at once, and the limit is \
                 {MOST_SELECTED}; ask for fewer, or grow instead of pruning"
            )));
        }
        let width = 2.0 * (columns + outputs + 2 * capacity) as f64;
        ensure_memory((capacity + outputs + 8) as f64 * width, "use fewer neurons or candidates")?;
        Ok(Self {
            ridge: options.ridge.unwrap_or(0.0),
            criterion: options.criterion,
            members: Vec::new(),
            coordinates: panel(capacity, columns + outputs),
            inverse: panel(capacity, capacity),
            squares: Vec::new(),
            cross: summary.cross.clone(),
            weights: Array2::zeros((outputs, capacity)),
            variances: vec![0.0; capacity],
            scores: vec![f64::INFINITY; columns],
            dependent: vec![false; columns],
            pivots: false,
            explicit: None,
            peak_variances: vec![0.0; capacity],
            cache: Cache::new(source)?,
            source,
            job,
            summary,
        })
    }

    /// The same subset in the Gram form, with its further Gram rows from another source.
    pub fn with_source<'b>(&'b self, source: &'b dyn Columns) -> Result<State<'b>> {
        let values = self.coordinates.len() + self.inverse.len();
        ensure_memory(values as f64, "use fewer neurons or candidates")?;
        let copy = |matrix: &Array2<f64>| {
            let (mut copy, used) = (panel(matrix.nrows(), matrix.ncols()), s![..self.size(), ..]);
            copy.slice_mut(used).assign(&matrix.slice(used));
            copy
        };
        Ok(State {
            source,
            job: self.job,
            summary: self.summary.clone(),
            ridge: self.ridge,
            criterion: self.criterion,
            members: self.members.clone(),
            coordinates: copy(&self.coordinates),
            inverse: copy(&self.inverse),
            squares: self.squares.clone(),
            cross: self.cross.clone(),
            weights: self.weights.clone(),
            variances: self.variances.clone(),
            scores: self.scores.clone(),
            dependent: self.dependent.clone(),
            pivots: self.pivots,
            explicit: None,
            cache: Cache::new(source)?,
            peak_variances: self.peak_variances.clone(),
        })
    }

    /// Empties the subset.
    pub fn restart(&mut self, ridge: f64, criterion: Criterion) -> Result<()> {
        (self.ridge, self.criterion) = (ridge, criterion);
        if criterion.needs_rows() && !self.source.has_rows() {
            return Err(Error::Invalid(
                "this criterion needs every candidate's values in memory; use \"evidence\", or \
                 fewer rows or candidates"
                    .into(),
            ));
        }
        self.clear(criterion.needs_rows())
    }

    fn clear(&mut self, explicit: bool) -> Result<()> {
        self.members.clear();
        self.squares =
            self.summary.squares.iter().chain(&self.summary.target_squares).copied().collect();
        self.cross.assign(&self.summary.cross);
        self.dependent.fill(false);
        self.refresh_inverse()?;
        self.explicit = None;
        if explicit {
            let rows = self.source.rows(self.capacity(), self.job)?;
            self.explicit = Some(Explicit::new(rows, self.capacity())?);
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn capacity(&self) -> usize {
        self.variances.len()
    }

    pub fn columns(&self) -> usize {
        self.cross.ncols()
    }

    /// The selected columns, ascending.
    pub fn subset(&self) -> Vec<usize> {
        let mut subset: Vec<usize> = self.members.iter().map(|member| member.column).collect();
        subset.sort_unstable();
        subset
    }

    /// The sum of squared errors plus the ridge's penalty.
    pub fn error(&self) -> f64 {
        self.squares[self.columns()..].iter().sum::<f64>().max(0.0)
    }

    /// Whether a more stable form is left to change to.
    pub fn can_stabilize(&self) -> bool {
        self.explicit.is_none() && self.source.has_rows()
    }

    /// Changes to the explicit form, with the same subset.
    pub fn stabilize(&mut self) -> Result<()> {
        let members = self.members.clone();
        self.clear(true)?;
        members.iter().try_for_each(|member| self.add(member.column))
    }

    /// How much adding `column` would magnify the relative rounding error of ΦᵀΦ: the squared
    /// norm of the new basis vector's coefficients on columns of unit scale.
    pub fn magnification(&self, column: usize) -> f64 {
        let (mix, scales) = (self.regression_weights(self.size(), column), &self.summary.scales);
        let part = |member: &Member| mix[member.slot] * (mix[member.slot] * scales[member.column]);
        let total = scales[column] + self.members.iter().map(part).sum::<f64>();
        total / (self.squares[column] + self.ridge).max(0.0)
    }

    /// Whether the Gram form would keep enough digits through adding a column.
    pub fn gram_form_is_accurate(magnification: f64) -> bool {
        magnification <= GRAM_MAGNIFICATION
    }

    /// (slots): the weights with which the first `levels` members come closest to `column`.
    fn regression_weights(&self, levels: usize, column: usize) -> Vec<f64> {
        let mut mix = Array2::zeros((1, self.capacity()));
        let along = self.coordinates.slice(s![..levels, column..=column]);
        combine(&mut mix, Start::Zero, &along.t(), &self.inverse.slice(s![..levels, ..]));
        mix.into_raw_vec_and_offset().0
    }

    /// Selects a column that is independent of the subset.
    pub fn add(&mut self, column: usize) -> Result<()> {
        self.job.check()?;
        let level = self.size();
        let slot = self.variances.iter().position(|&variance| variance == 0.0).expect("room");
        if let Some(explicit) = &mut self.explicit {
            let measures = Measures { squares: &mut self.squares, cross: &mut self.cross };
            let coordinates = row_mut(&mut self.coordinates, level);
            explicit.add((column, slot, level), self.ridge, coordinates, measures, self.job)?;
        } else {
            self.extend_coordinates(column)?;
            self.shift_measures(level, -1.0);
        }
        self.members.push(Member { column, slot });
        self.extend_inverse(level);
        if self.can_stabilize() && self.error_scale() > GRAM_MAGNIFICATION * self.error() {
            self.stabilize()?;
        }
        Ok(())
    }

    /// What the Gram form's rounding of the error is relative to.
    fn error_scale(&self) -> f64 {
        let part = |member: &Member| {
            let scale = self.summary.scales[member.column];
            self.weights.column(member.slot).fold(0.0, |sum, weight| sum + weight * scale * weight)
        };
        self.summary.target_squares.sum() + self.members.iter().map(part).sum::<f64>()
    }

    /// The next row of A, `(Gⱼ − AⱼᵀA) / √d`: one step of a Cholesky factorisation.
    fn extend_coordinates(&mut self, column: usize) -> Result<()> {
        let (level, columns) = (self.size(), self.columns());
        let least = f64::EPSILON * self.summary.scales[column];
        let pivot = (self.squares[column] + self.ridge).max(least).sqrt();
        if self.cache.get(column).is_none() {
            let mut wanted = vec![column];
            self.cache.fill(&mut wanted, &self.scores, self.source.batch());
            self.cache.fetch(self.source, &wanted, self.job)?;
        }
        let (earlier, mut rest) = self.coordinates.view_mut().split_at(Axis(0), level);
        let (next, share) = (row_mut(&mut rest, 0), pivot.recip());
        next[..columns].copy_from_slice(self.cache.get(column).expect("just fetched"));
        let earlier = earlier.slice(s![.., ..columns]);
        add_products(&mut next[..columns], -1.0, &earlier, column, self.job)?;
        next[columns..].iter_mut().zip(self.cross.column(column)).for_each(|(z, c)| *z = *c);
        next.iter_mut().for_each(|value| *value *= share);
        if self.source.is_estimated(column) {
            for (a, d) in next[..columns].iter_mut().zip(&self.squares) {
                let most = (MOST_EXPLAINED * (d + self.ridge).max(0.0)).sqrt();
                *a = a.min(most).max(-most);
            }
        }
        self.members.iter().for_each(|member| next[member.column] = 0.0);
        next[column] = pivot;
        Ok(())
    }

    /// Replaces what estimated Gram rows have made of these candidates by their true
    /// coordinates, `Tᵀ·ΦᵀΦ`, and the d and c that follow.
    pub fn correct(&mut self, candidates: &[usize]) {
        let (size, columns) = (self.size(), self.columns());
        let members: Vec<usize> = self.members.iter().map(|member| member.column).collect();
        let products = self.source.products(&members, candidates);
        let mut by_slot = panel(self.capacity(), candidates.len());
        for (member, products) in self.members.iter().zip(products.rows()) {
            by_slot.row_mut(member.slot).assign(&products);
        }
        let mut found = panel(size, candidates.len());
        combine(&mut found, Start::Zero, &self.inverse.slice(s![..size, ..]), &by_slot);
        for (&column, found) in candidates.iter().zip(found.columns()) {
            self.coordinates.slice_mut(s![..size, column]).assign(&found);
            self.squares[column] = self.summary.squares[column] - found.dot(&found);
            let explained = found.dot(&self.coordinates.slice(s![..size, columns..]));
            self.cross.column_mut(column).assign(&(&self.summary.cross.column(column) - explained));
        }
    }

    /// Takes the basis vector `level` out of d and c, or with a positive `sign` gives it back.
    fn shift_measures(&mut self, level: usize, sign: f64) {
        let (coordinates, columns) = (row(&self.coordinates, level), self.columns());
        vectorized(
            #[inline(always)]
            |_| {
                self.squares.iter_mut().zip(coordinates).for_each(|(d, a)| *d += sign * a * a);
                for (output, z) in coordinates[columns..].iter().enumerate() {
                    add_scaled(row_mut(&mut self.cross, output), sign * z, coordinates);
                }
            },
        );
    }

    /// Fills in row `level` of Tᵀ by substitution.
    fn extend_inverse(&mut self, level: usize) {
        let Member { column, slot } = self.members[level];
        let (mut mix, share) =
            (self.regression_weights(level, column), self.coordinates[[level, column]].recip());
        mix[slot] = -1.0;
        row_mut(&mut self.inverse, level).iter_mut().zip(mix).for_each(|(t, m)| *t = -m * share);
        self.shift_weights(level, 1.0);
    }

    /// Adds the basis vector `level`'s part to the weights and their variances, times `sign`.
    fn shift_weights(&mut self, level: usize, sign: f64) {
        let inverse = row(&self.inverse, level);
        let targets = &row(&self.coordinates, level)[self.columns()..];
        for (output, z) in targets.iter().enumerate() {
            add_scaled(row_mut(&mut self.weights, output), sign * z, inverse);
        }
        for ((variance, peak), t) in
            self.variances.iter_mut().zip(&mut self.peak_variances).zip(inverse)
        {
            *variance += sign * t * t;
            *peak = peak.max(*variance);
        }
    }

    fn refresh_inverse(&mut self) -> Result<()> {
        self.weights.fill(0.0);
        self.variances.fill(0.0);
        self.peak_variances.fill(0.0);
        for level in 0..self.size() {
            self.job.check()?;
            self.extend_inverse(level);
        }
        Ok(())
    }

    /// Drops the member at `position`. Givens rotations make R triangular again, and leave last
    /// the basis vector that only this member needed.
    pub fn remove(&mut self, position: usize) -> Result<()> {
        self.job.check()?;
        let slot = self.members.remove(position).slot;
        let last = self.size();
        for level in position..last {
            let column = self.members[level].column;
            let (a, b) = (self.coordinates[[level, column]], self.coordinates[[level + 1, column]]);
            let norm = (a * a + b * b).sqrt();
            let basis = self.explicit.as_mut().map(|explicit| &mut explicit.basis);
            for matrix in [&mut self.coordinates, &mut self.inverse].into_iter().chain(basis) {
                rotate_rows(matrix, level, (a / norm, b / norm));
            }
            self.coordinates[[level + 1, column]] = 0.0;
        }
        if let Some(explicit) = &mut self.explicit {
            let measures = Measures { squares: &mut self.squares, cross: &mut self.cross };
            let coordinates = row_mut(&mut self.coordinates, last);
            explicit.remove((slot, last), coordinates, measures, self.job)?;
        } else {
            self.shift_measures(last, 1.0);
        }
        self.shift_weights(last, -1.0);
        self.inverse.column_mut(slot).fill(0.0);
        self.weights.column_mut(slot).fill(0.0);
        (self.variances[slot], self.peak_variances[slot]) = (0.0, 0.0);
        self.dependent.fill(false);
        let mut pairs = self.variances.iter().zip(&self.peak_variances);
        if pairs.any(|(variance, &peak)| variance * MOST_CANCELLATION < peak) {
            self.refresh_inverse()?;
        }
        Ok(())
    }

    /// Selects the first `count` columns, which are independent, in a form that is accurate for them.
    pub fn take_first(&mut self, count: usize) -> Result<()> {
        self.scores[..count].fill(0.0);
        (0..count).try_for_each(|column| self.add_known(column))
    }

    /// Adds a column that was not scored for this subset, so its rounding is still unchecked.
    fn add_known(&mut self, column: usize) -> Result<()> {
        if self.can_stabilize() && !Self::gram_form_is_accurate(self.magnification(column)) {
            self.stabilize()?;
        }
        self.add(column)
    }

    /// Moves to an ascending subset that the search has been at.
    pub fn move_to(&mut self, subset: &[usize]) -> Result<()> {
        for position in (0..self.size()).rev() {
            if subset.binary_search(&self.members[position].column).is_err() {
                self.remove(position)?;
            }
        }
        let held = self.subset();
        let mut missing = subset.iter().filter(|column| held.binary_search(column).is_err());
        missing.try_for_each(|&column| self.add_known(column))
    }
}

fn rotate_rows(matrix: &mut ArrayRef2<f64>, upper: usize, angle: (f64, f64)) {
    let (mut above, mut below) = matrix.view_mut().split_at(Axis(0), upper + 1);
    let (a, b) = (row_mut(&mut above, upper), row_mut(&mut below, 0));
    vectorized(
        #[inline(always)]
        |_| rotate(a, b, angle),
    );
}
